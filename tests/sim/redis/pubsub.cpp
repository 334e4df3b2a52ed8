// Pub/Sub, and the invalidation messages of client tracking.

#include "sim/redis/commands.hpp"

#include <array>

namespace sim::redis {
namespace {

/// The plain or the shard channels, of a server or of a client.
template <class Owner> auto& channels_of(Owner& owner, bool shard) {
    return shard ? owner.shard_channels : owner.channels;
}

void leave(Server& server, Client& client, bool shard, const std::string& channel) {
    Listeners& listeners = channels_of(server, shard);
    listeners[channel].erase(client.id);
    if (listeners[channel].empty()) {
        listeners.erase(channel);
    }
    channels_of(client, shard).erase(channel);
}

/// Each channel has a reply of its own. This sends all but the last, which it returns.
Reply change_subscriptions(const Call& call) {
    const std::string verb = call.keyword(0);
    const bool shard = verb == "ssubscribe" || verb == "sunsubscribe";
    Names& own = channels_of(call.client, shard);
    const Words channels = call.words.size() > 1 ? Words{call.words.begin() + 1, call.words.end()}
                                                 : Words{own.begin(), own.end()};
    Reply reply = array({text(verb), {}, number(0)});
    for (const std::string& channel : channels) {
        if (&channel != &channels.front()) {
            send(call.world(), call.client.id, reply);
        }
        if (verb.ends_with("unsubscribe")) {
            leave(call.server(), call.client, shard, channel);
        } else {
            own.insert(channel);
            channels_of(call.server(), shard)[channel].insert(call.client.id);
        }
        reply = array({text(verb), text(channel), count(own.size())});
    }
    return reply;
}

Reply publish(const Call& call) {
    const Message message{call.keyword(0) == "spublish", call.words[1], call.words[2]};
    if (call.server().cluster) {
        broadcast(call.world(), call.server(), message);
    } else {
        call.step.replicate(message);
    }
    return number(deliver(call.world(), call.server(), message));
}

Reply pubsub(const Call& call) {
    const bool shard = call.keyword(1) == "shardnumsub" && !call.server().is(Version::v6_2);
    if (!shard && call.keyword(1) != "numsub") {
        throw call.unknown_subcommand();
    }
    const Listeners& listeners = channels_of(call.server(), shard);
    Reply reply = array({});
    for (const std::string& channel : std::span{call.words}.subspan(2)) {
        reply.items.push_back(text(channel));
        reply.items.push_back(
            count(listeners.contains(channel) ? listeners.at(channel).size() : 0));
    }
    return reply;
}

} // namespace

void send_invalidation(World& world, ConnectionId reader, const Reply& keys) {
    const auto source = world.clients.find(reader);
    if (source == world.clients.end()) {
        return;
    }
    const auto target = world.clients.find(source->second.tracking.value_or(0));
    if (target != world.clients.end() && target->second.subscribed()) {
        send(world, target->first, array({text("message"), text("__redis__:invalidate"), keys}));
    }
}

std::int64_t deliver(World& world, Server& server, const Message& message) {
    const Listeners& listeners = channels_of(server, message.sharded);
    const auto found = listeners.find(message.channel);
    if (found == listeners.end()) {
        return 0;
    }
    for (const ConnectionId listener : found->second) {
        send(world, listener,
             texts({message.sharded ? "smessage" : "message", message.channel, message.text}));
    }
    return std::ssize(found->second);
}

void invalidate_all(World& world, Server& server) {
    server.tracked.clear();
    for (const ConnectionId client : server.clients) {
        send_invalidation(world, client, {});
    }
}

void unsubscribe_all(Server& server, Client& client) {
    for (const bool shard : {false, true}) {
        for (const std::string& channel : Names{channels_of(client, shard)}) {
            leave(server, client, shard, channel);
        }
    }
}

void close_shard_channel(World& world, Server& server, const std::string& channel) {
    for (const ConnectionId listener : std::set{server.shard_channels.at(channel)}) {
        Client& client = world.clients.at(listener);
        leave(server, client, true, channel);
        send(world, listener,
             array({text("sunsubscribe"), text(channel), count(client.shard_channels.size())}));
    }
}

std::span<const Command> pubsub_commands() {
    constexpr unsigned listens = not_in_scripts | while_loading | while_subscribed | on_sentinels;
    static constexpr std::array commands{
        Command{"subscribe", -2, KeyWords::none, listens, change_subscriptions},
        Command{"unsubscribe", -1, KeyWords::none, listens, change_subscriptions},
        Command{"ssubscribe", -2, KeyWords::all, listens | sharded, change_subscriptions},
        Command{"sunsubscribe", -1, KeyWords::all, listens | sharded, change_subscriptions},
        Command{"publish", 3, KeyWords::none, while_loading, publish},
        Command{"spublish", 3, KeyWords::second, while_loading | sharded, publish},
        Command{"pubsub", -2, KeyWords::none, while_loading | has_subcommands, pubsub},
    };
    return commands;
}

} // namespace sim::redis
