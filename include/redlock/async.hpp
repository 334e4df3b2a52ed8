#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/backoff.hpp>
#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/runtime/async/awaiter.hpp>
#include <redlock/detail/runtime/server.hpp>
#include <redlock/guard.hpp>
#include <redlock/options.hpp>

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace redlock {

/// A call that has not begun, as the `async_` methods of locks and guards return it. Nothing is
/// sent, and no deadline runs, until it is started or awaited; either uses it up. It keeps alive
/// what it needs, so the lock object and the Client may go.
///
/// The call continues on one of the Client's callback threads, under the rules for callbacks: no
/// library lock is held, it may release or destroy anything, and two may run at once. A handler
/// that blocks delays no renewal, but it holds up other handlers for some tens of milliseconds.
///
/// A guard that comes from an `Async` releases in the background when it is destroyed. So a result
/// that nobody takes is released, and an event loop is never blocked. Only the Client's `on_event`
/// hears how that release went, since what the lock's own refers to may die with the guard.
/// The destructor waits only for that observer, if it is running; and, if the guard is the last to
/// keep its Client alive, for up to half a second for the server's answer.
///
/// Asynchronous calls need a Client. On a context they throw `std::invalid_argument` at once.
template <class T> class [[nodiscard]] Async {
public:
    /// For the library's own use.
    explicit Async(std::unique_ptr<detail::Launcher<T>> call) noexcept : call_{std::move(call)} {}

    /// Begins the call. `handler(error, value)` is called exactly once, and never inside `start`:
    /// with a null error and the result, or with what the blocking call would throw and `T{}`. What
    /// it throws is dropped. If `start` itself throws, for want of a thread or of memory, the
    /// handler is not called.
    template <std::invocable<std::exception_ptr, T> Handler> void start(Handler handler) && {
        detail::AsyncAccess::launcher(std::move(*this))
            ->launch(std::make_unique<detail::HandlerReceiver<T, Handler>>(std::move(handler)), {});
    }

    /// Begins the call, and resumes the coroutine with its result or its exception. Destroying the
    /// suspended coroutine cancels the call. As with any coroutine, that must not coincide with its
    /// resumption on the callback thread; a stop token ends a wait without that race.
    detail::Awaiter<T> operator co_await() && {
        return detail::Awaiter<T>{detail::AsyncAccess::launcher(std::move(*this))};
    }

    /// An `Async` that has a name can be awaited too.
    detail::Awaiter<T> operator co_await() & { return std::move(*this).operator co_await(); }

private:
    friend struct detail::AsyncAccess;

    std::unique_ptr<detail::Launcher<T>> call_;
};

namespace detail {
struct LockState;
REDLOCK_LAZY_DECL Async<Guard> async_acquire_lock(const std::shared_ptr<LockState>& lock,
                                                  RetryBudget budget, std::stop_token stop);
REDLOCK_LAZY_DECL Async<std::vector<Guard>>
async_acquire_keys(const Server& server, std::vector<std::string> keys, const Options& options,
                   RetryBudget budget, std::stop_token stop);
REDLOCK_LAZY_DECL Async<std::uint64_t> async_fence(const std::shared_ptr<Hold>& hold);
REDLOCK_LAZY_DECL Async<bool> async_extend(const std::shared_ptr<Hold>& hold, Duration span);
REDLOCK_LAZY_DECL Async<bool> async_write(const std::shared_ptr<Hold>& hold,
                                          const std::vector<std::vector<std::string>>& commands);
REDLOCK_LAZY_DECL Async<Release> async_release(const std::shared_ptr<Hold>& hold);
} // namespace detail

/// As `acquire_all`.
template <RetryPolicy Retry = ExponentialBackoff>
Async<std::vector<Guard>>
async_acquire_all(const detail::Server& server, std::vector<std::string> keys,
                  const Options& options = {}, const Retry& retry = {}, std::stop_token stop = {}) {
    return detail::async_acquire_keys(server, std::move(keys), options,
                                      detail::RetryBudget{retry, std::nullopt}, std::move(stop));
}

/// The same, with default options.
template <RetryPolicy Retry>
Async<std::vector<Guard>> async_acquire_all(const detail::Server& server,
                                            std::vector<std::string> keys, const Retry& retry,
                                            std::stop_token stop = {}) {
    return async_acquire_all(server, std::move(keys), Options{}, retry, std::move(stop));
}

template <class> Async<std::uint64_t> Guard::async_fence() { return detail::async_fence(hold_); }
template <class>
// NOLINTNEXTLINE(*-value-param): an Async owns its arguments.
Async<bool> Guard::async_write(std::vector<std::vector<std::string>> commands) {
    return detail::async_write(hold_, commands);
}

template <class> Async<Release> Guard::async_release() { return detail::async_release(hold_); }

template <class Rep, class Period>
Async<bool> Guard::async_extend(std::chrono::duration<Rep, Period> ttl) {
    return detail::async_extend(hold_, detail::to_duration(ttl));
}

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/async.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
