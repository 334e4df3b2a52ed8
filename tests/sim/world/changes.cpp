// Restarts, failovers and migrations, step by step, as operators and sentinels carry them out.

#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"
#include "sim/world/faults.hpp"

namespace sim {
namespace {

/// Keeps other changes out, except among a quorum's servers, which know nothing of each other.
class ChangeUnderWay {
public:
    ChangeUnderWay() {
        wait(&count, [] { return count == 0 || plan.topology == Topology::quorum; });
        ++count;
        ++common_trouble.lasting;
    }
    ChangeUnderWay(const ChangeUnderWay&) = delete;
    ChangeUnderWay& operator=(const ChangeUnderWay&) = delete;

    ~ChangeUnderWay() {
        --count;
        --common_trouble.lasting;
        common_trouble.lose(now());
        wake_all(&count);
    }

private:
    static inline int count = 0;
};

/// Does each of the steps at a time of its own within `span`.
void in_any_order(const std::vector<std::function<void()>>& steps, Duration span) {
    for (const std::function<void()>& step : steps) {
        at(now() + up_to(span), step);
    }
    sleep(span + 1us);
}

void start_again(ServerId server, redis::Data data) {
    const Duration loading = one_in(3) ? fault_length() / 4 : 0s;
    trace("server ", server, " starts");
    deployment->servers.start(server, data, loading / 1us);
    sleep(loading);
}

/// The old master stops, or is cut off from the other servers and perhaps from some processes.
void fail(ServerId master) {
    const Time end = now() + fault_length();
    switch (roll(4)) {
    case 0: deployment->servers.stop(master); break;
    case 1: network.machines[master].cut_until = end; break;
    case 2:
        for (const ServerId replica : deployment->replicas_of(master)) {
            Time& lagging = deployment->nodes[replica].lagging_until;
            lagging = std::max(lagging, end);
        }
        for (const Process* const process : running_processes) {
            for (const ServerId sentinel : deployment->sentinels) {
                if (one_in(2)) {
                    network.links[{process->name, sentinel}] = {end, end};
                }
            }
        }
        break;
    default: return; // An operator has asked for it.
    }
    common_trouble.lose(end);
    sleep(up_to((end - now()) / 2));
}

void demote(ServerId server, ServerId master) {
    trace("server ", server, " learns of the new master");
    if (plan.topology == Topology::cluster) {
        deployment->servers.gossip(server);
    } else {
        deployment->servers.replicate(server, master);
    }
    if (plan.topology == Topology::sentinel) {
        deployment->servers.drop_connections(server);
    }
    deployment->nodes[server].deposed = false;
}

/// The sentinels, the other nodes or the name learn of the new master.
void announce(ServerId old, ServerId promoted) {
    static std::int64_t epoch = 0;
    ++epoch;
    std::vector<std::function<void()>> steps;
    for (const ServerId sentinel : deployment->sentinels) {
        steps.emplace_back([=] {
            trace("sentinel ", sentinel, " names server ", promoted);
            deployment->servers.switch_master(sentinel, promoted, epoch);
        });
    }
    for (ServerId server = 0; server < deployment->data_servers(); ++server) {
        const Deployment::Node& node = deployment->nodes[server];
        const bool concerned =
            plan.topology == Topology::cluster || node.group == deployment->nodes[old].group;
        if (concerned && server != old && server != promoted && !node.forgotten) {
            steps.emplace_back([=] { demote(server, promoted); });
        }
    }
    if (plan.topology == Topology::endpoint) {
        steps.emplace_back([=] { demote(old, promoted); });
        steps.emplace_back([=] { network.names[Deployment::primary_name] = {promoted}; });
    }
    in_any_order(steps, fault_length() / 2);
    check::on_failover_announced();
}

void replace_node(ServerId old) {
    trace("server ", old, " is killed and forgotten");
    reached<"a Cluster forgets a node">();
    deployment->servers.stop(old);
    deployment->servers.forget_node(old);
    deployment->nodes[old].forgotten = true;
}

} // namespace

void restart_a_server() {
    const ChangeUnderWay change;
    const ServerId server =
        one_in(2) ? any_of(deployment->masters) : roll(deployment->nodes.size());
    redis::Servers& servers = deployment->servers;
    const auto data = one_of({redis::Data::none, redis::Data::saved, redis::Data::all});
    if (data == redis::Data::saved && servers.running(server)) {
        servers.save(server);
        sleep(up_to(plan.pace));
    }
    if (servers.running(server)) {
        trace("server ", server, " stops");
        servers.stop(server);
        sleep(fault_length());
        start_again(server, data);
    }
}

void fail_over() {
    if (plan.topology == Topology::single || plan.replicas == 0) {
        return;
    }
    const ChangeUnderWay change;
    redis::Servers& servers = deployment->servers;
    const ServerId old = deployment->home_of(any_of(plan.keys));
    const std::vector<ServerId> replicas = deployment->replicas_of(old);
    if (replicas.empty()) {
        return;
    }
    fail(old);

    const ServerId promoted = any_of(replicas);
    trace("server ", promoted, " is promoted in place of ", old);
    reached<"a failover">();
    deployment->masters[deployment->nodes[old].group] = promoted;
    deployment->nodes[old].deposed = true;
    plan.topology == Topology::cluster ? servers.fail_over(promoted) : servers.promote(promoted);
    if (plan.topology == Topology::sentinel) {
        servers.drop_connections(promoted);
        servers.view(any_of(deployment->sentinels)).promoted = promoted;
    }
    check::on_failover(old, promoted);
    announce(old, promoted);

    // Meanwhile the old master, if it runs, goes on accepting writes.
    sleep(one_in(2) ? fault_length() : std::min<Duration>(2 * plan.ttl + 1s, 8s));
    if (plan.topology == Topology::cluster && one_in(2)) {
        replace_node(old);
        return;
    }
    if (!servers.running(old)) {
        start_again(old, one_of({redis::Data::none, redis::Data::all}));
    }
    if (deployment->nodes[old].deposed) {
        demote(old, promoted);
    }
}

void migrate_a_slot() {
    if (plan.topology != Topology::cluster) {
        return;
    }
    const ChangeUnderWay change;
    redis::Servers& servers = deployment->servers;
    const unsigned slot = redis::slot_of(any_of(plan.keys));
    const ServerId target = any_of(deployment->masters);
    if (target == servers.owner(slot)) {
        return;
    }
    trace("slot ", slot, " starts to move to server ", target);
    const Duration step = fault_length() / 4;
    servers.begin_migration(slot, target);
    for (int keys = between(0, 4); keys > 0; --keys) {
        network.await_traffic(nullptr, step);
        servers.migrate_key(slot);
        sleep(up_to(step));
    }
    trace("slot ", slot, " has moved");
    servers.finish_migration(slot);
    std::vector<std::function<void()>> steps;
    for (ServerId server = 0; server < deployment->data_servers(); ++server) {
        if (!deployment->nodes[server].forgotten) {
            steps.emplace_back([server] { deployment->servers.gossip(server); });
        }
    }
    in_any_order(steps, step);
}

} // namespace sim
