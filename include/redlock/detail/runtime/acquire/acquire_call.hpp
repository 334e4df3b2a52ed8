#pragma once

#include <redlock/detail/protocol/acquire.hpp>
#include <redlock/detail/runtime/acquire/stop_signals.hpp>
#include <redlock/detail/runtime/acquire/token.hpp>
#include <redlock/detail/runtime/driver/blocking_driver.hpp>
#include <redlock/detail/runtime/hold/hold.hpp>
#include <redlock/guard.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// One call that takes one lock: what it asks for, and then what it has got.
struct AcquireCall {
    using Outcome = AcquireResult::Outcome;

    const std::shared_ptr<LockState> lock;
    RetryBudget& budget;                           ///< It must have begun.
    const FifoSemaphore::Permit* permit = nullptr; ///< Nothing is sent until it is granted.
    const std::string_view* adopted = nullptr;     ///< The token whose hold to take over.
    bool asynchronous = false;
    bool in_batch = false; ///< It is sent with others, and is not throttled by itself.

    std::shared_ptr<Hold> hold{}; ///< Null unless the lock was granted.
    AcquireResult result{};

    /// Keeps the exception that is being handled for `report`, unless there has been an earlier
    /// one.
    void note_error(Time now) noexcept {
        result.error = result.error ? result.error : std::current_exception();
        result.waited = now - budget.start();
    }

    /// Counts the call and sends its event, whose callback may destroy the caller's lock. Throws if
    /// the call has failed.
    void report() const {
        const bool failed = result.outcome == Outcome::failed;
        if (ClientServices* const client = lock->backend->client()) {
            Counters& counters = client->counters;
            ++(hold ? counters.holds : failed ? counters.failed : counters.gave_up);
            counters.wait_time += result.waited.count();
        }
        if (hold) {
            hold->lingers = lock->config->min_hold > Millis::zero();
            hold->events->open();
            emit(Event::Kind::acquired, {}, {});
            hold->events->announce_loss();
            return;
        }
        if (result.error) {
            std::rethrow_exception(result.error);
        }
        const Errc code = failed                                 ? result.fault.code()
                          : result.outcome == Outcome::cancelled ? Errc::cancelled
                                                                 : Errc::timeout;
        const std::string cause = failure();
        emit(failed ? Event::Kind::error : Event::Kind::gave_up, code, cause);
        if (!cause.empty()) {
            throw lock->error(code, cause);
        }
    }

    Guard finish() const {
        Guard guard = GuardAccess::make(hold);
        report();
        return guard;
    }

private:
    void emit(Event::Kind kind, std::error_code error, std::string_view cause) const noexcept {
        if (lock->observer) {
            lock->observer->emit({.kind = kind,
                                  .waited = to_millis(result.waited),
                                  .attempts = result.attempts,
                                  .error = error,
                                  .wait_time = result.waited},
                                 lock->config->key, cause);
        }
    }

    /// Why the call throws; empty if an empty guard is its answer.
    [[nodiscard]] std::string failure() const {
        const Outcome outcome = result.outcome;
        if (outcome == Outcome::failed) {
            const std::string& text = result.fault.text;
            return text == overload_text || text == unfinished_release_text
                       ? lock->local_cause(text)
                       : text;
        }
        const auto after_waiting = [this](std::string_view cause, std::string_view detail = {}) {
            return lock->local_cause(
                concat({"after ", std::to_string(to_millis(result.waited).count()), " ms, ", cause,
                        detail}));
        };
        if (outcome == Outcome::too_late) {
            return after_waiting("the grant arrived too late for its ttl of ",
                                 lock->config->ttl_text() + " ms");
        }
        if (outcome == Outcome::cancelled && is_shut_down(lock->backend->client())) {
            return after_waiting(shut_down_text);
        }
        if (!budget.throws_on_timeout()) {
            return {};
        }
        if (outcome == Outcome::busy) {
            return after_waiting(result.fault.text.empty() ? "the lock is busy"
                                                           : "the lock is busy: ",
                                 result.fault.text);
        }
        return after_waiting(outcome == Outcome::cancelled
                                 ? "a stop was requested"
                                 : "another thread of this process still has the lock");
    }
};

