#pragma once

#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/runtime/blocking_driver.hpp>
#include <redlock/detail/runtime/hold.hpp>

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

/// The operations on a hold. Each applies what its machine finds to the lease at once, and tells
/// the user's code about it in `finish`.
namespace redlock::detail {

class HoldCall : public Operation {
public:
    void unregister() noexcept override { under_way_.reset(); }

protected:
    explicit HoldCall(std::shared_ptr<Hold> hold) noexcept
        : hold_{std::move(hold)}, client_{hold_->inherited()
                                              ? nullptr
                                              : hold_->lock->backend->client_state()} {
        if (client_ != nullptr) {
            under_way_.emplace(*client_);
        }
    }

    /// Whether the hold goes on. If it does and the server could not be asked, it throws.
    bool still_held(const Fault* fault) const {
        if (hold_->until() == Time{}) {
            if (!hold_->inherited()) {
                hold_->lock->backend->drop(*hold_->lease);
                hold_->events->announce_loss();
            }
            return false;
        }
        rethrow_if_failed();
        if (fault != nullptr && *fault) {
            hold_->events->emit(Event::Kind::error, fault->code(), fault->text);
            throw hold_->lock->error(*fault);
        }
        return true;
    }

    const std::shared_ptr<Hold> hold_;
    ClientState* const client_; ///< Null on a context, and in a forked child.

private:
    std::optional<HoldCallCount> under_way_;
};

class ExtendCall final : public HoldCall {
public:
    ExtendCall(std::shared_ptr<Hold> hold, Millis ttl, Time deadline = never) noexcept
        : HoldCall{std::move(hold)}, ttl_{ttl}, deadline_{deadline} {}

    /// `finish` without its event, for a caller that has something to record first.
    bool succeeded() { return still_held(machine_ ? &machine_->fault() : nullptr); }

    bool finish() {
        const bool held = succeeded();
        if (held) {
            hold_->events->emit(Event::Kind::renewed);
        }
        return held;
    }

private:
    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!machine_ && hold_->until() == Time{}) {
            return Step::finish();
        }
        if (!machine_) {
            machine_.emplace(*lease.config, lease.token, ttl_,
                             std::min(deadline_, lease.config->io_deadline(now)),
                             Retries::until_deadline, hold_->lock->backend->restorer(hold_->lease));
        }
        const Step step = machine_->resume(now);
        lease.note_renewal(*machine_);
        return step;
    }

    Millis ttl_;
    Time deadline_;
    std::optional<RenewMachine> machine_;
};

class FenceCall final : public HoldCall {
public:
    explicit FenceCall(std::shared_ptr<Hold> hold) noexcept : HoldCall{std::move(hold)} {}

    static void check_kind(const Hold& hold) {
        if (hold.lease->config->kind.counted()) {
            throw std::logic_error{"redlock: a Semaphore's permit has no fence"};
        }
    }

    std::uint64_t finish() {
        std::uint64_t known = hold_->inherited() ? 0 : hold_->fence.load();
        if (known != 0) {
            return known;
        }
        if (!still_held(machine_ ? &machine_->fault() : nullptr)) {
            const Lock& lock = *hold_->lock;
            throw lock.error(Errc::lost,
                             lock.local_cause("the hold has ended, so it has no fence"));
        }
        return hold_->fence.compare_exchange_strong(known, machine_->fence()) ? machine_->fence()
                                                                              : known;
    }

private:
    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!machine_ && (hold_->fence != 0 || hold_->until() == Time{})) {
            return Step::finish();
        }
        if (!machine_) {
            machine_.emplace(*lease.config, lease.token, lease.config->io_deadline(now));
        }
        const Step step = machine_->resume(now);
        if (machine_->state() == FenceMachine::State::taken) {
            lease.lose(Lease::Loss::taken);
        }
        return step;
    }

    std::optional<FenceMachine> machine_;
};

/// Ends a hold. Only the first one for a hold asks the server; the others repeat its answer.
class ReleaseCall final : public HoldCall {
public:
    explicit ReleaseCall(std::shared_ptr<Hold> hold, Time deadline = never) noexcept
        : HoldCall{std::move(hold)}, was_until_{hold_->give_up()},
          deadline_{std::min(deadline, hold_->lease->config->io_deadline(Clock::now()))} {}

    ~ReleaseCall() override { ReleaseCall::unregister(); }

    void unregister() noexcept override {
        if (was_until_ && !answer_) {
            if (state_ == State::releasing) {
                hold_->release_in_background(nullptr, {}); // The call was cut short.
            }
            const bool released = state_ == State::released || state_ == State::handed_over;
            answer_ = hold_->lease->validity.lost() ? Release::lost
                      : released                    ? Release::released
                                                    : Release::unknown;
            hold_->set_answer(*answer_);
        }
        HoldCall::unregister();
    }

    Release finish() noexcept {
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
        if (!machine_ && hold_->pass_on(*was_until_)) {
            state_ = State::released;
            return Step::finish();
        }
        const auto& siblings = hold_->siblings_silent_until;
        if (!machine_ && siblings && now < siblings->load()) {
            state_ = State::failed;
            return leave_to_background(true, now);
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
        hold_->release_in_background(nullptr, {});
        return Step::finish();
    }

    /// A release is safe to repeat, so it starts again.
    Step abort(Time now) override {
        was_until_ = machine_ ? Time{} : was_until_; // Finding no key would now prove nothing.
        machine_.reset();
        state_ = State::releasing;
        return resume(now);
    }

    std::optional<Time> was_until_; ///< Set if this is the hold's first release.
    Time deadline_;
    std::optional<ReleaseMachine> machine_;
    State state_ = State::releasing;
    std::optional<Release> answer_;
};

} // namespace redlock::detail
