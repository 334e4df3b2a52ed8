#pragma once

#include <redlock/detail/base/clock.hpp>

#include <cstdint>

namespace redlock::detail {

/// `initial`, doubled for each attempt after the first, within [0, limit].
constexpr Millis doubled(Millis initial, int attempt, Millis limit) noexcept {
    if (initial <= Millis::zero() || limit <= Millis::zero()) {
        return Millis::zero();
    }
    Millis step = initial;
    for (int done = 1; done < attempt && step < limit; ++done) {
        step = step > limit / 2 ? limit : step * 2;
    }
    return step < limit ? step : limit;
}

/// A duration from the upper half of `step`. The clock's nanoseconds are the source of chance:
/// unlike a generator's state, they differ between a parent and its forked child.
inline Millis jittered(Millis step) noexcept {
    const auto nanos = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
    const std::uint64_t mixed = (nanos * 0x9e3779b97f4a7c15U) >> 24U;
    const auto choices = static_cast<std::uint64_t>(step.count() / 2) + 1;
    return step - Millis{static_cast<Millis::rep>(mixed % choices)};
}

/// The pause after a run of passing faults. One alone is usually a dead idle connection.
inline Span pause_after_faults(int faults) noexcept {
    return faults <= 1 ? Span::zero() : jittered(doubled(Millis{5}, faults - 1, Millis{100}));
}

} // namespace redlock::detail
