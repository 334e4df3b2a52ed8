#include "sim/redis/servers.hpp"

#include "sim/redis/commands.hpp"

#include <algorithm>

namespace sim::redis {

Servers::Servers(Host& host) : world_{std::make_unique<World>(host)} {}
Servers::~Servers() = default;

ServerId Servers::add(Settings settings) {
    const ServerId id = world_->servers.size();
    world_->servers.push_back({.id = id, .settings = std::move(settings), .run = ++world_->serial});
    return id;
}

Settings& Servers::settings(ServerId server) { return world_->servers.at(server).settings; }

bool Servers::connect(ServerId server, ConnectionId connection) {
    Server& target = world_->servers.at(server);
    if (!target.running) {
        return false;
    }
    world_->clients.emplace(
        connection,
        Client{.id = connection, .server = server, .logged_in = target.settings.password.empty()});
    target.clients.insert(connection);
    if (target.clients.size() > target.settings.max_clients) {
        send(*world_, connection, error("ERR max number of clients reached"));
        hang_up(*world_, connection);
    }
    return true;
}

void Servers::receive(ConnectionId connection, std::string_view bytes) {
    if (const auto found = world_->clients.find(connection); found != world_->clients.end()) {
        found->second.input.feed(bytes);
        serve(*world_, connection);
    }
}

void Servers::disconnect(ConnectionId connection) { forget(*world_, connection); }

Reply Servers::execute(ServerId server, const Words& words, int database) {
    if (!running(server)) {
        return error("ERR the server is not running");
    }
    Client client{.server = server, .database = database, .logged_in = true};
    Reply reply = dispatch(*world_, client, words);
    unsubscribe_all(world_->servers[server], client);
    return reply;
}

const Entry* Servers::find(ServerId server, std::string_view key, int database) const {
    const Entry* const entry = stored(world_->servers.at(server), database, key);
    return entry == nullptr || is_over(*entry, world_->host.wall_clock(server) / 1000) ? nullptr
                                                                                       : entry;
}

const Keys& Servers::keys(ServerId server, int database) const {
    return world_->servers.at(server).databases[database];
}

bool Servers::running(ServerId server) const { return world_->servers.at(server).running; }

std::optional<ServerId> Servers::master_of(ServerId server) const {
    return world_->servers.at(server).master;
}

bool Servers::caught_up(ServerId server) const {
    const Server& replica = world_->servers.at(server);
    if (!replica.master) {
        return false;
    }
    const Server& master = world_->servers[*replica.master];
    return replica.applied == master.offset &&
           std::any_of(master.followers.begin(), master.followers.end(),
                       [&](const Follower& follower) { return follower.link == replica.link; });
}

std::size_t Servers::connections(ServerId server) const {
    return world_->servers.at(server).clients.size();
}

std::size_t Servers::subscriptions(ServerId server) const {
    std::size_t total = 0;
    for (const ConnectionId connection : world_->servers.at(server).clients) {
        const Client& client = world_->clients.at(connection);
        total += client.channels.size() + client.shard_channels.size();
    }
    return total;
}

void Servers::stop(ServerId server) {
    Server& target = world_->servers.at(server);
    world_->trace(target, "stops");
    drop_connections(server);
    cut_links(*world_, target);
    target.running = false;
    target.run = ++world_->serial;
    target.scripts.clear();
    target.tracked.clear();
    target.sweep_for.reset();
}

void Servers::start(ServerId server, Data data, std::int64_t loading) {
    if (running(server)) {
        stop(server);
    }
    Server& target = world_->servers[server];
    world_->trace(target, "starts");
    target.running = true;
    target.loading = loading > 0;
    target.run = ++world_->serial;
    if (data != Data::all) {
        Step step{*world_, target, Cause::restart};
        step.load(data == Data::saved ? target.saved : Databases{});
        step.finish();
    }
    plan_sweep(*world_, target);
    restore_links(*world_, target);
    if (target.loading) {
        world_->host.after(server, loading, [&world = *world_, &target, run = target.run] {
            if (target.run == run) {
                target.loading = false;
                restore_links(world, target);
            }
        });
    }
}

void Servers::save(ServerId server) {
    world_->servers.at(server).saved = world_->servers.at(server).databases;
}

void Servers::drop_connections(ServerId server) {
    for (const ConnectionId connection : std::set{world_->servers.at(server).clients}) {
        hang_up(*world_, connection);
    }
}

void Servers::clock_jumped(ServerId server) {
    world_->servers.at(server).sweep_for.reset();
    plan_sweep(*world_, world_->servers[server]);
}

void Servers::replicate(ServerId replica, ServerId master) {
    follow(*world_, world_->servers.at(replica), master);
}

void Servers::promote(ServerId replica) { stop_following(*world_, world_->servers.at(replica)); }

} // namespace sim::redis
