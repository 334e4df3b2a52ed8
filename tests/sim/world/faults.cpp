#include "sim/world/faults.hpp"

#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"

namespace sim {
namespace {

/// Where a fault falls: if it can, on the connection that has just carried a packet.
struct Target {
    Process& process;
    ServerId server;
    std::shared_ptr<Connection> connection; ///< It may be null.
    Duration length;

    [[nodiscard]] Time end() const { return now() + length; }
};

void prolong(Time& until, Time end) { until = std::max(until, end); }

std::vector<std::shared_ptr<Connection>> connections_of(const Process* process) {
    std::vector<std::shared_ptr<Connection>> found;
    for (const auto& [id, connection] : network.connections) {
        if (process == nullptr || connection->process == process) {
            found.push_back(connection);
        }
    }
    return found;
}

void stall(Connection& connection, Time end) {
    const std::uint64_t directions = 1 + roll(3);
    prolong(connection.up.stalled_until, (directions & 1U) != 0 ? end : Time{});
    prolong(connection.down.stalled_until, (directions & 2U) != 0 ? end : Time{});
    connection.process->trouble.delay(end);
}

void stall_a_connection(const Target& target) {
    if (target.connection) {
        stall(*target.connection, target.end());
    }
}

/// A request that is on its way arrives only after its sender has given up on it and moved on.
void hold_back_a_request(const Target& target) {
    for (int tries = 0; tries < 20; ++tries) {
        const auto connection = network.await_traffic(&target.process, plan.pace);
        if (connection && !connection->up.packets.empty()) {
            const Time end = now() + plan.io_timeout + up_to(std::min<Duration>(plan.ttl, 3s));
            prolong(connection->up.stalled_until, end);
            connection->process->trouble.delay(end);
            return;
        }
    }
}

/// They are stalled one by one, and come free in another order.
void stall_many_connections(const Target& target) {
    const Time end = target.end();
    for (int count = between(2, 10); count > 0 && now() < end; --count) {
        if (const auto connection = network.await_traffic(nullptr, target.length / 8)) {
            stall(*connection, now() + up_to(std::max(end - now(), Duration{})));
        }
    }
}

void reset_a_connection(const Target& target) {
    if (target.connection) {
        network.reset(*target.connection);
    }
}

void reset_all_connections(const Target& target) {
    for (const auto& connection : connections_of(&target.process)) {
        network.reset(*connection);
    }
}

void silence_connections(const Target& target) {
    const bool all = one_in(3);
    for (const auto& connection : connections_of(&target.process)) {
        if (all || connection == target.connection) {
            network.silence(*connection);
        }
    }
}

void partition(const Target& target) {
    const std::uint64_t directions = 1 + roll(3);
    for (ServerId server = 0; server < deployment->nodes.size(); ++server) {
        if (server == target.server || one_in(2)) {
            trace("cut from server ", server, ", in directions ", directions);
            Network::Link& link = network.links[{target.process.name, server}];
            prolong(link.up_cut_until, (directions & 1U) != 0 ? target.end() : Time{});
            prolong(link.down_cut_until, (directions & 2U) != 0 ? target.end() : Time{});
        }
    }
    target.process.trouble.delay(target.end());
}

void freeze_a_server(const Target& target) {
    Network::Machine& machine = network.machines[target.server];
    prolong(one_in(2) ? machine.frozen_until : machine.cut_until, target.end());
    common_trouble.delay(target.end());
}

void delay_replication(const Target& target) {
    for (const ServerId replica : deployment->replicas_of(target.server)) {
        prolong(deployment->nodes[replica].lagging_until, one_in(3) ? Time{} : target.end());
        common_trouble.delay(target.end());
    }
}

void jump_a_server_clock(const Target& target) {
    const Duration jump = spread(10ms, 2 * plan.ttl) * one_of({-1, 1});
    trace("it jumps by ", jump);
    deployment->nodes[target.server].clock.offset += jump;
    deployment->clocks_differ = true;
    deployment->set_back += std::max(-jump, Duration{});
    check::on_clock_jump(target.server, jump);
    deployment->servers.clock_jumped(target.server);
    // Places in a queue are kept by that clock too.
    common_trouble.lose(now() + std::max(-jump, Duration{}));
}

/// It must change nothing, so it does not count as trouble.
void jump_a_wall_clock(const Target& target) {
    target.process.wall_error += spread(1s, 24h) * one_of({-1, 1});
}

void refuse_for_a_while(const Target& target) {
    redis::Servers& servers = deployment->servers;
    const std::uint64_t kind = roll(plan.topology == Topology::cluster ? 4 : 3);
    const auto set = [&](bool on) {
        redis::Settings& settings = servers.settings(target.server);
        switch (kind) {
        case 0: settings.out_of_memory = on; break;
        case 1: settings.max_clients = on ? servers.connections(target.server) : 10'000; break;
        case 2: settings.min_replicas_to_write = on ? 3 : 0; break;
        default: servers.set_cluster_down(target.server, on);
        }
    };
    trace(std::array{"OOM", "maxclients", "NOREPLICAS", "CLUSTERDOWN"}.at(kind));
    common_trouble.lose(target.end());
    if (kind == 0) {
        prolong(deployment->untracked_until, target.end() + 31s);
    }
    set(true);
    sleep(target.length);
    set(false);
}

/// Clients with `credentials` follow it. The others have to wait until it is changed back.
void change_the_password(const Target& target) {
    if (!plan.has_password) {
        return;
    }
    const auto set = [](const char* password) {
        deployment->password = password;
        for (ServerId server = 0; server < deployment->data_servers(); ++server) {
            deployment->servers.settings(server).password = password;
        }
    };
    common_trouble.lose(target.end());
    prolong(deployment->logins_refused_until, target.end());
    set("secret-1");
    reset_a_connection(target);
    sleep(target.length);
    set("secret-0");
}

void flush_scripts(const Target& target) {
    if (deployment->servers.running(target.server)) {
        deployment->servers.execute(target.server, {"SCRIPT", "FLUSH"});
    }
}

void delete_a_key(const Target& /*target*/) {
    const std::string& key = any_of(plan.keys);
    const ServerId server =
        plan.topology == Topology::quorum ? any_of(deployment->masters) : deployment->home_of(key);
    if (deployment->servers.running(server)) {
        deployment->servers.execute(server, {"DEL", key}, plan.database);
    }
}

void spoil_names(const Target& target) {
    prolong(one_in(2) ? network.names_slow_until : network.names_fail_until, target.end());
    common_trouble.lose(target.end());
    reset_all_connections(target);
}

void pause_a_process(const Target& target) {
    one_in(3) ? suspend(target.process, target.length) : pause(target.process, target.length);
}

/// Its machine may go with it, and then the servers are not told.
void kill_a_process(const Target& target) {
    const bool with_its_machine = one_in(2);
    target.process.paused_until = never;
    for (const auto& connection : connections_of(&target.process)) {
        if (!connection->closed) {
            with_its_machine ? network.silence(*connection) : network.close(connection);
        }
    }
    // Its places in queues delay the others, and it may still be given a key on an early claim.
    common_trouble.delay(now() + 2s);
    wake_all(&target.process);
}

void starve_a_process(const Target& target) {
    Process& process = target.process;
    const std::uint64_t kind = roll(3);
    trace("of ", std::array{"threads", "descriptors", "memory"}.at(kind));
    prolong(kind == 0   ? process.no_threads_until
            : kind == 1 ? process.no_descriptors_until
                        : process.no_memory_until,
            target.end());
    process.trouble.lose(target.end());
    if (one_in(2)) {
        reset_all_connections(target);
    }
}

using Fault = void (*)(const Target&);

constexpr auto faults = std::to_array<Choice<Fault>>({
    {"a stalled connection", 4, stall_a_connection},
    {"a request that is held back", 4, hold_back_a_request},
    {"many stalled connections", 4, stall_many_connections},
    {"a reset connection", 4, reset_a_connection},
    {"all connections reset", 1, reset_all_connections},
    {"silent connections", 2, silence_connections},
    {"a partition", 3, partition},
    {"a frozen server", 3, freeze_a_server},
    {"lagging replicas", 1, delay_replication},
    {"a jump of a server's clock", 1, jump_a_server_clock},
    {"a jump of a process's wall clock", 1, jump_a_wall_clock},
    {"a server that refuses", 2, refuse_for_a_while},
    {"a changed password", 1, change_the_password},
    {"flushed scripts", 1, flush_scripts},
    {"a deleted key", 1, delete_a_key},
    {"slow or failing names", 1, spoil_names},
    {"a paused process", 2, pause_a_process},
    {"a killed process", 1, kill_a_process},
    {"a starved process", 1, starve_a_process},
    {"a restart", 3, [](const Target&) { restart_a_server(); }},
    {"a failover", 6, [](const Target&) { fail_over(); }},
    {"a migration", 6, [](const Target&) { migrate_a_slot(); }},
});

void inflict_one() {
    // Much of the work is done early in a run, when every worker still has steps left.
    sleep(one_in(2) ? up_to(plan.end) : up_to(std::min(plan.end, plan.pace * plan.steps)));
    const auto connection = network.await_traffic(nullptr, plan.pace + 100ms);
    if (running_processes.empty()) {
        return;
    }
    const Target target{connection ? *connection->process : *any_of(running_processes),
                        connection ? connection->server : roll(deployment->nodes.size()),
                        connection, fault_length()};
    const Choice<Fault>& fault = choose<Fault>(faults);
    trace("FAULT: ", fault.name, " (", target.process.name, ", server ", target.server,
          ", connection ", connection ? connection->id : 0, ", ", target.length, ")");
    ++outcome->faults;
    fault.action(target);
}

} // namespace

Duration fault_length() {
    return std::min<Duration>(
        one_of({spread(network.latency, plan.io_timeout), up_to(3 * plan.io_timeout),
                up_to(3 * plan.io_timeout), up_to(3 * plan.ttl / 2)}),
        10s + (plan.end > plan.ttl ? plan.ttl : 0s));
}

void inflict_faults() {
    std::vector<Thread*> threads(static_cast<std::size_t>(plan.faults));
    for (Thread*& thread : threads) {
        thread = &spawn(this_process(), inflict_one);
    }
    sleep(plan.end);
    preemption.stall_odds = 0;
    for (Thread* const thread : threads) {
        join(*thread);
    }
    Time healed = std::max(now(), common_trouble.until);
    for (const Process* const process : running_processes) {
        healed = std::max(healed, process->dead() ? Time{} : process->trouble.until);
    }
    sleep(healed - now());
}

void inflict_lasting_faults() {
    std::vector<ServerId> spare;
    if (plan.topology == Topology::quorum) {
        const std::size_t first = roll(deployment->masters.size());
        for (std::size_t index = 0; index < deployment->masters.size() / 2; ++index) {
            spare.push_back((first + index) % deployment->masters.size());
        }
    } else {
        spare = deployment->replicas_of(any_of(deployment->masters));
        if (!deployment->sentinels.empty()) {
            spare.push_back(any_of(deployment->sentinels));
        }
    }
    if (spare.empty() || one_in(3)) {
        return;
    }
    common_trouble.lose(never);
    for (const ServerId server : spare) {
        const std::uint64_t kind = roll(3);
        trace("FAULT: server ", server, " is ", std::array{"stopped", "frozen", "cut off"}.at(kind),
              " for good");
        if (kind == 0) {
            deployment->servers.stop(server);
        } else {
            Network::Machine& machine = network.machines[server];
            (kind == 1 ? machine.frozen_until : machine.cut_until) = never;
        }
    }
}

} // namespace sim
