// Sentinels. They report what the host has told them, and decide nothing.

#include "sim/redis/commands.hpp"

namespace sim::redis {
namespace {

Words fields_of(const Server& server, const SentinelView& view, const std::string& role) {
    const std::string port = std::to_string(server.settings.port);
    const std::string id = server.name(server.settings.sentinel ? 0 : server.run);
    const std::string address = server.settings.host + ':' + port;
    return {"name",  role == "master" ? view.name : role == "slave" ? address : id,
            "ip",    server.settings.host,
            "port",  port,
            "runid", id,
            "flags", (view.down.contains(server.id) ? "s_down," : "") + role};
}

Reply instances(const Call& call, const std::set<ServerId>& servers, const std::string& role) {
    Reply reply = array({});
    for (const ServerId server : servers) {
        reply.items.push_back(
            texts(fields_of(call.world().servers[server], call.server().view, role)));
    }
    return reply;
}

Reply master_state(const Call& call) {
    const SentinelView& view = call.server().view;
    Words fields = fields_of(call.world().servers[view.master], view, "master");
    fields.insert(fields.end(), {"config-epoch", std::to_string(view.epoch), "num-slaves",
                                 std::to_string(view.replicas.size()), "num-other-sentinels",
                                 std::to_string(view.peers.size()), "quorum",
                                 std::to_string((view.peers.size() + 1) / 2 + 1)});
    return texts(fields);
}

} // namespace

Reply sentinel_command(const Call& call) {
    const SentinelView& view = call.server().view;
    const std::string question = call.keyword(1);
    if (question == "myid") {
        return text(call.server().name());
    }
    const bool known = call.words.size() == 3 && !view.name.empty() && call.words[2] == view.name;
    if (question == "get-master-addr-by-name") {
        const Settings& master = call.world().servers[view.promoted.value_or(view.master)].settings;
        return known ? texts({master.host, std::to_string(master.port)}) : Reply{};
    }
    if (question != "master" && question != "replicas" && question != "sentinels") {
        throw call.unknown_subcommand();
    }
    if (!known) {
        throw Refusal{"ERR No such master with that name"};
    }
    return question == "master"     ? master_state(call)
           : question == "replicas" ? instances(call, view.replicas, "slave")
                                    : instances(call, view.peers, "sentinel");
}

void Servers::monitor(const std::string& name, ServerId master,
                      const std::vector<ServerId>& sentinels) {
    for (const ServerId sentinel : sentinels) {
        SentinelView& known = view(sentinel) = {name, master};
        known.peers = {sentinels.begin(), sentinels.end()};
        known.peers.erase(sentinel);
        for (const Server& server : world_->servers) {
            if (server.master == master) {
                known.replicas.insert(server.id);
            }
        }
    }
}

SentinelView& Servers::view(ServerId sentinel) { return world_->servers.at(sentinel).view; }

void Servers::switch_master(ServerId sentinel, ServerId master, std::int64_t epoch) {
    world_->trace(world_->servers.at(sentinel), "names server " + std::to_string(master));
    SentinelView& known = view(sentinel);
    known.replicas.insert(known.master);
    known.replicas.erase(master);
    known.master = master;
    known.epoch = epoch;
    known.promoted.reset();
}

} // namespace sim::redis
