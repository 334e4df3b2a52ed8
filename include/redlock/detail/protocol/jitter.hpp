#pragma once

#include <redlock/detail/os/clock.hpp>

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

/// A proxy closes the connection at each command that it does not have, so it is asked ever less.
constexpr Millis pause_after_hang_ups(int hang_ups) noexcept {
    return doubled(Millis{250}, hang_ups, Millis{30'000});
}

/// A duration from the upper half of `step`. The clock's nanoseconds are the source of chance:
/// unlike a generator's state, they differ between a parent and its forked child.
constexpr Millis jittered(Millis step, Time now) noexcept {
    const auto nanos = static_cast<std::uint64_t>(now.time_since_epoch().count());
    const std::uint64_t mixed = (nanos * 0x9e3779b97f4a7c15U) >> 24U;
    const auto choices = static_cast<std::uint64_t>(step.count() / 2) + 1;
    return step - Millis{static_cast<Millis::rep>(mixed % choices)};
}

} // namespace redlock::detail
