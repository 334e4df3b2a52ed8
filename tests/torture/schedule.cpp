#include "torture/schedule.hpp"

#include "support/failover.hpp"
#include "support/wait.hpp"

#include <algorithm>

namespace torture {

using namespace support;

Schedule::Schedule(Stage& stage, Crew& crew, Failovers& failovers)
    : stage_{stage}, crew_{crew}, failovers_{failovers}, deck_{deck_for(stage)} {}

/// With partitions, the faults of servers are left to `Outages`.
Deck<Schedule> Schedule::deck_for(const Stage& stage) {
    const auto where = [&](bool possible, int copies) {
        return possible && stage.scenario.flaw == Flaw::none ? copies : 0;
    };
    const Shape shape = stage.scenario.shape;
    const bool loopback = !stage.network;
    const bool proxied = !stage.proxies.empty();
    return {
        {"worker frozen", 8, &Schedule::freeze_worker},
        {"worker killed", where(true, loopback ? 3 : 1), &Schedule::kill_worker},
        {"connections closed", where(true, loopback ? 3 : 1), &Schedule::cut_link},
        {"link delayed", where(proxied, 2), &Schedule::delay_link},
        {"link silenced", where(proxied || !loopback, loopback ? 2 : 4), &Schedule::silence_link},
        {"link losing packets", where(!loopback, 2), &Schedule::lose_packets},
        {"server frozen", where(loopback, 2), &Schedule::freeze_server},
        {"scripts flushed", where(true, 2), &Schedule::flush_scripts},
        {"server restarted empty", where(loopback, 1), &Schedule::restart_server},
        {"server killed and kept out for a ttl", where(proxied, 1), &Schedule::keep_server_out},
        {"failover by command", where(loopback && !proxied, 1), &Schedule::fail_over},
        {"slot moved", where(loopback && shape == Shape::cluster, 3), &Schedule::reshard}};
}

void Schedule::strike() {
    idle_until(now() + nanos(1ms * (50 + stage_.draw(500))));
    deck_.deal(stage_, *this);
}

void Schedule::idle() { idle_until(now() + nanos(100ms)); }

void Schedule::calm() {
    while (!remedies_.empty()) {
        idle();
    }
}

void Schedule::idle_until(Moment end) {
    do {
        const Moment due = remedies_.empty() ? end : remedies_.begin()->first;
        std::this_thread::sleep_for(1ns * std::min({due - now(), end - now(), nanos(100ms)}));
        while (!remedies_.empty() && remedies_.begin()->first <= now()) {
            remedies_.extract(remedies_.begin()).mapped()();
        }
        crew_.inspect();
        if (stage_.network) {
            failovers_.look();
        }
    } while (now() < end);
}

void Schedule::after(std::size_t milliseconds, std::function<void()> remedy) {
    remedies_.emplace(now() + nanos(1ms * milliseconds), std::move(remedy));
}

/// Half the time, at a moment when it is between its read and its write.
const Role& Schedule::any_worker() {
    const Role& role = stage_.any_of(stage_.roles);
    if (stage_.draw(2) == 0) {
        stage_.board->marked = role.number;
        (void)eventually([this] { return stage_.board->marked < 0; }, 200ms);
    }
    return role;
}

Redis& Schedule::any_running_master() {
    Redis& server = stage_.any_master();
    server.resume();
    return server;
}

void Schedule::resume_servers() {
    for (Redis* const server : stage_.deployment.servers()) {
        server->resume();
    }
}

void Schedule::freeze_worker() {
    const Role& role = any_worker();
    crew_.freeze(role);
    after(100 + stage_.draw(900), [this, &role] { crew_.resume(role); });
}

void Schedule::kill_worker() { crew_.start(any_worker()); }

void Schedule::cut_link() {
    if (!stage_.proxies.empty()) {
        return stage_.any_of(stage_.proxies).cut();
    }
    const Redis& server = any_running_master();
    server({"CLIENT", "KILL", "TYPE", "normal"});
    server({"CLIENT", "KILL", "TYPE", "pubsub"});
}

void Schedule::delay_link() {
    Proxy& proxy = stage_.any_of(stage_.proxies);
    const auto direction = static_cast<Proxy::Direction>(stage_.draw(3));
    proxy.delay(direction, 1ms * (1L << stage_.draw(10)));
    after(100 + stage_.draw(500), [&proxy, direction] { proxy.delay(direction, 0ms); });
}

void Schedule::silence_link() {
    if (stage_.network) {
        return drop_packets(static_cast<Network::Drop>(stage_.draw(3)));
    }
    Proxy& proxy = stage_.any_of(stage_.proxies);
    const auto direction = static_cast<Proxy::Direction>(stage_.draw(3));
    proxy.set(direction, stage_.draw(2) == 0 ? Proxy::Flow::stall : Proxy::Flow::drop);
    after(50 + stage_.draw(600), [&proxy, direction] { proxy.set(direction, Proxy::Flow::pass); });
}

void Schedule::lose_packets() { drop_packets(Network::Drop::some); }

/// Between one host of workers, and a master or everything else.
void Schedule::drop_packets(Network::Drop drop) {
    Network& network = *stage_.network;
    const Network::Hosts workers{stage_.any_of(stage_.worker_hosts).address};
    const Network::Hosts servers =
        stage_.draw(2) == 0 ? Network::Hosts{stage_.any_master().host()} : network.all_but(workers);
    const int cut = network.cut(workers, servers, drop);
    after(50 + stage_.draw(600), [&network, cut] { network.mend(cut); });
}

void Schedule::freeze_server() {
    Redis& server = stage_.any_master();
    server.freeze();
    after(50 + stage_.draw(600), [&server] { server.resume(); });
}

void Schedule::flush_scripts() { any_running_master()({"SCRIPT", "FLUSH"}); }

void Schedule::restart_server() {
    resume_servers();
    failovers_.restart(stage_.any_master());
    stage_.deployment.heal();
}

/// Every hold that the server knew of has ended or found a majority without it, so this excuses
/// nothing.
void Schedule::keep_server_out() {
    Redis& server = any_running_master();
    server.kill();
    idle_until(now() + nanos(ttl));
    server.start();
}

/// The old master goes on taking writes for a while, or is killed.
void Schedule::fail_over() {
    resume_servers();
    Deployment& deployment = stage_.deployment;
    Redis& old = stage_.any_master();
    const std::vector<Redis*> servers = deployment.servers();
    const Redis& heir = **std::find_if(servers.begin(), servers.end(), [&](const Redis* server) {
        return server->info("master_port") == std::to_string(old.port());
    });
    failovers_.look();
    const long before = failovers_.count();
    const auto look = [this] {
        idle_until(now() + nanos(20ms));
        failovers_.look();
    };
    const auto await = [&](const char* what, const auto& condition) {
        wait_for(what, [&] {
            look();
            return condition();
        });
    };
    const bool cluster = deployment.shape() == Shape::cluster;
    if (cluster && stage_.draw(2) == 0) {
        old.kill();
        failovers_.set_outage({.master = &old, .since = now(), .dead = true});
    }
    support::fail_over(heir, {.sentinel = cluster ? nullptr : deployment.sentinels().front(),
                              .takeover = true,
                              .meanwhile = look});
    await("a new master", [&] { return failovers_.count() > before; });
    failovers_.set_outage({});
    if (!cluster) {
        // The sentinels would take ten seconds to do this.
        idle_until(now() + nanos(2 * Failovers::sentinel_notice));
        old({"REPLICAOF", heir.host(), std::to_string(heir.port())});
    }
    old.start();
    await("the old master to step down", [&] { return old.info("role") == "slave"; });
    deployment.heal();
    failovers_.look();
}

/// Leaves the slot half migrated for a while, with the lock's key on either side.
void Schedule::reshard() {
    const Deployment& deployment = stage_.deployment;
    const std::string key = stage_.any_of(keys);
    const Redis* const source = deployment.masters_of(key).front();
    std::vector<Redis*> targets = deployment.servers();
    resume_servers();
    std::erase_if(targets, [&](const Redis* server) {
        return server == source || server->info("role") != "master";
    });
    Redis& target = *targets.at(stage_.draw(2));
    deployment.begin_migration(key, target);
    std::this_thread::sleep_for(1ms * stage_.draw(200));
    deployment.migrate(key, target);
    std::this_thread::sleep_for(1ms * stage_.draw(200));
    deployment.finish_migration(key, target);
}

} // namespace torture
