#pragma once

#include "torture/history.hpp"

#include <map>
#include <string>
#include <vector>

namespace torture {

/// What a history shows. The checker knows nothing of the library.
struct Findings {
    long holds = 0;
    long exposed = 0;  ///< Holds that a restart or a failover may have taken from their holder.
    long excused = 0;  ///< Overlaps that only such holds cause, within the documented bound.
    long updates = 0;  ///< Acknowledged by a set.
    long refusals = 0; ///< Stale fences that a set turned away.
    Moment worst_overrun = 0;

    // Each of these breaks a promise.
    long overlaps = 0;
    long fallen_fences = 0;
    long lost_updates = 0;
    long overruns = 0; ///< By more than a second, which allows for a busy machine.
};

/// What happened, in words, by its time.
using Journal = std::multimap<Moment, std::string>;

/// Also describes each broken promise in `violations`.
Findings check(const std::vector<Record>& history, Journal& violations);

} // namespace torture
