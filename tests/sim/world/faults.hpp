#pragma once

#include "sim/os/process.hpp"

#include <vector>

namespace sim {

/// The processes that run the library now.
inline std::vector<Process*> running_processes;

/// Brings about the plan's faults, each on a thread of its own, and returns when all have healed.
void inflict_faults();

/// Stops or cuts off, for good, some of the servers that the deployment can do without.
void inflict_lasting_faults();

/// How long a fault lasts: from a few round trips to more than a ttl.
Duration fault_length();

// Changes of the deployment, in changes.cpp. Only one is under way at a time.
void restart_a_server();
void fail_over();
void migrate_a_slot();

} // namespace sim
