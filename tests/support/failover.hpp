#pragma once

#include "support/redis.hpp"

#include <functional>

namespace support {

/// How a failover is commanded. With none of these, it is a Cluster's `CLUSTER FAILOVER`.
struct Failover {
    const Redis* sentinel = nullptr;   ///< This sentinel leads it.
    const Redis* master = nullptr;     ///< This master, which has no sentinels, steps down.
    bool takeover = false;             ///< The Cluster's replica asks no other node.
    std::function<void()> meanwhile{}; ///< It is called again and again until the end.
};

/// Makes a master of the replica `heir`, and returns once whoever was asked says so. A server may
/// refuse a failover, or abort one that it has begun, so it is asked again as often as that takes.
void fail_over(const Redis& heir, const Failover& how = {});

} // namespace support
