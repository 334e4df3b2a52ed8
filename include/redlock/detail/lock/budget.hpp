#pragma once

#include <redlock/backoff.hpp>
#include <redlock/detail/base/clock.hpp>

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>
#include <stop_token>
#include <utility>

namespace redlock::detail {

/// How long one call may wait and at what pace: a retry policy, a deadline and a stop token.
class Budget {
public:
    Budget(const Budget&) = delete;
    Budget& operator=(const Budget&) = delete;

    [[nodiscard]] Time start() const noexcept { return start_; }
    /// The end of waiting. It moves up to the moment at which the call gives up or is stopped.
    [[nodiscard]] Time deadline() const noexcept { return deadline_; }
    [[nodiscard]] const std::stop_token& stop() const noexcept { return stop_; }
    [[nodiscard]] int attempts() const noexcept { return attempts_; }

    /// Whether running out is an error (`lock`, `acquire`) or just an answer (`try_*`).
    [[nodiscard]] bool insists() const noexcept { return insists_; }

    /// When the policy's next attempt is due.
    [[nodiscard]] Time next_attempt() const noexcept { return next_attempt_; }

    /// When `spend` must be called again even if there is nothing to send.
    [[nodiscard]] Time next_decision() const noexcept {
        return asks_policy_ ? std::min(next_attempt_, deadline_) : deadline_;
    }

    /// Counts a failed attempt if one was due at `woke`. False once the budget is used up.
    bool spend(Time woke) {
        const Time now = Clock::now();
        if (woke >= next_attempt_ || woke >= deadline_) {
            attempts_ += attempts_ < std::numeric_limits<int>::max() - 1 ? 1 : 0;
            if (asks_policy_ && now < deadline_ && gives_up(attempts_, to_millis(now - start_))) {
                end_at(woke);
            } else if (now < deadline_) {
                next_attempt_ = after(now, delay(attempts_));
            }
        }
        return now < deadline_;
    }

    void end_at(Time when) noexcept { deadline_ = std::min(deadline_, when); }

protected:
    Budget(Span wait, bool insists, bool asks_policy, std::stop_token stop) noexcept
        : deadline_{after(start_, wait)}, stop_{std::move(stop)}, insists_{insists},
          asks_policy_{asks_policy} {}
    ~Budget() = default;

    virtual Span delay(int attempt) = 0;
    virtual bool gives_up(int attempt, Millis waited) = 0;

private:
    Time start_ = Clock::now();
    Time deadline_;
    Time next_attempt_ = start_;
    std::stop_token stop_;
    int attempts_ = 0;
    bool insists_;
    bool asks_policy_;
};

template <RetryPolicy Retry> class PolicyBudget final : public Budget {
public:
    /// Bounded by the policy.
    PolicyBudget(const Retry& retry, std::stop_token stop)
        : Budget{max_wait(retry), true, must_ask(retry), std::move(stop)}, retry_{retry} {}

    /// Bounded by `wait`; the policy only paces.
    PolicyBudget(const Retry& retry, Span wait, std::stop_token stop)
        : Budget{wait, false, false, std::move(stop)}, retry_{retry} {}

private:
    // A built-in policy's time limit is known, so a queued waiter need not wake up to ask for it.
    static constexpr bool built_in =
        std::same_as<Retry, ExponentialBackoff> || std::same_as<Retry, FixedBackoff>;

    static Span max_wait([[maybe_unused]] const Retry& retry) noexcept {
        if constexpr (built_in) {
            return to_span(retry.max_wait);
        }
        return Span::max();
    }

    static bool must_ask([[maybe_unused]] const Retry& retry) noexcept {
        if constexpr (built_in) {
            return retry.max_attempts != std::numeric_limits<int>::max();
        }
        return true;
    }

    Span delay(int attempt) override { return to_span(retry_.delay(attempt)); }
    bool gives_up(int attempt, Millis waited) override { return retry_.gives_up(attempt, waited); }

    Retry retry_;
};

} // namespace redlock::detail
