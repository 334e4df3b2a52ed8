#pragma once

#include "torture/schedule.hpp"

#include <string>
#include <vector>

namespace torture {

/// Inflicts the faults that last for seconds, one at a time: partitions, and the loss of servers
/// and hosts. Failovers happen by themselves, and the schedule's short faults go on meanwhile.
class Outages {
public:
    Outages(Stage& stage, Crew& crew, Failovers& failovers, Schedule& schedule);

    /// Inflicts the next outage, ends it, and waits until servers and workers have recovered.
    void strike();

    [[nodiscard]] bool all_dealt() const { return deck_.all_dealt(); }

private:
    using Drop = Network::Drop;
    using Hosts = Network::Hosts;

    /// Who shares a master's side of a partition, or is not affected by it.
    struct Partition {
        Drop drop = Drop::both_ways;
        bool with_workers = false;
        bool with_replica = false;
        bool servers_only = false; ///< All workers reach both sides.
    };

    static Deck<Outages> deck_for(const Stage& stage);

    void cut_off_master() { partition({}); }
    void cut_off_master_with_workers() { partition({.with_workers = true}); }
    void cut_off_master_with_replica() { partition({.with_workers = true, .with_replica = true}); }
    void cut_off_master_from_servers() { partition({.servers_only = true}); }
    void mute_master() { partition({Drop::outward, stage_.draw(2) == 0}); }
    void deafen_master() { partition({Drop::inward, stage_.draw(2) == 0}); }
    void kill_master() { lose_servers(false); }
    void lose_masters_host() { lose_servers(true); }
    void restart_master();
    void cut_off_workers();
    void cut_off_workers_from_sentinels();
    void lose_workers_host();

    std::vector<support::Redis*> any_minority();
    void partition(Partition how);
    void lose_servers(bool with_hosts);
    void endure(std::chrono::milliseconds span);
    void await_failover();
    void await_turns(const std::string& except_host, int missing_replicas);
    void recover();

    Stage& stage_;
    Crew& crew_;
    Failovers& failovers_;
    Schedule& schedule_;
    Network& network_;
    Deck<Outages> deck_;
    long failovers_before_ = 0;
};

} // namespace torture
