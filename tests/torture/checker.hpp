#pragma once

#include "torture/history.hpp"

#include <vector>

namespace torture {

/// What a history shows. The checker knows nothing of the library.
struct Findings {
    long holds = 0;
    long exposed = 0;  ///< Holds that a server's data loss could have touched.
    long excused = 0;  ///< Overlaps with one of those, which exclusion does not cover.
    long updates = 0;  ///< Acknowledged by a set.
    long refusals = 0; ///< Stale fences that a set turned away.
    Moment worst_overrun = 0;

    // Each of these breaks a promise.
    long overlaps = 0;
    long fallen_fences = 0;
    long lost_updates = 0;
    long overruns = 0; ///< By more than a second, which allows for a busy machine.
    long stuck_workers = 0;

    [[nodiscard]] long violations() const {
        return overlaps + fallen_fences + lost_updates + overruns + stuck_workers;
    }
};

Findings check(const std::vector<Record>& history);

} // namespace torture
