#pragma once

#include <redlock/backoff.hpp>
#include <redlock/detail/os/clock.hpp>

#include <concepts>
#include <limits>
#include <memory>
#include <optional>

namespace redlock::detail {

/// How long one call may wait, and at what pace: a copy of the retry policy, and a deadline.
class RetryBudget {
public:
    /// With a `wait`, the policy only sets the pace. Without one it also says when to give up.
    template <RetryPolicy Retry>
    RetryBudget(const Retry& retry, std::optional<Duration> wait)
        : policy_{std::make_unique<PolicyOf<Retry>>(retry)}, wait_{wait.value_or(Duration::max())},
          throws_on_timeout_{!wait}, counts_attempts_{!wait} {
        if constexpr (std::same_as<Retry, ExponentialBackoff> ||
                      std::same_as<Retry, FixedBackoff>) {
            // A built-in policy's time limit is known, so a queued waiter need not wake to ask.
            built_in_ = true;
            wait_ = wait.value_or(to_duration(retry.max_wait));
            counts_attempts_ = !wait && retry.max_attempts != std::numeric_limits<int>::max();
        }
    }

    void begin(Time now) noexcept {
        start_ = next_attempt_ = now;
        deadline_ = after(now, wait_);
    }

    [[nodiscard]] Time start() const noexcept { return start_; }
    /// The end of waiting. It moves up to the moment at which the call gives up or is stopped.
    [[nodiscard]] Time deadline() const noexcept { return deadline_; }
    [[nodiscard]] int attempts() const noexcept { return attempts_; }

    /// Whether running out is an error (`lock`, `acquire`) or just an answer (`try_*`).
    [[nodiscard]] bool throws_on_timeout() const noexcept { return throws_on_timeout_; }

    /// When the policy's next attempt is due.
    [[nodiscard]] Time next_attempt() const noexcept { return next_attempt_; }

    /// When `spend` must be called again even if there is nothing to send.
    [[nodiscard]] Time next_decision() const noexcept {
        return counts_attempts_ && next_attempt_ < deadline_ ? next_attempt_ : deadline_;
    }

    /// Whether `spend` would run a policy that the user wrote.
    [[nodiscard]] bool runs_user_code(Time woke, Time now) const noexcept {
        return !built_in_ && woke >= next_attempt_ && now < deadline_;
    }

    /// Counts a failed attempt if the policy's pause had run out at `woke`, even if a queued waiter
    /// has sent nothing. False once the budget is used up.
    bool spend(Time woke, Time now) {
        if (woke >= next_attempt_ || woke >= deadline_) {
            attempts_ += attempts_ < std::numeric_limits<int>::max() - 1 ? 1 : 0;
            if (counts_attempts_ && now < deadline_ &&
                policy_->gives_up(attempts_, to_millis(now - start_))) {
                end_at(woke);
            } else if (now < deadline_) {
                next_attempt_ = after(now, policy_->delay(attempts_));
            }
        }
        return now < deadline_;
    }

    void end_at(Time when) noexcept { deadline_ = when < deadline_ ? when : deadline_; }

private:
    struct Policy {
        virtual ~Policy() = default;
        virtual Duration delay(int attempt) = 0;
        virtual bool gives_up(int attempt, Millis waited) = 0;
    };

    template <class Retry> struct PolicyOf final : Policy {
        explicit PolicyOf(const Retry& original) : retry{original} {} // NOLINT(*-by-value)
        Duration delay(int attempt) override { return to_duration(retry.delay(attempt)); }
        bool gives_up(int attempt, Millis waited) override {
            return retry.gives_up(attempt, waited);
        }
        Retry retry;
    };

    std::unique_ptr<Policy> policy_;
    Duration wait_;
    Time start_{};
    Time deadline_{};
    Time next_attempt_{};
    int attempts_ = 0;
    bool throws_on_timeout_;
    bool counts_attempts_; ///< The policy has to be asked whether it gives up.
    bool built_in_ = false;
};

} // namespace redlock::detail
