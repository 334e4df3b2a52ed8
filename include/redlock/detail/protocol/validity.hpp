#pragma once

#include <redlock/detail/os/clock.hpp>

#include <algorithm>
#include <atomic>

namespace redlock::detail {

/// Until when a hold is trusted, if its request left at `sent`. One hundredth of the ttl allows for
/// clocks that run at different rates; a twentieth, up to 50 ms, for announcing the loss in time.
constexpr Time valid_until(Time sent, Duration ttl) noexcept {
    return sent + ttl - ttl / 100 - std::min<Duration>(ttl / 20, Millis{50});
}

/// Until when a hold is trusted. Whoever first sees that time pass records it, so no thread can see
/// a late renewal revive a hold that another has seen end.
class Validity {
public:
    explicit Validity(Time until) noexcept : until_{until} {}

    /// The end of validity, which is in the future; or zero, for good.
    [[nodiscard]] Time until() noexcept {
        Time seen = until_.load();
        while (seen > lapsed && Clock::now() >= seen) {
            if (until_.compare_exchange_weak(seen, lapsed)) {
                return {};
            }
        }
        return seen > lapsed ? seen : Time{};
    }

    [[nodiscard]] bool valid() noexcept { return until() != Time{}; }
    [[nodiscard]] bool lost() noexcept { return !valid() && until_.load() == lapsed; }

    /// Moves the end to `later`, unless it is later already. False if the hold has ended.
    bool prolong(Time later) noexcept {
        for (Time seen = until(); seen != Time{}; seen = until()) {
            if (seen >= later || until_.compare_exchange_weak(seen, later)) {
                return true;
            }
        }
        return false;
    }

    /// Moves the end either way, unless the hold has ended. Only a `testing::Fake` may do that.
    void move_to(Time end) noexcept {
        for (Time seen = until(); seen != Time{} && !until_.compare_exchange_weak(
                                                        seen, std::max(end, Time{Duration{3}}));) {
            seen = until();
        }
    }

    /// Ends it as a loss, unless it has ended.
    void lose() noexcept { end(lapsed); }

    /// Ends it on purpose. Returns what `until()` was.
    Time close() noexcept { return end(closed); }

    /// A release has found that the hold was gone before it was closed.
    void lose_in_hindsight() noexcept { until_.store(lapsed); }

private:
    static constexpr Time closed{Duration{1}};
    static constexpr Time lapsed{Duration{2}};

    Time end(Time state) noexcept {
        Time seen = until();
        while (seen != Time{} && !until_.compare_exchange_weak(seen, state)) {
            seen = until();
        }
        return seen;
    }

    std::atomic<Time> until_;
};

} // namespace redlock::detail
