#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/acquire.hpp>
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

/// Connects the acquire machine (protocol/acquire.hpp) to this process: the stop token, the
/// subscription and the hold that a grant becomes.
class AcquireCall final : public Operation {
public:
    /// What only some callers need. Whatever it points to must outlive the call.
    struct Extras {
        const FifoSemaphore::Permit* permit = nullptr; ///< Nothing is sent until it is granted.
        const std::string_view* adopted = nullptr;     ///< The token whose hold to take over.
    };

    /// The `budget` must have begun by the first step.
    AcquireCall(std::shared_ptr<Lock> lock, RetryBudget& budget, std::stop_token stop, Waker& waker,
                Extras extras) noexcept
        : lock_{std::move(lock)}, budget_{budget}, stop_{std::move(stop)}, waker_{waker},
          permit_{extras.permit}, machine_{*lock_->config, budget, make_token, extras.adopted},
          on_stop_{std::in_place, stop_, Wake{waker}} {}

    void unregister() noexcept override {
        on_stop_.reset();
        subscription_.reset();
    }

    /// Null unless the lock was granted.
    [[nodiscard]] const std::shared_ptr<Hold>& hold() const noexcept { return hold_; }

    /// Sends the event, whose callback may destroy the caller's lock. Throws if the call failed.
    void report() const {
        using Outcome = AcquireMachine::Outcome;
        rethrow_if_failed();
        const Outcome outcome = machine_.outcome();
        const Errc code = outcome == Outcome::failed      ? machine_.fault().code()
                          : outcome == Outcome::cancelled ? Errc::cancelled
                                                          : Errc::timeout;
        const std::string cause = hold_ ? "" : failure();
        if (lock_->observer) {
            lock_->observer->emit({.kind = hold_                        ? Event::Kind::acquired
                                           : outcome == Outcome::failed ? Event::Kind::error
                                                                        : Event::Kind::gave_up,
                                   .waited = to_millis(waited()),
                                   .attempts = machine_.attempts(),
                                   .error = hold_ ? std::error_code{} : make_error_code(code)},
                                  lock_->config->key, cause);
        }
        if (!cause.empty()) {
            throw lock_->error(code, cause);
        }
    }

    Guard finish() const {
        Guard guard = GuardAccess::make(hold_);
        report();
        return guard;
    }

private:
    struct Wake {
        Waker& waker;
        void operator()() const noexcept { waker.wake(); }
    };

    Step resume(Time now) override {
        if (machine_.state() == AcquireMachine::State::waiting) {
            lock_->backend->prepare();
        }
        const Step step = machine_.resume(now, conditions(now));
        if (step.kind == Step::Kind::subscribe) {
            subscription_ = lock_->backend->subscribe(lock_->config->key, waker_);
            return resume(now);
        }
        return step.finished() ? conclude() : step;
    }

    Step abort(Time now) override {
        const Step step = machine_.abort(now);
        return step.finished() ? conclude() : step;
    }

    Conditions conditions(Time now) {
        // For a moment after this lock has handed the key to a waiter, the key is certainly taken.
        const Time handed_over = lock_->handed_over.load(std::memory_order_relaxed);
        return {.stopped = stop_.stop_requested(),
                .admitted = permit_ == nullptr || permit_->granted(),
                .notified = subscription_ && subscription_->take_message(),
                .known_busy = now - handed_over < Millis{250},
                .wake_address =
                    subscription_ ? subscription_->wake_address(machine_.found_busy()) : ""};
    }

    Step conclude() {
        if (machine_.outcome() == AcquireMachine::Outcome::granted) {
            hold_ = std::make_shared<Hold>(lock_, machine_.claim().token(), machine_.sent());
        } else if (machine_.needs_clean_up()) {
            lock_->backend->clean_up(lock_->config, machine_.claim().withdrawal());
        }
        return Step::finish();
    }

    [[nodiscard]] Span waited() const noexcept { return Clock::now() - budget_.start(); }

    /// Why the call throws; empty if an empty guard is its answer.
    [[nodiscard]] std::string failure() const {
        using Outcome = AcquireMachine::Outcome;
        const Outcome outcome = machine_.outcome();
        if (outcome == Outcome::failed) {
            return machine_.fault().text;
        }
        std::string cause = "after " + std::to_string(to_millis(waited()).count()) + " ms, ";
        if (outcome == Outcome::too_late) {
            cause +=
                "the grant arrived too late for its ttl of " + lock_->config->ttl_text() + " ms";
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

    const std::shared_ptr<Lock> lock_;
    RetryBudget& budget_;
    const std::stop_token stop_;
    Waker& waker_;
    const FifoSemaphore::Permit* permit_;
    AcquireMachine machine_;
    std::optional<std::stop_callback<Wake>> on_stop_;
    std::unique_ptr<Subscription> subscription_;
    std::shared_ptr<Hold> hold_;
};

} // namespace redlock::detail
