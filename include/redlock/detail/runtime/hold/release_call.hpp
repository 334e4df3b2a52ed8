#pragma once

#include <redlock/detail/runtime/driver/blocking_driver.hpp>
#include <redlock/detail/runtime/hold/hold.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// Ends a hold, which is not trusted from the moment that this is made. Only the first call for a
/// hold asks the server; the others repeat its answer. Call one of the `run` methods, and then
/// `finish`.
class ReleaseCall {
public:
    ReleaseCall(std::shared_ptr<Hold> hold, Time deadline) noexcept
        : hold_{std::move(hold)}, deadline_{deadline} {}

    ReleaseCall(const ReleaseCall&) = delete;
    ReleaseCall& operator=(const ReleaseCall&) = delete;
    ~ReleaseCall() { settle(); }

    /// Whether it is the first for its hold.
    [[nodiscard]] bool first() const noexcept { return valid_until_.has_value(); }

    /// The release is sent after a loss too, since the key may outlast our trust in it.
    REDLOCK_COROUTINE Task<> run(Operation& operation) {
        Lease& lease = *hold_->lease;
        if (!first() && !hold_->inherited()) {
            const FifoSemaphore::Permit answered{hold_->answered, 1, operation};
            while (!answered.granted()) {
                co_await operation.sleep_until(never);
            }
        } else if (needs_request(operation.now())) {
            std::optional<FifoSemaphore::Permit> turn;
            while (operation.now() < deadline_ && !lease.writes_have_ended(turn, operation)) {
                co_await operation.sleep_until(deadline_);
            }
            Exchange exchange{hold_->release_request(), deadline_};
            // If this has to be run again, finding no key will prove nothing.
            const Time valid_until = std::exchange(*valid_until_, Time{});
            co_await send(operation, *lease.config, exchange);
            note(release_outcome(exchange.result, operation.now(), valid_until),
                 exchange.result.fault, operation.now());
        }
        settle();
    }

    /// With no memory for the first try, it makes one more. Unless the caller `needs_answer`, a
    /// hold that allows it is only left to the I/O thread.
    void run_blocking(BlockingOperation& operation, bool needs_answer) noexcept {
        in_background_ = !needs_answer && hold_->releases_in_background();
        if (in_background_ && first()) {
            const bool passed_on = hold_->pass_on(*valid_until_, true);
            outcome_ = passed_on ? ReleaseOutcome::released : ReleaseOutcome::unconfirmed;
            if (!passed_on) {
                hold_->release_in_background(valid_until_);
            }
        }
        for (int tries = 0; tries < 2 && !in_background_ && !outcome_; ++tries) {
            try {
                operation.run(run(operation));
                break;
            } catch (const std::exception&) {
            }
        }
        settle();
    }

    /// Tells the user's code how it went.
    Release finish() noexcept {
        settle();
        HoldEvents& events = *hold_->events;
        if (in_background_) {
            events.announce_loss();
            events.close_own(deadline_);
            return Release::unknown;
        }
        if (!first()) {
            return hold_->inherited() ? Release::lost : hold_->repeat_answer(deadline_);
        }
        events.announce_loss();
        if (fault_) {
            events.emit(Event::Kind::error, fault_.code(), fault_.text);
        } else if (answer_ == Release::released) {
            events.emit(Event::Kind::released);
        } else if (answer_ == Release::unknown) {
            events.emit(Event::Kind::error, Errc::unreachable,
                        !outcome_ ? "the release was cut short by a shutdown or a lack of memory"
                        : outcome_ == ReleaseOutcome::unconfirmed
                            ? unconfirmed_release_text
                            : "the server has just left another release unanswered, so this one is "
                              "sent in the background");
        }
        events.close(deadline_);
        return *answer_;
    }

    /// Records the answer for the hold's other releases. If the call has been cut short, a Client
    /// goes on in the background.
    void settle() noexcept {
        if (first() && !answer_) {
            if (!outcome_) {
                hold_->release_in_background(std::nullopt);
            }
            const bool released =
                outcome_ == ReleaseOutcome::released || outcome_ == ReleaseOutcome::handed_over;
            answer_ = hold_->lease->validity.lost() ? Release::lost
                      : released                    ? Release::released
                                                    : Release::unknown;
            hold_->set_answer(*answer_);
        }
        under_way_.end();
    }

private:
    bool needs_request(Time now) noexcept {
        const auto& siblings = hold_->siblings_silent_until;
        if (first() && hold_->pass_on(*valid_until_, false)) {
            outcome_ = ReleaseOutcome::released;
        } else if (first() && siblings && now < siblings->load()) {
            outcome_ = ReleaseOutcome::failed;
            leave_to_background(now);
        }
        return first() && !outcome_;
    }

    void note(ReleaseOutcome outcome, Fault& fault, Time now) {
        outcome_ = outcome;
        fault_ = std::move(fault);
        if (outcome == ReleaseOutcome::handed_over) {
            hold_->lock->handed_over.store(now, std::memory_order_relaxed);
        } else if (outcome == ReleaseOutcome::taken) {
            hold_->lose_in_hindsight();
        }
        if (ClientServices* const client = hold_->client()) {
            fault_.worth_repeating() ? leave_to_background(now)
                                     : client->note_release(*hold_->lease->config);
        }
    }

    void leave_to_background(Time now) noexcept {
        if (hold_->siblings_silent_until) {
            hold_->siblings_silent_until->store(now + Millis{100});
        }
        hold_->release_in_background(std::nullopt);
    }

    const std::shared_ptr<Hold> hold_;
    const Time deadline_;
    Counted under_way_ = count_call(hold_->client());
    /// When the hold's validity would have ended; zero if it had, or once a request has been sent.
    /// It is empty unless this is the hold's first release.
    std::optional<Time> valid_until_ = hold_->give_up();
    std::optional<ReleaseOutcome> outcome_;
    std::optional<Release> answer_;
    Fault fault_;
    bool in_background_ = false;
};

/// `Guard::release`; or, unless the caller `needs_answer`, the end of a guard.
inline Release release_blocking(const std::shared_ptr<Hold>& hold, bool needs_answer) noexcept {
    BlockingOperation operation{*hold->lock->backend};
    ReleaseCall call{hold, hold->lease->config->io_deadline(operation.now())};
    call.run_blocking(operation, needs_answer);
    return call.finish();
}

} // namespace redlock::detail
