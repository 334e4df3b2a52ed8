#pragma once

#include "torture/stage.hpp"

#include <array>
#include <cstdint>

namespace torture {

/// How long a scenario goes on. It also meets each of its faults at least once.
struct Length {
    long holds = 0;
    long faults = 0;
};

/// What came of a scenario. It owns no memory, so that one process can leave it for another.
struct Outcome {
    struct Count {
        const char* name = nullptr; ///< A literal.
        long count = 0;
    };

    /// With no violation or, if the scenario is flawed, with the one that is expected.
    bool passed = false;
    Findings found{};
    long faults = 0;
    long failovers = 0;
    long crashes = 0;
    long stuck = 0;
    long left = 0;
    std::array<Count, 32> faults_by_name{};
    std::array<long, feature_names.size()> features{};
};

/// Runs one scenario, and describes any failure on standard error. It needs a process of its own.
Outcome run_trial(const Scenario& scenario, std::uint64_t seed, Length length);

} // namespace torture
