#pragma once

#include "sim/dice.hpp"
#include "sim/redis/servers.hpp"

#include <string>
#include <vector>

namespace sim {

enum class Topology {
    single,
    endpoint, ///< A primary with replicas, behind a name that follows it.
    sentinel,
    cluster,
    quorum,
};

/// What a seed settles before anything runs.
struct Plan {
    Topology topology = Topology::single;
    redis::Version version = redis::Version::v7_0;
    int masters = 1;
    int replicas = 0; ///< Of each master.
    int database = 0;
    bool has_password = false;
    bool has_pubsub = true;
    bool has_tracking = true;
    bool uses_names = false;

    std::vector<std::string> keys{};
    int permits = 1; ///< The usual limit of a semaphore.
    Duration ttl{};
    Duration io_timeout{};
    /// The usual length of a hold, of a wait, and of a pause between them.
    Duration pace{};
    int programs = 1; ///< How many run at once.
    int steps = 1;    ///< The most activities of one worker.
    Time end{};       ///< No activity or fault starts after it.
    int faults = 0;
};

inline Plan plan;

/// Fills in `plan`, and the settings of the scheduler and of the network.
void draw_plan();

} // namespace sim
