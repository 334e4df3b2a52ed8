#include "torture/outages.hpp"

#include "support/wait.hpp"

namespace torture {

using namespace support;

namespace {

/// Longer than any bound, so that a holder who outstays one is seen to.
constexpr std::chrono::milliseconds split_for{1'500};

} // namespace

Outages::Outages(Stage& stage, Crew& crew, Failovers& failovers, Schedule& schedule)
    : stage_{stage}, crew_{crew},
      failovers_{failovers}, schedule_{schedule}, network_{*stage.network}, deck_{deck_for(stage)} {
    recover();
}

Deck<Outages> Outages::deck_for(const Stage& stage) {
    const auto where = [&](bool possible) {
        return possible && stage.scenario.flaw == Flaw::none ? 1 : 0;
    };
    const bool sentinel = stage.scenario.shape == Shape::sentinel;
    const bool replicated = stage.deployment.replicas() > 0;
    return {{"master cut off", where(true), &Outages::cut_off_master},
            {"master cut off with workers", 1, &Outages::cut_off_master_with_workers},
            {"master cut off with workers and a replica", where(sentinel),
             &Outages::cut_off_master_with_replica},
            {"master cut off from servers only", where(replicated),
             &Outages::cut_off_master_from_servers},
            {"master unable to send", where(true), &Outages::mute_master},
            {"master unable to receive", where(true), &Outages::deafen_master},
            {"master killed", where(true), &Outages::kill_master},
            {"master's host vanished", where(true), &Outages::lose_masters_host},
            {"server restarted empty", where(replicated), &Outages::restart_master},
            {"workers cut off", where(true), &Outages::cut_off_workers},
            {"workers cut off from the sentinels", where(sentinel),
             &Outages::cut_off_workers_from_sentinels},
            {"workers' host vanished", where(true), &Outages::lose_workers_host}};
}

void Outages::strike() {
    failovers_before_ = failovers_.count();
    deck_.deal(stage_, *this);
    stage_.events.emplace(now(), "the outage has ended");
    recover();
}

/// A master, and at times a sentinel. Of a quorum, two servers.
std::vector<Redis*> Outages::any_minority() {
    std::vector<Redis*> minority{&stage_.any_master()};
    std::vector<Redis*> others = stage_.scenario.shape == Shape::quorum
                                     ? stage_.deployment.servers()
                                 : stage_.draw(3) != 0 ? stage_.deployment.sentinels()
                                                       : std::vector<Redis*>{};
    std::erase(others, minority.front());
    if (!others.empty()) {
        minority.push_back(stage_.any_of(others));
    }
    return minority;
}

void Outages::partition(Partition how) {
    const std::vector<Redis*> minority = any_minority();
    const Redis* const master = minority.front();
    Hosts inside;
    for (const Redis* const server : minority) {
        inside.push_back(server->host());
    }
    if (how.with_replica) {
        std::vector<Redis*> replicas = stage_.deployment.servers();
        std::erase(replicas, master);
        inside.push_back(stage_.any_of(replicas)->host());
    }
    const std::string workers = how.with_workers ? stage_.any_of(stage_.worker_hosts).address : "";
    if (how.with_workers) {
        inside.push_back(workers);
    }
    Hosts outside = network_.all_but(inside);
    for (const Host& host : stage_.worker_hosts) {
        std::erase(outside, how.servers_only ? host.address : "");
    }
    const int cut = network_.cut(inside, outside, how.drop);
    failovers_.set_outage({.master = master, .since = now(), .workers_host = workers});
    std::string sides = "cut off:";
    for (const std::string& host : inside) {
        sides += ' ' + host;
    }
    stage_.events.emplace(now(), sides);
    await_failover();
    endure(split_for);
    await_turns(workers, how.with_replica ? 2 : 1);
    failovers_.look();
    failovers_.set_outage({});
    network_.mend(cut);
}

/// A quorum's servers stay out for the longest ttl, as they should, so their loss excuses nothing.
void Outages::lose_servers(bool with_hosts) {
    const std::vector<Redis*> minority = any_minority();
    for (Redis* const server : minority) {
        if (with_hosts) {
            network_.unplug(server->host());
        }
        server->kill();
    }
    failovers_.set_outage({.master = minority.front(), .since = now(), .dead = true});
    await_failover();
    endure(stage_.scenario.shape == Shape::quorum ? leader_ttl : 0ms);
    await_turns("", 1);
    failovers_.look();
    failovers_.set_outage({});
    for (Redis* const server : minority) {
        if (with_hosts) {
            network_.replace(server->host());
        }
        server->start();
    }
}

void Outages::restart_master() { failovers_.restart(stage_.any_master()); }

void Outages::cut_off_workers() {
    const std::string workers = stage_.any_of(stage_.worker_hosts).address;
    const int cut =
        network_.cut({workers}, network_.all_but({workers}), static_cast<Drop>(stage_.draw(3)));
    endure(leader_ttl);
    await_turns(workers, 0);
    network_.mend(cut);
}

/// They go on working, because the master's replicas acknowledge their writes.
void Outages::cut_off_workers_from_sentinels() {
    const std::string workers = stage_.any_of(stage_.worker_hosts).address;
    Hosts sentinels;
    for (const Redis* const sentinel : stage_.deployment.sentinels()) {
        sentinels.push_back(sentinel->host());
    }
    const int cut = network_.cut({workers}, sentinels, Drop::both_ways);
    // No worker may be killed meanwhile, because a new Client would not find the master.
    await_turns("", 0);
    network_.mend(cut);
}

void Outages::lose_workers_host() {
    const std::string host = stage_.any_of(stage_.worker_hosts).address;
    const auto on_host = [&](void (Crew::*action)(const Role&)) {
        for (const Role& role : stage_.roles) {
            if (stage_.host_of(role).address == host) {
                (crew_.*action)(role);
            }
        }
    };
    network_.unplug(host);
    on_host(&Crew::kill);
    await_turns(host, 0);
    network_.replace(host);
    on_host(&Crew::start);
}

void Outages::endure(std::chrono::milliseconds span) {
    for (const Stopwatch watch; watch.elapsed() < span;) {
        schedule_.strike();
    }
}

void Outages::await_failover() {
    wait_for("a failover", [this] {
        schedule_.strike();
        return stage_.deployment.replicas() == 0 || failovers_.count() > failovers_before_;
    });
}

/// No fault starts meanwhile, so that a Client that cannot recover is not replaced by a new one.
/// Leaders take too long to be waited for.
void Outages::await_turns(const std::string& except_host, int missing_replicas) {
    crew_.await_turns(
        [&](const Role& role) {
            return role.kind != Kind::leader && stage_.host_of(role).address != except_host &&
                   role.replicas <= std::max(stage_.deployment.replicas() - missing_replicas, 0);
        },
        [this] { schedule_.idle(); });
}

void Outages::recover() {
    for (const Redis* const sentinel : stage_.deployment.sentinels()) {
        // At their usual pace, sentinels take up to twenty seconds to take an old master back.
        (*sentinel)({"SENTINEL", "DEBUG", "PUBLISH-PERIOD", "200", "INFO-PERIOD", "500",
                     "ASK-PERIOD", "200"});
    }
    wait_for("the deployment to recover", [this] {
        schedule_.strike();
        return stage_.deployment.healthy();
    });
    await_turns("", 0);
}

} // namespace torture
