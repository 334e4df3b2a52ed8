#pragma once

#include <redlock/detail/protocol/retry.hpp>

#include <algorithm>
#include <cstddef>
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

/// Sends one request about a key whenever the key may have changed, so that no change goes
/// unnoticed for long and no server is flooded.
class Prober {
public:
    /// However often the key changes, there is one probe in this time, apart from a short burst.
    static constexpr Millis pace{80};
    static constexpr int burst = 4;
    static constexpr Millis untracked_every{1'000};
    /// Tracking says nothing when a name or a slot comes to lead to another server.
    static constexpr Millis tracked_every{5'000};
    /// One slow server of a quorum delays a probe by no more than this.
    static constexpr Millis arming_patience{100};

    /// `request` must write nothing, or each probe would cause the next.
    Prober(const LockConfig& config, Request request) noexcept
        : config_{config}, request_{std::move(request)} {}

    /// Probes for as long as `wanted()`, and gives each result to `on_result`. Whoever makes
    /// `wanted` false also wakes the operation. `key` is a `Tracker::Key`.
    template <class Key, class Wanted, class OnResult>
    REDLOCK_COROUTINE Task<> run(Operation& operation, Key& key, Wanted& wanted,
                                 OnResult& on_result) {
        for (Time due = operation.now();;) {
            co_await operation.sleep_until(due);
            if (!wanted()) {
                break;
            }
            try {
                due = next_probe(key.status());
                if (operation.now() < due) {
                    continue;
                }
                began_ = operation.now();
                paced_until_ = std::max(paced_until_, began_) + pace;

                // The server tracks the key before the probe is sent, so every change is either
                // seen by the probe or reported after it.
                key.arm(began_);
                while (key.status().pending && operation.now() < began_ + arming_patience) {
                    co_await operation.sleep_until(began_ + arming_patience);
                }
                ahead_of_tracking_ = key.status().pending;
                Exchange exchange{request_};
                co_await send(operation, config_, exchange, Retries::none);
                note(exchange.result.fault, operation.now());
                on_result(exchange.result);
                due = operation.now();
            } catch (const std::bad_alloc&) {
                // Nobody could be told of a failure, so the prober outlasts this one.
                due = deadline_ = operation.now() + pace;
            }
        }
    }

    /// Brings the next probe forward, for a change that tracking will not report in time.
    void probe_by(Time when) noexcept { deadline_ = std::min(deadline_, when); }

    /// Makes the next probe come as soon as it would without tracking.
    void expect_unreported_change() noexcept { trusts_tracking_ = false; }

    /// When the latest probe was decided on. It saw the key as it was then or later.
    [[nodiscard]] Time began() const noexcept { return began_; }

    /// How many probes in a row have failed.
    [[nodiscard]] int failures() const noexcept { return failures_; }

private:
    [[nodiscard]] Time next_probe(const Tracking& tracking) const noexcept {
        const bool stale = tracking.lapsed || (ahead_of_tracking_ && !tracking.pending);
        // However many keys a Client has, these routine probes come to a thousand a second at most.
        const Duration every =
            std::max(tracking.active && trusts_tracking_ ? tracked_every : untracked_every,
                     Millis{static_cast<Millis::rep>(tracking.keys)});
        return std::max(stale ? Time{} : std::min(deadline_, began_ + every),
                        paced_until_ - (burst - 1) * pace);
    }

    void note(const Fault& fault, Time now) noexcept {
        trusts_tracking_ = !fault;
        failures_ = fault ? std::min(failures_ + 1, 100) : 0;
        deadline_ = fault.transient() ? now + doubled(pace, failures_, Millis{500}) : never;
    }

    const LockConfig& config_;
    const Request request_;
    Time began_{};
    Time deadline_{};    ///< The next probe is due by then, even if no change is reported.
    Time paced_until_{}; ///< When the probes so far would have ended, at one in each `pace`.
    int failures_ = 0;
    bool trusts_tracking_ = true;
    bool ahead_of_tracking_ = false; ///< The latest probe did not wait for tracking to start.
};

} // namespace redlock::detail
