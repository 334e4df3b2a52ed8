// A connection's requests and replies, and the commands that change its own state.

#include "sim/redis/commands.hpp"

#include <algorithm>
#include <array>

namespace sim::redis {
namespace {

/// Nothing unless the request is an array of strings.
Words words_of(Reply request) {
    Words words;
    for (Reply& item : request.items) {
        if (item.type != Reply::Type::text) {
            return {};
        }
        words.push_back(std::move(item.text));
    }
    return words;
}

Reply ping(const Call& call) {
    if (call.words.size() > 2) {
        throw call.wrong_arity();
    }
    if (call.client.subscribed()) {
        return texts({"pong", call.words.size() == 2 ? call.words[1] : ""});
    }
    return call.words.size() == 2 ? text(call.words[1]) : status("PONG");
}

Reply auth(const Call& call) {
    const Settings& settings = call.server().settings;
    if (call.words.size() > 3) {
        throw Refusal{syntax_error};
    }
    if (call.words.size() == 2 && settings.password.empty()) {
        throw Refusal{"ERR AUTH <password> called without any password configured for the default "
                      "user. Are you sure your configuration is correct?"};
    }
    if ((call.words.size() == 3 ? call.words[1] : "default") != settings.user ||
        (!settings.password.empty() && call.words.back() != settings.password)) {
        throw Refusal{"WRONGPASS invalid username-password pair or user is disabled."};
    }
    call.client.logged_in = true;
    return ok();
}

Reply select_database(const Call& call) {
    const std::int64_t database = to_integer(call.words[1]);
    if (call.server().cluster && database != 0) {
        throw Refusal{"ERR SELECT is not allowed in cluster mode"};
    }
    if (database < 0 || database > 15) {
        throw Refusal{"ERR DB index is out of range"};
    }
    call.client.database = static_cast<int>(database);
    return ok();
}

Reply asking(const Call& call) {
    if (!call.server().cluster) {
        throw Refusal{no_cluster};
    }
    call.client.asking = true;
    return ok();
}

Reply track(const Call& call) {
    ConnectionId target = 0;
    if (call.words.size() == 5 && call.keyword(3) == "redirect") {
        target = static_cast<ConnectionId>(to_integer(call.words[4]));
        if (!call.server().clients.contains(target)) {
            throw Refusal{"ERR The client ID you want redirect to does not exist"};
        }
    } else if (call.words.size() != 3) {
        throw Refusal{syntax_error};
    }
    if (call.keyword(2) != "on" && call.keyword(2) != "off") {
        throw Refusal{syntax_error};
    }
    call.client.tracking = call.keyword(2) == "on" ? std::optional{target} : std::nullopt;
    return ok();
}

Reply client_command(const Call& call) {
    if (call.keyword(1) == "id") {
        return count(call.client.id);
    }
    if (call.keyword(1) != "tracking") {
        throw call.unknown_subcommand();
    }
    return track(call);
}

} // namespace

void serve(World& world, ConnectionId connection) {
    for (auto found = world.clients.find(connection);
         found != world.clients.end() && !found->second.wait;
         found = world.clients.find(connection)) {
        Client& client = found->second;
        std::optional<Reply> request = client.input.next();
        if (!request) {
            return;
        }
        const Words words = words_of(std::move(*request));
        if (words.empty()) {
            send(world, connection, error("ERR Protocol error"));
            return hang_up(world, connection);
        }
        const Reply reply = dispatch(world, client, words);
        if (!client.wait) {
            answer(world, client, words, reply);
        }
    }
}

void send(World& world, ConnectionId connection, const Reply& reply) {
    if (world.host.tracing()) {
        world.trace(world.servers[world.clients.at(connection).server],
                    '#' + std::to_string(connection) + " <- " + describe(reply));
    }
    world.host.send(connection, encode(reply));
}

void answer(World& world, const Client& client, const Words& words, const Reply& reply) {
    world.host.executed(client.server, client.id, words, reply);
    send(world, client.id, reply);
}

void forget(World& world, ConnectionId connection) {
    if (auto gone = world.clients.extract(connection)) {
        Server& server = world.servers[gone.mapped().server];
        unsubscribe_all(server, gone.mapped());
        server.clients.erase(connection);
    }
}

void hang_up(World& world, ConnectionId connection) {
    forget(world, connection);
    world.host.hang_up(connection);
}

std::span<const Command> connection_commands() {
    constexpr unsigned own = not_in_scripts | while_loading | on_sentinels;
    static constexpr std::array commands{
        Command{"ping", -1, KeyWords::none, while_subscribed | on_sentinels, ping},
        Command{"auth", -2, KeyWords::none, own | before_login, auth},
        Command{"client", -2, KeyWords::none, own | has_subcommands, client_command},
        Command{"select", 2, KeyWords::none, not_in_scripts | while_loading, select_database},
        Command{"asking", 1, KeyWords::none, 0, asking},
        Command{"wait", 3, KeyWords::none, not_in_scripts, wait_command},
    };
    return commands;
}

} // namespace sim::redis