/// All that an acquire on a context has to do with its process. `ClientWaiter` adds to it.
class BasicWaiter : public Waiter {
public:
    explicit BasicWaiter(AcquireCall& call) noexcept : call_{call}, config_{*call.lock->config} {}

    [[nodiscard]] LocalState observe(Time now) override {
        using Turn = LocalState::Turn;
        const bool locked_out = call_.permit != nullptr && !call_.permit->granted();
        // For a moment after this lock has handed the key to a waiter, the key is certainly taken.
        const Time handed_over = call_.lock->handed_over.load(std::memory_order_relaxed);
        return {.turn = locked_out ? Turn::locked_out : Turn::ours,
                .known_busy = config_.queued && now - handed_over < Millis{250}};
    }

    [[nodiscard]] std::string make_token() final { return detail::make_token(config_); }

    void accept(Grant grant, Time /*now*/) override {
        call_.hold = std::make_shared<Hold>(call_.lock, std::move(grant), call_.asynchronous);
    }

protected:
    AcquireCall& call_;
    const LockConfig& config_;
};

/// Whether a call should start with a plain SET, because nothing says that the key is busy.
inline bool may_be_free(const AcquireCall& call, const LocalState& local) noexcept {
    const LockConfig& config = *call.lock->config;
    return !config.kind.shared() && !config.fenced && call.adopted == nullptr &&
           local.turn <= LocalState::Turn::ours_with_followers && !local.known_busy &&
           !local.behind_release;
}

/// A new token, and `SET key token NX PX ttl`.
inline FirstAttempt first_attempt(const AcquireCall& call, Time now) {
    const LockConfig& config = *call.lock->config;
    std::string token = make_token(config);
    Request set =
        as_attempt(config, set_request(config, token), compare_and_delete_request(config, token));
    return {now,
            std::move(token),
            {std::move(set), config.io_deadline(std::min(now, call.budget.deadline()))}};
}

/// Makes the hold, if the server has said yes to `first` in time.
inline bool hold_if_granted(AcquireCall& call, Waiter& waiter, const FirstAttempt& first,
                            Time now) noexcept {
    const Result& result = first.exchange.result;
    try {
        if (result.yes && now < valid_until(result.sent, call.lock->config->ttl)) {
            waiter.accept({first.token, result.sent, result.sent}, now);
            call.result = {AcquireCall::Outcome::granted, 1, now - call.budget.start()};
        }
    } catch (const std::exception&) {
        // The general acquire tries once more, and otherwise gives the key back.
    }
    return call.hold != nullptr;
}

/// Starts the general acquire, which takes over `first` if that is not null. If it cannot even
/// start, the key that `first` may have set is still cleaned up.
inline Task<> acquire_generally(Operation& operation, AcquireCall& call, Waiter& waiter,
                                FirstAttempt* first) {
    try {
        return Acquisition::run(operation, *call.lock->config, call.budget, waiter, call.result,
                                call.adopted, first);
    } catch (const std::bad_alloc&) {
        if (first != nullptr) {
            waiter.clean_up(compare_and_delete_request(*call.lock->config, first->token),
                            operation.now());
        }
        throw;
    }
}

/// A free lock is the README's recipe: make a token, send SET NX PX, and hold. A call that gets no
/// hold from that, or whose key is known not to be free, goes on in `Acquisition::run`.
inline void acquire_blocking(BlockingOperation& operation, AcquireCall& call, Waiter& waiter,
                             const std::stop_token& stop) {
    const StopSignals signals{operation, call.lock->backend->client(), stop};
    std::optional<FirstAttempt> first;
    try {
        if (!operation.stopped() && may_be_free(call, waiter.observe(operation.now()))) {
            first = first_attempt(call, operation.now());
            operation.send_now({&first->exchange, 1});
            if (hold_if_granted(call, waiter, *first, operation.now())) {
                return;
            }
        }
        operation.run(acquire_generally(operation, call, waiter, first ? &*first : nullptr));
    } catch (...) {
        call.note_error(operation.now());
    }
}

} // namespace redlock::detail
