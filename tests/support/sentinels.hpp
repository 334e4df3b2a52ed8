#pragma once

#include "support/redis.hpp"

#include <memory>
#include <string>

/// Parts for Sentinel groups that are not as tidy as a `Deployment`. The master is "mymaster".
namespace support {

/// Returns once writes reach it.
std::unique_ptr<Redis> replica_of(const Redis& master, Words settings = {});

/// A sentinel that takes a master for dead after a second, once `quorum` sentinels agree.
std::unique_ptr<Redis> sentinel_of(int master_port, int quorum = 2, const Words& settings = {});

/// Waits until `sentinel` knows that many replicas, and that many sentinels counting itself.
void await_acquaintance(const Redis& sentinel, int replicas, int sentinels);

/// Whether `sentinel` names `server` as the master.
bool names(const Redis& sentinel, const Redis& server);

std::string sentinel_url(const Words& addresses);

} // namespace support
