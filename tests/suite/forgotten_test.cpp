// Servers that leave a deployment leave nothing behind in a Client.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

#include <sstream>

namespace suite {

class Forgotten : public testing::Test {
protected:
    /// Opens connections in several event loops of the pool, and in the I/O thread's.
    static void use_every_loop(const Client& client, const Redis& master) {
        master({"CLIENT", "PAUSE", "300"});
        std::vector<std::future<bool>> callers;
        for (const char* const key : {"a", "b", "c", "d"}) {
            callers.push_back(std::async(std::launch::async, [&client, key] {
                return granted(Mutex{client, key}.try_acquire_for(20s));
            }));
        }
        EXPECT_TRUE(granted(wait_for_result(Mutex{client, "e"}.async_acquire())));
        for (auto& caller : callers) {
            EXPECT_TRUE(caller.get());
        }
    }

    /// How many clients `server` has on its TCP port, apart from replicas and sentinels.
    static std::size_t clients_of(const Redis& server) {
        std::istringstream lines{server({"CLIENT", "LIST", "TYPE", "normal"}).text};
        std::size_t count = 0;
        for (std::string line; std::getline(lines, line);) {
            count += line.find(" addr=127.") != line.npos && line.find("name=sentinel") == line.npos
                         ? 1U
                         : 0U;
        }
        return count;
    }

    /// Whether one blocking caller's use brings the Client down to its connections to `servers`.
    static bool settles_on(const Client& client, const std::vector<const Redis*>& servers) {
        return eventually(
            [&] {
                std::this_thread::sleep_for(50ms);
                const bool works = granted(Mutex{client, "k"}.try_acquire_for(10s));
                std::size_t count = 0;
                for (const Redis* const server : servers) {
                    count += clients_of(*server);
                }
                return works && client.stats().connections == count;
            },
            10s);
    }
};

TEST_F(Forgotten, AClustersFormerMasterKeepsNoConnectionWhetherItIsDeadOrAlive) {
    const auto first = whole_cluster({"cluster-node-timeout 1000"});
    Redis second{{"cluster-enabled yes", "cluster-node-timeout 1000"}};
    const Redis third{{"cluster-enabled yes", "cluster-node-timeout 1000"}};
    const auto replace = [](const Redis& master, const Redis& successor) {
        std::string id = master({"CLUSTER", "MYID"}).text;
        successor({"CLUSTER", "MEET", "127.0.0.1", std::to_string(master.port())});
        wait_for("a node to join", [&] {
            return successor({"CLUSTER", "REPLICATE", id}).text == "OK";
        });
        wait_for("a replica", [&] { return successor.info("master_link_status") == "up"; });
        wait_for("the master to know it", [&] {
            return !master({"CLUSTER", "REPLICAS", id}).items.empty();
        });
        fail_over(successor, {.takeover = true});
        wait_for("a demotion", [&] { return master.info("role") == "slave"; });
        return id;
    };
    const Client client{first->url()};
    use_every_loop(client, *first);
    const std::string seed = replace(*first, second);
    use_every_loop(client, second);
    (*first)({"CLUSTER", "RESET", "HARD"});
    second({"CLUSTER", "FORGET", seed});
    EXPECT_TRUE(settles_on(client, {&second}));
    EXPECT_EQ(clients_of(*first), 0U);

    first->kill();
    const std::string announced = replace(second, third);
    use_every_loop(client, third);
    second.kill();
    third({"CLUSTER", "FORGET", announced});
    EXPECT_TRUE(settles_on(client, {&third}));
}

TEST_F(Forgotten, SentinelsFormerMasterAndASentinelThatTheyDropKeepNoConnection) {
    Redis master;
    const auto replica = replica_of(master);
    const auto listed = sentinel_of(master.port(), 1);
    const auto dropped = sentinel_of(master.port(), 1);
    await_acquaintance(*listed, 1, 2);
    const Client client{sentinel_url({listed->address()})};
    use_every_loop(client, master);
    ASSERT_GT(clients_of(*dropped), 0U);
    (*dropped)({"SENTINEL", "REMOVE", "mymaster"});
    (*listed)({"SENTINEL", "RESET", "mymaster"});
    await_acquaintance(*listed, 1, 1);
    EXPECT_TRUE(settles_on(client, {listed.get(), &master}));

    master.kill();
    wait_for("a failover", [&] { return names(*listed, *replica); });
    EXPECT_TRUE(settles_on(client, {listed.get(), replica.get()}));
}

} // namespace suite
