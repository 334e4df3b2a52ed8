#include "support/sentinels.hpp"

#include "support/wait.hpp"

namespace support {

std::unique_ptr<Redis> replica_of(const Redis& master, Words settings) {
    settings.push_back("replicaof 127.0.0.1 " + std::to_string(master.port()));
    auto replica = std::make_unique<Redis>(settings);
    // The stream of writes can start up to a second after the link is up.
    wait_for("a replica", [&] { return replica->info("master_link_status") == "up"; });
    master({"SET", "replicated", replica->address()});
    wait_for("replication", [&] {
        return (*replica)({"GET", "replicated"}).text == replica->address();
    });
    master({"DEL", "replicated"});
    return replica;
}

std::unique_ptr<Redis> sentinel_of(int master_port, int quorum, const Words& settings) {
    Words all{"sentinel monitor mymaster 127.0.0.1 " + std::to_string(master_port) + ' ' +
                  std::to_string(quorum),
              "sentinel down-after-milliseconds mymaster 1000",
              "sentinel failover-timeout mymaster 2000"};
    all.insert(all.end(), settings.begin(), settings.end());
    return std::make_unique<Redis>(all);
}

void await_acquaintance(const Redis& sentinel, int replicas, int sentinels) {
    const std::string counts =
        "slaves=" + std::to_string(replicas) + ",sentinels=" + std::to_string(sentinels);
    wait_for("a sentinel to have " + counts,
             [&] { return sentinel.info("master0").ends_with(counts); });
}

bool names(const Redis& sentinel, const Redis& server) {
    return sentinel({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"})[1].text ==
           std::to_string(server.port());
}

std::string sentinel_url(const Words& addresses) {
    std::string hosts;
    for (const std::string& address : addresses) {
        hosts += (hosts.empty() ? "" : ",") + address;
    }
    return "redis+sentinel://" + hosts + "/mymaster";
}

} // namespace support
