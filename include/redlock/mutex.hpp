#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/backoff.hpp>
#include <redlock/detail/runtime/basic_lock.hpp>
#include <redlock/error.hpp>
#include <redlock/guard.hpp>
#include <redlock/holder.hpp>
#include <redlock/options.hpp>
#include <redlock/watch.hpp>

#include <chrono>
#include <concepts>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

// How it works, under detail/: lock() goes through impl/lock.ipp and ThreadHolds::lock to
// acquire_blocking (runtime/acquire/acquire_call.hpp), which tries SET NX if the key may be free. A
// busy lock goes on in Acquisition::run (protocol/acquire.hpp). unlock() is a ReleaseCall
// (runtime/hold/release_call.hpp), whose scripts, which also serve the queue, are in
// protocol/release.hpp.

namespace redlock {

/// An exclusive lock across machines: one Redis string, named `key`, that holds the holder's token.
/// It excludes, and is excluded by, any other client that uses `SET key value NX`.
///
/// `server` is a `Client`, or a blocking `redisContext*` that stays the caller's. A context must
/// outlive the mutex and its guards, and no other code may use it while one of their calls is under
/// way. Only a request that outlasts `io_timeout` leaves it in its error state.
///
/// `try_*` answer false or empty for a busy lock or a stop request only; every other failure throws
/// `Error`. A call ends by its deadline plus one `io_timeout`, and one that fails leaves nothing
/// on the server. Threads may share a mutex. Like `std::mutex`, it is neither copied nor moved.
template <RetryPolicy Retry = ExponentialBackoff> class Mutex {
public:
    /// Does no I/O. Throws `std::invalid_argument` for a key that is empty or over 16 MiB, an
    /// option out of range, or a context that is null, is non-blocking, has reply functions of
    /// its own or has no push callback.
    Mutex(detail::Server server, std::string key, Options options = {}, Retry retry = {})
        : Mutex{std::move(server), std::move(key), detail::Kind::exclusive(), std::move(options),
                std::move(retry)} {}

    template <class = void> // So that a third argument of `{}` means the options.
    Mutex(detail::Server server, std::string key, Retry retry)
        : Mutex{std::move(server), std::move(key), Options{}, std::move(retry)} {}

    Mutex(const Mutex&) = delete;
    Mutex& operator=(const Mutex&) = delete;

    /// Takes the lock for the calling thread. Threads that lock one `Mutex` also exclude each other
    /// locally, even after a loss. Throws `Errc::timeout` when the policy gives up, and
    /// `Errc::deadlock` if this thread holds it already.
    void lock() { core_.lock(Side::main, budget()); }

    /// One attempt. False for the thread that holds it, too.
    [[nodiscard]] bool try_lock() { return try_lock_for(detail::Duration::zero()); }

    /// Waits for at most `wait`, whatever the policy's bound. `max()` is for ever.
    template <class Rep, class Period>
    [[nodiscard]] bool try_lock_for(std::chrono::duration<Rep, Period> wait) {
        return core_.lock(Side::main, budget(wait));
    }

    /// The clock is read once: a later change to it does not move the deadline.
    template <class Clock, class Duration>
    [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
        return try_lock_for(detail::time_until(deadline));
    }

    /// For a thread that is not the holder it has no effect, and sends an `error` event. To learn
    /// how the release went, call `guard().release()` first, or use `on_event`.
    void unlock() noexcept { core_.unlock(Side::main); }

    /// The calling thread's hold, between `lock()` and `unlock()`; otherwise an empty guard.
    [[nodiscard]] Guard& guard() noexcept { return core_.guard(); }

    /// Takes the lock for whoever has the guard, on any thread. Throws `Errc::timeout` when the
    /// policy gives up, and `Errc::cancelled` on a stop request.
    Guard acquire(std::stop_token stop = {}) { // NOLINT(*-value-param): as released.
        return detail::BasicLock::acquire(core_.of(Side::main), budget(), stop);
    }

    /// One attempt. An empty guard means busy.
    Guard try_acquire() { return try_acquire_for(detail::Duration::zero()); }

    /// Empty if the lock is still busy after `wait`, or on a stop request.
    template <class Rep, class Period>
    // NOLINTNEXTLINE(*-value-param): as released.
    Guard try_acquire_for(std::chrono::duration<Rep, Period> wait, std::stop_token stop = {}) {
        return detail::BasicLock::acquire(core_.of(Side::main), budget(wait), stop);
    }

    template <class Clock, class Duration>
    Guard try_acquire_until(std::chrono::time_point<Clock, Duration> deadline,
                            std::stop_token stop = {}) {
        return try_acquire_for(detail::time_until(deadline), std::move(stop));
    }

    /// `acquire` and `try_acquire_for` as an `Async<Guard>`; they need <redlock/async.hpp> and a
    /// Client. One Client's waiting calls on a key are served in the order in which they began.
    [[nodiscard]] detail::AsyncGuard<Retry> async_acquire(std::stop_token stop = {}) {
        return this->make_async_acquire(core_.of(Side::main), budget(), std::move(stop));
    }

    template <class Rep, class Period>
    [[nodiscard]] detail::AsyncGuard<Retry>
    async_try_acquire_for(std::chrono::duration<Rep, Period> wait, std::stop_token stop = {}) {
        return this->make_async_acquire(core_.of(Side::main), budget(wait), std::move(stop));
    }

    /// Takes over the hold of `token`, as `Guard::detach` returned it. The key gets a new token, so
    /// only one adopter wins. Empty if the key does not hold `token`. If it throws, the hold
    /// may have been taken over and released.
    Guard adopt(std::string_view token) {
        return detail::BasicLock::acquire(core_.of(Side::main), budget(detail::Duration::zero()),
                                          {}, &token);
    }

    [[nodiscard]] const std::string& key() const noexcept { return core_.key(); }

    /// Who has the key now, in this library or any other. Empty if nobody does.
    [[nodiscard]] std::optional<Holder> holder() { return core_.holder(); }

    /// Tells `callback` who has the key: at the start, and then within about 100 ms of each change
    /// of holder, until the `Watch` is destroyed. It may skip a brief holder, but always arrives at
    /// the present state. A reservation is nobody. See docs/guide.md.
    ///
    /// The calls come one at a time on the Client's callback threads, under the rules for
    /// callbacks, and the first may come before this returns. While the key cannot be read there is
    /// no call, and `on_event` gets one `error`. Throws `std::invalid_argument` on a context, and
    /// `Errc::cancelled` after a shutdown.
    template <std::invocable<const std::optional<Holder>&> Callback>
    Watch watch(Callback callback) {
        return core_.watch(
            std::make_unique<detail::HolderCallbackOf<Callback>>(std::move(callback)));
    }

    /// Removes the key, whatever it holds, and serves the next waiter. Fences keep rising. The
    /// holder finds out as `Guard::lost_token` describes. False if there was no key.
    bool force_unlock() { return core_.force_unlock(); }

    /// Ends the one hold whose token this is, as `holder()` gave it, and serves the next waiter. It
    /// may be a hold of any kind, with all its permits. False, with nothing changed, if the key has
    /// no such hold any more. The holder finds out as `Guard::lost_token` describes.
    bool revoke(std::string_view token) { return core_.revoke(token); }

protected:
    using Side = detail::Side;

    Mutex(detail::Server server, std::string key, detail::Kind kind, Options options, Retry retry)
        : core_{std::move(server), std::move(key), std::move(kind), std::move(options)},
          retry_{std::move(retry)} {}

    [[nodiscard]] detail::BasicLock& core() noexcept { return core_; }

    /// For a call that waits until the policy gives up.
    [[nodiscard]] detail::RetryBudget budget() const {
        return detail::RetryBudget{retry_, std::nullopt};
    }

    /// For a call that waits for `wait`.
    template <class Duration> [[nodiscard]] detail::RetryBudget budget(Duration wait) const {
        return detail::RetryBudget{retry_, detail::to_duration(wait)};
    }

    /// A template, so that only a program that calls it needs <redlock/async.hpp>.
    template <class Budget>
    static detail::AsyncGuard<Retry>
    make_async_acquire(const std::shared_ptr<detail::LockState>& lock, Budget&& patience,
                       std::stop_token stop) {
        return async_acquire_lock(lock, std::forward<Budget>(patience), std::move(stop));
    }

private:
    detail::BasicLock core_;
    Retry retry_;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
