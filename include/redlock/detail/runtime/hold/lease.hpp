#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/protocol/grant.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/runtime/client_services.hpp>
#include <redlock/detail/runtime/driver/timetable.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// A hold's token and how long it can be trusted. This is all that the I/O thread sees of a hold:
/// it keeps neither the Client nor any of the user's code alive. Safe for any number of threads.
class Lease final : public Job {
public:
    Lease(std::shared_ptr<const LockConfig> settings, Grant grant)
        : config{std::move(settings)}, token{std::move(grant.token)}, sent{grant.sent},
          began{grant.began}, validity{valid_until(sent, config->ttl)} {}

    enum class Loss { expired, taken, shut_down };

    /// Ends it as a loss, unless it has ended.
    void lose(Loss cause) noexcept {
        loss_ = validity.valid() ? cause : loss_.load();
        validity.lose();
    }

    /// A release has found that the hold was gone before it was given up.
    void lose_in_hindsight() noexcept {
        loss_ = Loss::taken;
        validity.lose_in_hindsight();
    }

    [[nodiscard]] const char* cause_of_loss() const noexcept {
        return loss_ == Loss::expired ? "the ttl ran out before it was renewed"
               : loss_ == Loss::taken ? "the key no longer holds this token"
                                      : shut_down_text;
    }

    /// An event of this hold, but for its key and its message.
    [[nodiscard]] Event event(Event::Kind kind, std::error_code error) const noexcept {
        const Duration age = Clock::now() - began.load();
        return {.kind = kind, .held = to_millis(age), .error = error, .hold_time = age};
    }

    /// The hold's age, if a renewal to `ttl` that leaves now is to record it.
    [[nodiscard]] std::optional<Millis> age_to_record(Time now, Millis ttl) noexcept {
        const Duration age = now - began.load();
        if (age < std::min<Duration>(config->ttl / 4, Millis{100}) ||
            now + ttl < age_kept_until.load()) {
            return std::nullopt;
        }
        has_age_record = true;
        return to_millis(age);
    }

    /// Whether a release may be sent, because the hold's writes have all had their answers or their
    /// time. If not, it takes a place behind them in `turn`, and `waker` is woken when they have.
    bool writes_have_ended(std::optional<FifoSemaphore::Permit>& turn, Waker& waker) {
        if (!turn && unsettled > 0) {
            turn.emplace(write_turn, 1, waker);
        }
        return !turn || turn->granted();
    }

    /// Announces the loss.
    void call_back() noexcept override {
        if (const std::shared_ptr<Job> listeners = events.lock()) {
            listeners->call_back();
        }
    }

    const std::shared_ptr<const LockConfig> config;
    const std::string token;
    const Time sent;         ///< Its first ttl counts from then.
    std::atomic<Time> began; ///< Only a `testing::Fake` changes it.
    Validity validity;
    /// The calls of the hold that may yet act on the server under its token: those under way, and
    /// those that got no answer. A call counts itself before it checks the validity, and whoever
    /// ends the hold reads the count afterwards, so one of the two sees the other.
    std::atomic<std::size_t> unsettled{0};

    /// The server may have a record of its age, for its release to remove.
    std::atomic<bool> has_age_record{false};
    std::atomic<Time> age_kept_until{Time{}};
    FifoSemaphore write_turn{1}; ///< Its writes, and then its release, go one after another.

    OnDissent restore_on;      ///< On a quorum, it starts to `restore` the hold on that server.
    bool observed = false;     ///< Somebody listens for its events.
    std::weak_ptr<Job> events; ///< Its `HoldEvents`. The I/O thread never locks this.

    std::atomic<bool> wants_tracking{false}; ///< Its lost token has been asked for.

    // These belong to the renewer, under its mutex.
    std::optional<Timetable::iterator> entry;
    Time renew_at = never;
    Time track_at = never;
    std::weak_ptr<Waker> tracking; ///< The task that looks out for a deletion, once it has begun.

private:
    std::atomic<Loss> loss_{Loss::expired};
};

} // namespace redlock::detail
