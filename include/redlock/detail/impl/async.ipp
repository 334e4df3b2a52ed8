#pragma once

#include <redlock/async.hpp>
#include <redlock/detail/runtime/acquire/acquire_all_call.hpp>
#include <redlock/detail/runtime/async/async_task.hpp>
#include <redlock/detail/runtime/hold/hold_calls.hpp>

namespace redlock::detail {

template <class = void>
REDLOCK_COROUTINE Task<Guard>
acquire_later(Operation& operation, const std::shared_ptr<LockState>& lock, RetryBudget& budget,
              const std::stop_token& stop, const std::stop_token& cancel) {
    budget.begin(operation.now());
    AcquireCall call{.lock = lock, .budget = budget, .asynchronous = true};
    try {
        const StopSignals signals{operation, lock->backend->client(), stop, cancel};
        co_await lock->backend->acquire(operation, call);
    } catch (...) {
        call.note_error(operation.now());
    }
    co_await operation.enter_user_code();
    co_return call.finish();
}

template <class = void>
REDLOCK_COROUTINE Task<std::vector<Guard>>
acquire_all_later(Operation& operation, const std::vector<std::shared_ptr<LockState>>& locks,
                  RetryBudget& budget, const std::stop_token& stop, const std::stop_token& cancel) {
    budget.begin(operation.now());
    AcquireAllCall<> call{operation, locks, budget, true};
    co_return co_await call.run(stop, cancel);
}

template <class = void>
REDLOCK_COROUTINE Task<Release> release_later(Operation& operation,
                                              const std::shared_ptr<Hold>& hold) {
    const LockConfig& config = *hold->lease->config;
    ReleaseCall call{hold, config.io_deadline(operation.now())};
    try {
        // The caller goes on before the answer has come, and may try the key again.
        std::optional<PendingReleases::Entry> pending;
        if (call.first()) {
            pending.emplace(hold->client()->releases, config.key, operation.now());
        }
        co_await operation.sleep_until(operation.now()); // The rest is for the I/O thread.
        co_await call.run(operation);
    } catch (const std::exception&) {
        call.settle();
    }
    co_await operation.enter_user_code();
    co_return call.finish();
}

REDLOCK_LAZY Async<Guard> async_acquire_lock(const std::shared_ptr<LockState>& lock,
                                             RetryBudget budget, std::stop_token stop) {
    return make_async<Guard, acquire_later<>>(lock->backend, lock, std::move(budget),
                                              std::move(stop));
}

REDLOCK_LAZY Async<std::vector<Guard>>
async_acquire_keys(const Server& server, std::vector<std::string> keys, const Options& options,
                   RetryBudget budget, std::stop_token stop) {
    return make_async<std::vector<Guard>, acquire_all_later<>>(
        server.backend, locks_for(server.backend, std::move(keys), options), std::move(budget),
        std::move(stop));
}

REDLOCK_LAZY Async<std::uint64_t> async_fence(const std::shared_ptr<Hold>& hold) {
    if (!hold) {
        return make_trivial_async(+[] { return Guard{}.fence(); });
    }
    check_has_fence(*hold);
    return make_async<std::uint64_t, fence>(hold->lock->backend, hold);
}

REDLOCK_LAZY Async<bool> async_extend(const std::shared_ptr<Hold>& hold, Duration span) {
    const Millis ttl = checked_ttl(span);
    if (!hold) {
        return make_trivial_async(+[] { return false; });
    }
    return make_async<bool, extend>(hold->lock->backend, hold, ttl, nullptr);
}

REDLOCK_LAZY Async<bool> async_write(const std::shared_ptr<Hold>& hold, const Commands& commands) {
    if (!hold) {
        return make_trivial_async(+[] { return false; });
    }
    return make_async<bool, write>(hold->lock->backend, hold, checked_write(*hold, commands));
}

REDLOCK_LAZY Async<Release> async_release(const std::shared_ptr<Hold>& hold) {
    if (!hold) {
        return make_trivial_async(+[] { return Release::lost; });
    }
    return make_async<Release, release_later<>>(hold->lock->backend, hold);
}

} // namespace redlock::detail
