#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/acquire.hpp>
#include <redlock/detail/runtime/caller.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/hold.hpp>
#include <redlock/detail/runtime/operation.hpp>
#include <redlock/detail/runtime/token.hpp>
#include <redlock/guard.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock::detail {

/// Connects the acquire machine (protocol/acquire.hpp) to its caller: the stop tokens, and the hold
/// or the error that it ends with. That is all on a context, and `ClientAcquireCall` adds to it.
class AcquireCall : public Operation {
public:
    /// The `budget` must have begun by the first step.
    AcquireCall(const Caller& caller, std::shared_ptr<Lock> lock, RetryBudget& budget,
                AcquireExtras extras, const std::stop_token& shutdown = {})
        : lock_{std::move(lock)}, budget_{budget}, permit_{extras.permit},
          machine_(*lock_->config, budget, make_token, extras.adopted),
          asynchronous_{caller.asynchronous}, stop_{std::in_place, caller, shutdown} {}

    [[nodiscard]] bool stopped() const noexcept final { return stop_ && stop_->requested(); }

    void unregister() noexcept override {
        ended_ = registered() ? Clock::now() : ended_;
        stop_.reset();
    }

    /// Null unless the lock was granted.
    [[nodiscard]] const std::shared_ptr<Hold>& hold() const noexcept { return hold_; }

    /// Whether it ended with an error that waiting will not cure.
    [[nodiscard]] bool failed_for_good() const noexcept {
        return has_failed() || (met_fault() && (lock_->config->topology == Topology::context ||
                                                !machine_.fault().transient()));
    }
    [[nodiscard]] bool met_fault() const noexcept { return machine_.outcome() == Outcome::failed; }

    /// Sends the event, whose callback may destroy the caller's lock. Throws if the call failed.
    virtual void report() const {
        rethrow_if_failed();
        const Errc code = met_fault()                                ? machine_.fault().code()
                          : machine_.outcome() == Outcome::cancelled ? Errc::cancelled
                                                                     : Errc::timeout;
        const std::string cause = hold_ ? "" : failure();
        if (hold_) {
            hold_->lingers = lock_->config->min_hold > Millis::zero();
            hold_->events->open();
        }
        if (lock_->observer) {
            lock_->observer->emit({.kind = hold_         ? Event::Kind::acquired
                                           : met_fault() ? Event::Kind::error
                                                         : Event::Kind::gave_up,
                                   .waited = to_millis(waited()),
                                   .attempts = machine_.attempts(),
                                   .error = hold_ ? std::error_code{} : make_error_code(code),
                                   .wait_time = waited()},
                                  lock_->config->key, cause);
        }
        if (hold_) {
            hold_->events->announce_loss();
        } else if (!cause.empty()) {
            throw lock_->error(code, cause);
        }
    }

    Guard finish() const {
        Guard guard = GuardAccess::make(hold_);
        report();
        return guard;
    }

protected:
    using Outcome = AcquireMachine::Outcome;

    Step resume(Time now) override {
        const Step step = machine_.resume(now, conditions(now));
        if (step.kind == Step::Kind::subscribe) {
            return resume(now); // A context has no connection to subscribe on.
        }
        return step.finished() ? conclude() : step;
    }

    Step abort(Time now) override {
        const Step step = machine_.abort(now);
        return step.finished() ? conclude() : step;
    }

    [[nodiscard]] Conditions conditions(Time now) const noexcept {
        using Turn = Conditions::Turn;
        // For a moment after this lock has handed the key to a waiter, the key is certainly taken.
        const Time handed_over = lock_->handed_over.load(std::memory_order_relaxed);
        return {.stopped = stopped(),
                .turn = permit_ != nullptr && !permit_->granted() ? Turn::locked_out : Turn::ours,
                .known_busy = lock_->config->queued && now - handed_over < Millis{250}};
    }

    Step conclude() {
        if (machine_.outcome() == Outcome::granted) {
            hold_ = std::make_shared<Hold>(lock_, machine_.grant(), asynchronous_);
        } else if (machine_.needs_clean_up()) {
            lock_->backend->clean_up(lock_->config, machine_.claim().withdrawal());
        }
        return Step::finish();
    }

    [[nodiscard]] bool registered() const noexcept { return stop_.has_value(); }
    [[nodiscard]] Span waited() const noexcept { return ended_ - budget_.start(); }

    const std::shared_ptr<Lock> lock_;
    RetryBudget& budget_;
    const FifoSemaphore::Permit* const permit_;
    AcquireMachine machine_;
    std::shared_ptr<Hold> hold_;
    const bool asynchronous_;

private:
    /// Why the call throws; empty if an empty guard is its answer.
    [[nodiscard]] std::string failure() const {
        const Outcome outcome = machine_.outcome();
        if (outcome == Outcome::failed) {
            const Fault& fault = machine_.fault();
            return fault.text == overload_text || fault.text == unfinished_release_text
                       ? lock_->local_cause(fault.text)
                       : fault.text;
        }
        std::string cause = "after " + std::to_string(to_millis(waited()).count()) + " ms, ";
        if (outcome == Outcome::too_late) {
            cause +=
                "the grant arrived too late for its ttl of " + lock_->config->ttl_text() + " ms";
        } else if (outcome == Outcome::cancelled &&
                   shutdown_token(lock_->backend->client_state()).stop_requested()) {
            cause += shut_down_text;
        } else if (!budget_.insists()) {
            return {};
        } else if (outcome == Outcome::busy) {
            cause += machine_.explanation().empty() ? "the lock is busy" : "the lock is busy: ";
            cause += machine_.explanation();
        } else {
            cause += outcome == Outcome::cancelled
                         ? "a stop was requested"
                         : "another thread of this process still has the lock";
        }
        return lock_->local_cause(cause);
    }

    std::optional<StopSignals> stop_; ///< Set until the call is unregistered.
    Time ended_{};
};

} // namespace redlock::detail
