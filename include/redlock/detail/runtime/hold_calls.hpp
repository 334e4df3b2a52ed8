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

/// What `extend` and `fence` share: both ask the server whether the hold is still ours.
class HoldCall : public Operation {
protected:
    explicit HoldCall(std::shared_ptr<Hold> hold) noexcept : hold_{std::move(hold)} {}

    /// Whether the hold goes on. If it does and the server could not be asked, it throws.
    bool still_held(const Fault* fault) const {
        rethrow_if_failed();
        if (hold_->until() == Time{}) {
            if (!hold_->inherited()) {
                hold_->events->announce_loss();
            }
            return false;
        }
        if (fault != nullptr && *fault) {
            hold_->events->emit(Event::Kind::error, fault->code(), fault->text);
            throw hold_->lock->error(*fault);
        }
        return true;
    }

    const std::shared_ptr<Hold> hold_;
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
                             Retries::until_deadline);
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
    explicit FenceCall(std::shared_ptr<Hold> hold) : HoldCall{std::move(hold)} {
        if (hold_->lease->config->kind.counted()) {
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
            lease.note_taken();
        }
        return step;
    }

    std::optional<FenceMachine> machine_;
};

/// Ends a hold. Only the first one for a hold asks the server; the others repeat its answer.
class ReleaseCall final : public Operation {
public:
    explicit ReleaseCall(std::shared_ptr<Hold> hold, Time deadline = never) noexcept
        : hold_{std::move(hold)}, was_until_{hold_->give_up()},
          deadline_{std::min(deadline, hold_->lease->config->io_deadline(Clock::now()))} {}

    void unregister() noexcept override {
        if (was_until_) {
            const bool released = state_ == State::released || state_ == State::handed_over;
            answer_ = hold_->lease->validity.lost() ? Release::lost
                      : released                    ? Release::released
                                                    : Release::unknown;
            hold_->set_answer(answer_);
        }
    }

    Release finish() noexcept {
        if (!was_until_) {
            return hold_->inherited() ? Release::lost : hold_->await_answer(deadline_);
        }
        HoldEvents& events = *hold_->events;
        events.announce_loss();
        if (state_ == State::failed) {
            events.emit(Event::Kind::error, machine_->fault().code(), machine_->fault().text);
        } else if (answer_ == Release::released) {
            events.emit(Event::Kind::released);
        } else if (answer_ == Release::unknown) {
            events.emit(Event::Kind::error, Errc::unreachable,
                        state_ == State::unconfirmed
                            ? "the key is gone, but no reply shows that this release removed it"
                            : "out of memory");
        }
        events.close(deadline_);
        return answer_;
    }

private:
    using State = ReleaseMachine::State;

    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!was_until_) {
            return Step::finish();
        }
        if (!machine_) {
            machine_.emplace(*lease.config, lease.token, *was_until_, deadline_);
        }
        const Step step = machine_->resume(now);
        state_ = machine_->state();
        if (state_ == State::handed_over) {
            hold_->lock->handed_over.store(now, std::memory_order_relaxed);
        } else if (state_ == State::taken) {
            lease.taken = true;
            lease.validity.lose_in_hindsight();
        } else if (state_ == State::failed && machine_->fault().transient()) {
            hold_->lock->backend->clean_up(lease.config,
                                           release_request(*lease.config, lease.token));
        }
        return step;
    }

    /// A release is safe to repeat, so it starts again.
    Step abort(Time now) override {
        was_until_ = machine_ ? Time{} : was_until_; // Finding no key would now prove nothing.
        machine_.reset();
        state_ = State::releasing;
        return resume(now);
    }

    const std::shared_ptr<Hold> hold_;
    std::optional<Time> was_until_; ///< Set if this is the hold's first release.
    Time deadline_;
    std::optional<ReleaseMachine> machine_;
    State state_ = State::releasing;
    Release answer_ = Release::unknown;
};

} // namespace redlock::detail
