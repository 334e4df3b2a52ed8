// Finds a command, and makes the checks that Redis makes before it runs one, in Redis's order.

#include "sim/redis/commands.hpp"

#include <cstdlib>

namespace sim::redis {
namespace {

Words keys_of(KeyWords where, const Words& words) {
    switch (where) {
    case KeyWords::none: return {};
    case KeyWords::second: return {words[1]};
    case KeyWords::all: return {words.begin() + 1, words.end()};
    case KeyWords::counted: break;
    }
    const std::int64_t keys = std::strtoll(words[2].c_str(), nullptr, 10);
    return keys < 0 || keys > std::ssize(words) - 3
               ? Words{}
               : Words{words.begin() + 3, words.begin() + 3 + keys};
}

std::string unknown_command(const Call& call) {
    const bool old = call.server().is(Version::v6_2);
    const char quote = old ? '`' : '\'';
    std::string arguments;
    for (std::size_t index = 1; index < call.words.size() && arguments.size() < 128; ++index) {
        const std::string start = call.words[index].substr(0, 128 - arguments.size());
        arguments += quote + start + quote + (old ? ", " : " ");
    }
    return "ERR unknown command " + (quote + call.words[0] + quote) +
           ", with args beginning with: " + arguments;
}

std::string no_permission(const Settings& settings, const std::string& name) {
    return "NOPERM " + (settings.version == Version::v8 ? "User " + settings.user : "this user") +
           " has no permissions to run the '" + name + "' command" +
           (settings.version == Version::v6_2 ? " or its subcommand" : "");
}

/// From Redis 7 on, messages name the subcommand too.
std::string full_name(const Command& command, const Call& call) {
    const bool both = command.has(has_subcommands) && !call.server().is(Version::v6_2);
    return call.keyword(0) + (both ? '|' + call.keyword(1) : "");
}

std::optional<std::string> objection(const Command& command, const Call& call) {
    const Server& server = call.server();
    if (!fits_arity(command, call)) {
        return call.wrong_arity().error;
    }
    if (!call.client.logged_in && !server.settings.password.empty() && !command.has(before_login)) {
        return "NOAUTH Authentication required.";
    }
    if (const auto name = forbidden(command, call)) {
        return no_permission(server.settings, *name);
    }
    if (const auto elsewhere = redirect(command, call)) {
        return elsewhere->error;
    }
    const bool subscribes = command.name == "subscribe" || command.name == "ssubscribe";
    if ((command.has(grows) || (subscribes && server.is(Version::v8))) &&
        server.settings.out_of_memory && !server.master) {
        return out_of_memory;
    }
    if (auto refusal = command.has(writes) ? write_refusal(call.step) : std::nullopt) {
        return refusal;
    }
    if (call.client.subscribed() && !command.has(while_subscribed)) {
        return "ERR Can't execute '" + full_name(command, call) + "': only " +
               (server.is(Version::v6_2) ? "(P)SUBSCRIBE / (P)UNSUBSCRIBE"
                                         : "(P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE") +
               " / PING / QUIT / RESET are allowed in this context";
    }
    if (server.loading && !command.has(while_loading)) {
        return "LOADING Redis is loading the dataset in memory";
    }
    return std::nullopt;
}

} // namespace

const Command* find_command(const Call& call) {
    const std::string name = call.keyword(0);
    for (const auto group : {script_commands, value_commands, key_commands, sorted_set_commands,
                             pubsub_commands, connection_commands, server_commands}) {
        for (const Command& command : group()) {
            if (command.name == name) {
                const bool offered = call.server().settings.sentinel
                                         ? command.has(on_sentinels | only_on_sentinels)
                                         : !command.has(only_on_sentinels);
                const bool too_new = command.has(sharded) && call.server().is(Version::v6_2);
                return offered && !too_new ? &command : nullptr;
            }
        }
    }
    return nullptr;
}

bool fits_arity(const Command& command, const Call& call) {
    const auto size = std::ssize(call.words);
    return command.arity < 0 ? size >= -command.arity : size == command.arity;
}

std::optional<std::string> forbidden(const Command& command, const Call& call) {
    const Names& denied = call.server().settings.denied;
    if (denied.empty() || call.client.id == 0 || command.has(before_login)) {
        return std::nullopt;
    }
    const bool listed =
        denied.contains(command.name) || denied.contains(call.keyword(0) + '|' + call.keyword(1));
    return listed ? std::optional{full_name(command, call)} : std::nullopt;
}

std::optional<Redirect> redirect(const Command& command, const Call& call) {
    if (!call.server().cluster ||
        (command.name == "sunsubscribe" && call.server().is(Version::v8))) {
        return std::nullopt;
    }
    return redirect(call.step, call.client, keys_of(command.keys, call.words),
                    command.has(sharded));
}

std::optional<std::string> write_refusal(const Step& step) {
    const Server& server = step.server;
    if (!server.master && good_replicas(step) < server.settings.min_replicas_to_write) {
        return "NOREPLICAS Not enough good replicas to write.";
    }
    if (server.master && server.settings.replica_read_only) {
        return "READONLY You can't write against a read only replica.";
    }
    return std::nullopt;
}

Reply invoke(const Command& command, const Call& call) {
    Reply reply;
    try {
        reply = command.run(call);
    } catch (const Refusal& refusal) {
        reply = error(refusal.error);
    }
    if (command.has(reads) && call.client.tracking) {
        // Before Redis 7.2, a read in a script tracks the keys that the script has declared.
        const bool declared = call.script != nullptr && !call.server().is(Version::v8);
        for (const std::string& key : declared ? keys_of(KeyWords::counted, *call.script)
                                               : keys_of(command.keys, call.words)) {
            call.server().tracked[key].insert(call.client.id);
        }
    }
    return reply;
}

Reply dispatch(World& world, Client& client, const Words& words) {
    Server& server = world.servers[client.server];
    if (world.host.tracing()) {
        world.trace(server, '#' + std::to_string(client.id) + ' ' + describe(words));
    }
    const std::uint64_t offset = server.offset;
    Step step{world, server, Cause::command, client.id};
    const Call call{step, client, words};
    const Command* const command = find_command(call);
    step.sees_expired =
        server.master && server.is(Version::v6_2) && command != nullptr && !command->has(reads);
    const auto refusal = command != nullptr ? objection(*command, call) : unknown_command(call);
    Reply reply = refusal ? error(*refusal) : invoke(*command, call);
    step.finish();
    client.asking = client.asking && command != nullptr && command->name == "asking";
    // Before Redis 7.2, a WAIT also covers what others wrote before this client's last command.
    if (!refusal && !client.wait && (server.offset != offset || !server.is(Version::v8))) {
        client.written_up_to = server.offset;
    }
    return reply;
}

} // namespace sim::redis
