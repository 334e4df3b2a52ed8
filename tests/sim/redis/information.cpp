// The commands with which a server describes itself.

#include "sim/redis/commands.hpp"

#include <array>

namespace sim::redis {
namespace {

const char* version_of(const Server& server) {
    return server.is(Version::v6_2) ? "6.2.6" : server.is(Version::v7_0) ? "7.0.15" : "8.8.0";
}

const char* mode_of(const Server& server) {
    return server.settings.sentinel ? "sentinel" : server.cluster ? "cluster" : "standalone";
}

Reply hello(const Call& call) {
    const Server& server = call.server();
    if (call.words.size() > 1 && call.words[1] != "2") {
        throw Refusal{"NOPROTO unsupported protocol version"};
    }
    if (!call.client.logged_in && !server.settings.password.empty()) {
        throw Refusal{"NOAUTH HELLO must be called with the client already authenticated"};
    }
    Reply reply = array({text("server"), text("redis"), text("version"), text(version_of(server)),
                         text("proto"), number(2), text("id"), count(call.client.id), text("mode"),
                         text(mode_of(server))});
    if (!server.settings.sentinel) {
        reply.items.insert(reply.items.end(),
                           {text("role"), text(server.master ? "replica" : "master")});
    }
    reply.items.insert(reply.items.end(), {text("modules"), array({})});
    return reply;
}

Reply info(const Call& call) {
    const Server& server = call.server();
    const Settings& settings = server.settings;
    std::string lines;
    const auto add = [&](const char* section, const std::string& name, const std::string& value) {
        if (call.words.size() == 1 || call.keyword(1) == section) {
            lines += name + ':' + value + "\r\n";
        }
    };
    add("server", "redis_version", version_of(server));
    add("server", "redis_mode", mode_of(server));
    add("server", "run_id", server.name(server.run));
    add("server", "tcp_port", std::to_string(settings.port));
    add("clients", "connected_clients", std::to_string(server.clients.size()));
    add("clients", "maxclients", std::to_string(settings.max_clients));
    if (settings.sentinel) {
        return text(lines);
    }
    add("memory", "used_memory", "1000000");
    add("memory", "maxmemory", settings.out_of_memory ? "1" : "0");
    add("memory", "maxmemory_policy", "noeviction");
    add("persistence", "loading", server.loading ? "1" : "0");
    add("persistence", "aof_enabled", "0");
    add("replication", "role", server.master ? "slave" : "master");
    if (server.master) {
        const Settings& master = call.world().servers[*server.master].settings;
        add("replication", "master_host", master.host);
        add("replication", "master_port", std::to_string(master.port));
        add("replication", "master_link_status", server.applied ? "up" : "down");
        add("replication", "slave_read_only", settings.replica_read_only ? "1" : "0");
    }
    add("replication", "connected_slaves", std::to_string(server.followers.size()));
    if (settings.min_replicas_to_write > 0) {
        add("replication", "min_slaves_good_slaves", std::to_string(good_replicas(call.step)));
    }
    add("cluster", "cluster_enabled", server.cluster ? "1" : "0");
    return text(lines);
}

Reply config(const Call& call) {
    if (call.keyword(1) != "get" || call.words.size() != 3) {
        throw call.unknown_subcommand();
    }
    const Settings& settings = call.server().settings;
    const std::string name = call.keyword(2);
    if (name == "replica-read-only") {
        return texts({name, settings.replica_read_only ? "yes" : "no"});
    }
    if (name == "min-replicas-to-write") {
        return texts({name, std::to_string(settings.min_replicas_to_write)});
    }
    return array({});
}

Reply server_time(const Call& call) {
    return texts({std::to_string(call.step.microseconds / 1'000'000),
                  std::to_string(call.step.microseconds % 1'000'000)});
}

} // namespace

std::string Server::name(std::uint64_t serial) const {
    const auto padded = [](std::uint64_t value) {
        const std::string digits = std::to_string(value);
        return std::string(20 - digits.size(), '0') + digits;
    };
    return padded(id + 1) + padded(serial);
}

std::span<const Command> server_commands() {
    constexpr unsigned administers = not_in_scripts | has_subcommands;
    static constexpr std::array commands{
        Command{"time", 1, KeyWords::none, while_loading, server_time},
        Command{"hello", -1, KeyWords::none,
                not_in_scripts | before_login | while_loading | on_sentinels, hello},
        Command{"info", -1, KeyWords::none, while_loading | on_sentinels, info},
        Command{"config", -2, KeyWords::none, administers | while_loading, config},
        Command{"cluster", -2, KeyWords::none, has_subcommands, cluster_command},
        Command{"sentinel", -2, KeyWords::none, administers | only_on_sentinels, sentinel_command},
    };
    return commands;
}

} // namespace sim::redis
