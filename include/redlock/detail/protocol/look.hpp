#pragma once

#include <redlock/detail/protocol/retry.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// The channel on which a server reports changes to tracked keys.
inline constexpr std::string_view invalidation_channel = "__redis__:invalidate";

/// What the servers' client tracking is doing for one key. A server that tracks a key reports its
/// next change, once, and then has to be asked again.
struct Tracking {
    bool lapsed = false;  ///< A change has been reported, or may have gone unreported.
    bool pending = false; ///< A request to track the key is unanswered.
    bool active = false;  ///< The next change will be reported.
    std::size_t keys = 1; ///< How many keys the Client is keeping an eye on.
};

/// Decides when to look at a key, so that no change goes unnoticed for long and no server is
/// flooded. Each look ends with a step that finishes, and the next `resume` goes on from there.
///
///     idle --> arming --> looking --> idle
///
/// A step that subscribes asks for the key to be tracked. That is answered before the look is sent,
/// so every change is either seen by the look or reported after it.
class LookMachine {
public:
    enum class State { idle, arming, looking };

    /// However often the key changes, there is one look in this time, apart from a short burst.
    static constexpr Millis pace{80};
    static constexpr int burst = 4;
    static constexpr Millis untracked_every{1'000};
    /// Tracking says nothing when a name or a slot comes to lead to another server.
    static constexpr Millis tracked_every{5'000};
    /// One slow server of a quorum delays a look by no more than this.
    static constexpr Millis arming_patience{100};

    /// `request` must write nothing, or each look would cause the next.
    LookMachine(const LockConfig& config, Request request) noexcept
        : config_{config}, request_{std::move(request)} {}

    Step resume(Time now, const Tracking& tracking) {
        if (state_ == State::idle) {
            if (const Time due = next_look(tracking); now < due) {
                return Step::wait(due);
            }
            state_ = State::arming;
            began_ = now;
            paced_until_ = std::max(paced_until_, now) + pace;
            return {Step::Kind::subscribe};
        }
        if (state_ == State::arming) {
            if (tracking.pending && now < began_ + arming_patience) {
                return Step::wait(began_ + arming_patience);
            }
            look_.emplace(config_, request_, config_.io_deadline(now), Retries::none);
            state_ = State::looking;
            ahead_of_tracking_ = tracking.pending;
        }
        const Step step = look_->resume(now);
        if (step.finished()) {
            state_ = State::idle;
            trusts_tracking_ = !result().fault;
            failures_ = result().fault ? std::min(failures_ + 1, 100) : 0;
            deadline_ =
                result().fault.transient() ? now + doubled(pace, failures_, Millis{500}) : never;
        }
        return step;
    }

    /// Brings the next look forward, for a change that tracking will not report in time.
    void look_by(Time when) noexcept { deadline_ = std::min(deadline_, when); }

    /// Makes the next look come as soon as it would without tracking.
    void expect_unreported_change() noexcept { trusts_tracking_ = false; }

    [[nodiscard]] State state() const noexcept { return state_; }

    /// When the latest look was decided on. It saw the key as it was then or later.
    [[nodiscard]] Time began() const noexcept { return began_; }
    /// The result of the look that has just finished.
    [[nodiscard]] Result& result() noexcept { return look_->result(); }
    /// How many looks in a row have failed.
    [[nodiscard]] int failures() const noexcept { return failures_; }

private:
    [[nodiscard]] Time next_look(const Tracking& tracking) const noexcept {
        const bool stale = tracking.lapsed || (ahead_of_tracking_ && !tracking.pending);
        // However many keys a Client has, these routine looks come to a thousand a second at most.
        const Span every =
            std::max(tracking.active && trusts_tracking_ ? tracked_every : untracked_every,
                     Millis{static_cast<Millis::rep>(tracking.keys)});
        return std::max(stale ? Time{} : std::min(deadline_, began_ + every),
                        paced_until_ - (burst - 1) * pace);
    }

    const LockConfig& config_;
    const Request request_;
    std::optional<RequestMachine> look_;
    State state_ = State::idle;
    Time began_{};       ///< When the latest look was decided on.
    Time deadline_{};    ///< The next look is due by then, even if no change is reported.
    Time paced_until_{}; ///< When the looks so far would have ended, at one in each `pace`.
    int failures_ = 0;
    bool trusts_tracking_ = true;
    bool ahead_of_tracking_ = false; ///< The latest look did not wait for tracking to start.
};

} // namespace redlock::detail
