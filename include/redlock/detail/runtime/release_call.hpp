#pragma once

#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/runtime/hold_calls.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// Ends a hold. Only the first one for a hold asks the server; the others repeat its answer.
class ReleaseCall final : public HoldCall {
public:
    ReleaseCall(std::shared_ptr<Hold> hold, Waker& waker, Time deadline = never) noexcept
        : HoldCall{std::move(hold)}, waker_{waker}, was_until_{hold_->give_up()},
          deadline_{std::min(deadline, hold_->lease->config->io_deadline(Clock::now()))} {}

    /// For a caller that does not ask how it went: where the hold allows it, the call only leaves
    /// the release to the I/O thread. Call it before the first step.
    void need_no_answer() noexcept { in_background_ = hold_->releases_in_background(); }

    /// For a caller that goes on before the answer has come, and may try the key again.
    void count_as_pending() {
        if (was_until_) {
            pending_.emplace(client_->releases, hold_->lease->config->key, Clock::now());
        }
    }

    ~ReleaseCall() override { ReleaseCall::unregister(); }

    void unregister() noexcept override {
        if (was_until_ && !answer_) {
            if (state_ == State::releasing && !in_background_) {
                hold_->release_in_background(std::nullopt); // The call was cut short.
            }
            const bool released = state_ == State::released || state_ == State::handed_over;
            answer_ = hold_->lease->validity.lost() ? Release::lost
                      : released                    ? Release::released
                                                    : Release::unknown;
            hold_->set_answer(*answer_);
        }
        turn_.reset();
        pending_.reset();
        HoldCall::unregister();
    }

    Release finish() noexcept {
        if (in_background_) {
            hold_->events->announce_loss();
            hold_->events->close_own(deadline_);
            return Release::unknown;
        }
        if (!was_until_) {
            return hold_->inherited() ? Release::lost : hold_->await_answer(deadline_);
        }
        HoldEvents& events = *hold_->events;
        events.announce_loss();
        if (state_ == State::failed && machine_) {
            events.emit(Event::Kind::error, machine_->fault().code(), machine_->fault().text);
        } else if (answer_ == Release::released) {
            events.emit(Event::Kind::released);
        } else if (answer_ == Release::unknown) {
            events.emit(Event::Kind::error, Errc::unreachable,
                        state_ == State::unconfirmed ? unconfirmed_release_text
                        : state_ == State::failed
                            ? "the server has just left another release unanswered, so this one is "
                              "sent in the background"
                            : "the release was cut short by a shutdown or a lack of memory");
        }
        events.close(deadline_);
        return *answer_;
    }

private:
    using State = ReleaseMachine::State;

    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!was_until_) {
            return Step::finish();
        }
        if (!machine_ && !turn_ && hold_->pass_on(*was_until_)) {
            state_ = State::released;
            if (in_background_) {
                hold_->lock->backend->report_passed_on(lease);
            }
            return Step::finish();
        }
        if (in_background_) {
            hold_->release_in_background(was_until_);
            return Step::finish();
        }
        const auto& siblings = hold_->siblings_silent_until;
        if (!machine_ && siblings && now < siblings->load()) {
            state_ = State::failed;
            return leave_to_background(true, now);
        }
        if (!machine_ && now < deadline_ && !lease.writes_have_ended(turn_, waker_)) {
            return Step::wait(deadline_);
        }
        if (!machine_) {
            machine_.emplace(*lease.config, hold_->release_request(), *was_until_, deadline_);
        }
        const Step step = machine_->resume(now);
        state_ = machine_->state();
        if (state_ == State::failed && machine_->fault().may_pass()) {
            return leave_to_background(client_ != nullptr, now);
        }
        if (state_ == State::handed_over) {
            hold_->lock->handed_over.store(now, std::memory_order_relaxed);
        } else if (state_ == State::taken) {
            lease.lose_in_hindsight();
        }
        if (step.finished()) {
            hold_->lock->backend->note_release(*lease.config, state_ == State::taken);
        }
        return step;
    }

    Step leave_to_background(bool tell_siblings, Time now) {
        if (tell_siblings && hold_->siblings_silent_until) {
            hold_->siblings_silent_until->store(now + Millis{100});
        }
        hold_->release_in_background(std::nullopt);
        return Step::finish();
    }

    /// A release is safe to repeat, so it starts again.
    Step abort(Time now) override {
        if (state_ == State::released) {
            return Step::finish();
        }
        was_until_ = machine_ ? Time{} : was_until_; // Finding no key would now prove nothing.
        machine_.reset();
        state_ = State::releasing;
        return resume(now);
    }

    Waker& waker_;
    std::optional<Time> was_until_; ///< Set if this is the hold's first release.
    Time deadline_;
    std::optional<ReleaseMachine> machine_;
    State state_ = State::releasing;
    std::optional<Release> answer_;
    std::optional<FifoSemaphore::Permit> turn_;
    std::optional<PendingReleases::Entry> pending_;
    bool in_background_ = false;
};

} // namespace redlock::detail
