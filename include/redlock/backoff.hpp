#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/jitter.hpp>
#include <redlock/forever.hpp>

#include <chrono>
#include <concepts>
#include <limits>

namespace redlock {

/// Paces and bounds the wait for a busy lock. Attempts count from 1. After each failed one the lock
/// asks `gives_up(attempt, waited)` and, if not, sleeps for `delay(attempt)`, which may be any
/// `std::chrono` duration. Every call works on its own copy of the policy.
///
/// A deadline of the caller's (`try_lock_for`, ...) replaces `gives_up`. A queued waiter keeps the
/// same count and the same bound, but is woken when its turn comes and sends far fewer requests.
template <class P>
concept RetryPolicy = std::copy_constructible<P> &&
    requires(P policy, int attempt, std::chrono::milliseconds waited) {
    detail::to_duration(policy.delay(attempt));
    { policy.gives_up(attempt, waited) } -> std::convertible_to<bool>;
};

/// Doubles its pause from `initial` up to `max_delay`. Each pause is drawn from the upper half of
/// that step, so that waiters drift apart. Negative durations count as zero.
struct ExponentialBackoff {
    std::chrono::milliseconds initial{1};
    std::chrono::milliseconds max_delay{100};
    std::chrono::milliseconds max_wait{60'000};
    int max_attempts = std::numeric_limits<int>::max();

    [[nodiscard]] std::chrono::milliseconds delay(int attempt) const noexcept {
        return detail::jittered(detail::doubled(initial, attempt, max_delay), detail::Clock::now());
    }

    [[nodiscard]] bool gives_up(int attempt, std::chrono::milliseconds waited) const noexcept {
        return attempt >= max_attempts || waited >= max_wait;
    }
};

/// Pauses for the same `interval` after every attempt.
struct FixedBackoff {
    std::chrono::milliseconds interval{10};
    std::chrono::milliseconds max_wait{60'000};
    int max_attempts = std::numeric_limits<int>::max();

    [[nodiscard]] std::chrono::milliseconds delay(int /*attempt*/) const noexcept {
        return interval;
    }

    [[nodiscard]] bool gives_up(int attempt, std::chrono::milliseconds waited) const noexcept {
        return attempt >= max_attempts || waited >= max_wait;
    }
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
