// Replicas and WAIT. A replica takes a full copy, and then the outcome of each of its master's
// steps.

#include "sim/redis/commands.hpp"

#include <algorithm>

namespace sim::redis {
namespace {

std::int64_t acknowledgements(const Server& server, const Client& client) {
    return std::count_if(
        server.followers.begin(), server.followers.end(),
        [&](const Follower& follower) { return follower.acknowledged >= client.written_up_to; });
}

void end_wait(World& world, Client& client, const Reply& reply) {
    const Words words = std::move(client.wait->words);
    client.wait.reset();
    answer(world, client, words, reply);
}

/// Ends each WAIT that has enough replicas, and the one with the serial `overdue` in any case.
void end_waits(World& world, Server& server, std::uint64_t overdue = 0) {
    for (const ConnectionId connection : std::set{server.clients}) {
        Client& client = world.clients.at(connection);
        if (client.wait && (client.wait->serial == overdue ||
                            acknowledgements(server, client) >= client.wait->replicas)) {
            end_wait(world, client, number(acknowledgements(server, client)));
            serve(world, connection);
        }
    }
}

void acknowledge(World& world, Server& replica, std::uint64_t offset) {
    replica.applied = offset;
    Server& master = world.servers[*replica.master];
    world.host.carry(replica.id, master.id, [&world, &master, link = replica.link, offset] {
        for (Follower& follower : master.followers) {
            if (follower.link == link) {
                follower.acknowledged = offset;
                follower.silent_since = offset == master.offset
                                            ? std::nullopt
                                            : std::optional{world.host.wall_clock(master.id)};
            }
        }
        end_waits(world, master);
    });
}

void ask_for_copy(World& world, Server& replica);

/// Those that it turned away, or whose copy is of no more use, ask again.
void recall_replicas(World& world, Server& master) {
    for (Server& other : world.servers) {
        if (other.running && other.master == master.id &&
            std::none_of(master.followers.begin(), master.followers.end(),
                         [&](const Follower& follower) { return follower.link == other.link; })) {
            ask_for_copy(world, other);
        }
    }
}

void send_copy(World& world, Server& master, Server& replica, std::uint64_t link) {
    std::erase_if(master.followers,
                  [&](const Follower& follower) { return follower.server == replica.id; });
    master.followers.push_back({replica.id, link});
    world.host.carry(master.id, replica.id,
                     [&world, &replica, link, copy = master.databases, scripts = master.scripts,
                      offset = master.offset] {
                         if (replica.link != link) {
                             return;
                         }
                         world.trace(replica, "takes a full copy of its master");
                         if (replica.is(Version::v6_2)) {
                             replica.scripts.insert(scripts.begin(), scripts.end());
                         }
                         invalidate_all(world, replica);
                         Step step{world, replica, Cause::failover};
                         step.load(copy);
                         step.finish();
                         acknowledge(world, replica, offset);
                         recall_replicas(world, replica);
                     });
}

void ask_for_copy(World& world, Server& replica) {
    replica.link = ++world.serial;
    replica.applied.reset();
    replica.followers.clear();
    Server& master = world.servers[*replica.master];
    world.host.carry(replica.id, master.id, [&world, &master, &replica, link = replica.link] {
        if (replica.link == link && master.running && !master.loading &&
            (!master.master || master.applied)) {
            send_copy(world, master, replica, link);
        }
    });
}

void leave_master(World& world, Server& replica) {
    if (replica.master && replica.link != 0) {
        Server& master = world.servers[*replica.master];
        world.host.carry(replica.id, master.id, [&master, link = replica.link] {
            std::erase_if(master.followers,
                          [link](const Follower& follower) { return follower.link == link; });
        });
    }
    replica.link = 0;
    replica.applied.reset();
}

} // namespace

void follow(World& world, Server& replica, ServerId master) {
    if (replica.master == master || replica.id == master) {
        return;
    }
    world.trace(replica, "becomes a replica of server " + std::to_string(master));
    cut_links(world, replica);
    replica.master = master;
    for (const ConnectionId connection : std::set{replica.clients}) {
        if (Client& client = world.clients.at(connection); client.wait) {
            end_wait(world, client,
                     error("UNBLOCKED force unblock from blocking operation, instance state "
                           "changed (master -> replica?)"));
            hang_up(world, connection);
        }
    }
    restore_links(world, replica);
}

void stop_following(World& world, Server& replica) {
    world.trace(replica, "becomes a master");
    leave_master(world, replica);
    replica.master.reset();
    restore_links(world, replica);
    plan_sweep(world, replica);
}

void cut_links(World& world, Server& server) {
    leave_master(world, server);
    server.followers.clear();
}

void restore_links(World& world, Server& server) {
    if (server.running && !server.loading) {
        server.master ? ask_for_copy(world, server) : recall_replicas(world, server);
    }
}

void feed_replicas(World& world, Server& server, const std::vector<KeyState>& writes,
                   const std::vector<Message>& messages) {
    const std::uint64_t offset = ++server.offset;
    for (Follower& follower : server.followers) {
        follower.silent_since = follower.silent_since.value_or(world.host.wall_clock(server.id));
        Server& replica = world.servers[follower.server];
        world.host.carry(server.id, replica.id,
                         [&world, &replica, link = follower.link, offset, writes, messages] {
                             if (replica.link != link) {
                                 return;
                             }
                             Step step{world, replica, Cause::replication};
                             for (const KeyState& write : writes) {
                                 step.put(write.database, write.key, write.entry);
                             }
                             for (const Message& message : messages) {
                                 deliver(world, replica, message);
                                 step.replicate(message);
                             }
                             step.finish();
                             acknowledge(world, replica, offset);
                         });
    }
}

std::size_t good_replicas(const Step& step) {
    constexpr std::int64_t max_lag = 10'000'000;
    std::size_t good = 0;
    for (const Follower& follower : step.server.followers) {
        const std::int64_t heard = follower.silent_since.value_or(step.microseconds);
        good += follower.acknowledged && step.microseconds - heard <= max_lag ? 1U : 0U;
    }
    return good;
}

Reply wait_command(const Call& call) {
    World& world = call.world();
    Server& server = call.server();
    if (server.master) {
        throw Refusal{"ERR WAIT cannot be used with replica instances. Please also note that since "
                      "Redis 4.0 if a replica is configured to be writable (which is not the "
                      "default) writes to replicas are just local and are not propagated."};
    }
    const std::int64_t replicas = to_integer(call.words[1]);
    const std::int64_t timeout =
        to_integer(call.words[2], "ERR timeout is not an integer or out of range");
    if (timeout < 0) {
        throw Refusal{"ERR timeout is negative"};
    }
    const std::int64_t acknowledged = acknowledgements(server, call.client);
    if (acknowledged < replicas && call.client.id != 0) {
        const std::uint64_t serial = ++world.serial;
        call.client.wait = {call.words, replicas, serial};
        if (timeout > 0) {
            world.host.after(server.id, timeout * 1000 + lateness(world, server),
                             [&world, &server, serial] { end_waits(world, server, serial); });
        }
    }
    return number(acknowledged);
}

} // namespace sim::redis
