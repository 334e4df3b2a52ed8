#pragma once

#include <redlock/detail/protocol/footprint.hpp>
#include <redlock/detail/protocol/waiter.hpp>

#include <algorithm>

namespace redlock::detail {

/// When an acquire sends its next attempt: at a message, in time to keep its place in the queue,
/// when the holder's ttl ends, or at the retry policy's pace.
class Pacing {
public:
    /// Callers that wait behind a poller depend on it, so it polls at least this often.
    static constexpr Millis poll_for_others_every{100};

    /// Word has come that the key may be ours. It counts until the next attempt.
    void note_message() noexcept { notified_ = true; }

    void note_attempt(Time now, const LocalState& local_state) noexcept {
        notified_ = false;
        subscribed_ = !local_state.wake_address.empty();
        attempted_ = now;
    }

    /// `began` is when the call woke to make the attempt that was refused.
    void note_refusal(const Refusal& refusal, Footprint::Role role, Time began, Time now,
                      const LocalState& local_state) noexcept {
        const Millis interval = check_in_every(local_state);
        const bool queued = role == Footprint::Role::queued;
        polls_ = !queued || !subscribed_ || refusal.pace != Refusal::Pace::wait;
        due_ = role == Footprint::Role::poller                    ? never
               : queued && refusal.pace == Refusal::Pace::at_once ? now
               : queued && subscribed_                            ? began + interval
                                                                  : began + interval * 4 / 9;
        if (queued && refusal.holder_ends_in >= Millis::zero()) {
            // Behind a holder that renews a short ttl, looking at each expiry would be polling.
            const Time soonest = began >= expiry_check_ ? began + interval * 2 / 3 : began;
            const Millis ends_in = std::min(refusal.holder_ends_in, interval) + Millis{1};
            expiry_check_ = std::max(now + ends_in, soonest);
            due_ = std::min(due_, expiry_check_);
        }
    }

    /// After a fault, the retry policy does not set the pace.
    void note_fault(Time retry_at) noexcept {
        polls_ = false;
        due_ = retry_at;
    }

    /// The retry policy's next attempt counts only where nobody will wake us.
    void follow_policy(Time next_attempt) noexcept {
        due_ = polls_ ? std::min(due_, next_attempt) : due_;
    }

    void set_due(Time when) noexcept { due_ = when; }

    /// When to send the next attempt, unless something wakes us first.
    [[nodiscard]] Time due() const noexcept { return due_; }
    /// When the latest attempt was sent.
    [[nodiscard]] Time attempted() const noexcept { return attempted_; }
    [[nodiscard]] bool notified() const noexcept { return notified_; }

    /// How long the server should wait for the next check-in before it takes us for dead: a
    /// little over two intervals. A waiter with no subscription checks in twice as often.
    [[nodiscard]] static Millis overdue_after(const LocalState& local_state) noexcept {
        const bool subscribed = !local_state.wake_address.empty();
        return (2 * check_in_every(local_state) + Millis{200}) / (subscribed ? 1 : 2);
    }

    /// A message, or a subscription that has come or gone, calls for a check-in at once.
    [[nodiscard]] Time next_attempt(const LocalState& local_state, bool found_busy) const noexcept {
        using Turn = LocalState::Turn;
        if (local_state.turn == Turn::behind || local_state.turn == Turn::locked_out) {
            return never;
        }
        const bool subscribed = !local_state.wake_address.empty();
        if (notified_ || subscribed != subscribed_) {
            return {};
        }
        const bool polls_for_others =
            local_state.turn == Turn::ours_with_followers && found_busy && polls_;
        return polls_for_others ? std::min(due_, attempted_ + poll_for_others_every) : due_;
    }

private:
    Time due_{};
    Time expiry_check_ = never;
    Time attempted_{};
    bool notified_ = false;
    bool subscribed_ = false; ///< The latest attempt gave the server a wake address.
    bool polls_ = true;       ///< Nobody will wake us, so we try at the policy's pace.
};

} // namespace redlock::detail
