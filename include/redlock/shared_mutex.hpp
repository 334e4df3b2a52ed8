#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/mutex.hpp>

#include <chrono>
#include <shared_mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace redlock {

/// One writer or any number of readers, as `std::shared_timed_mutex`. The writer's side is a
/// `Mutex`, with the same plain key. Each reader has its own ttl, so one that dies expires alone.
/// A waiting writer holds back readers that come after it, in every mode of waiting.
///
/// A thread has at most one hold through the `lock()` family, of either kind: there is no upgrade.
template <RetryPolicy Retry = ExponentialBackoff> class SharedMutex : private Mutex<Retry> {
public:
    /// As `Mutex`.
    SharedMutex(detail::Server server, std::string name, Options options = {}, Retry retry = {})
        : Mutex<Retry>{std::move(server), std::move(name), detail::Kind::writer(),
                       std::move(options), std::move(retry)} {}

    template <class = void>
    SharedMutex(detail::Server server, std::string name, Retry retry)
        : SharedMutex{std::move(server), std::move(name), Options{}, std::move(retry)} {}

    using Mutex<Retry>::lock;
    using Mutex<Retry>::try_lock;
    using Mutex<Retry>::try_lock_for;
    using Mutex<Retry>::try_lock_until;
    using Mutex<Retry>::unlock;
    using Mutex<Retry>::acquire;
    using Mutex<Retry>::try_acquire;
    using Mutex<Retry>::try_acquire_for;
    using Mutex<Retry>::try_acquire_until;
    using Mutex<Retry>::async_acquire;
    using Mutex<Retry>::async_try_acquire_for;
    using Mutex<Retry>::adopt;

    /// The calling thread's hold, whether it writes or reads.
    using Mutex<Retry>::guard;
    using Mutex<Retry>::key;
    using Mutex<Retry>::holder;
    using Mutex<Retry>::watch;
    using Mutex<Retry>::revoke;
    /// Removes the writer, or all readers.
    using Mutex<Retry>::force_unlock;

    // Each of these is its namesake in `Mutex`, for a reader.

    void lock_shared() { this->core().lock(detail::Side::reader, this->budget()); }

    [[nodiscard]] bool try_lock_shared() { return try_lock_shared_for(detail::Duration::zero()); }

    template <class Rep, class Period>
    [[nodiscard]] bool try_lock_shared_for(std::chrono::duration<Rep, Period> wait) {
        return this->core().lock(detail::Side::reader, this->budget(wait));
    }

    template <class Clock, class Duration>
    [[nodiscard]] bool try_lock_shared_until(std::chrono::time_point<Clock, Duration> deadline) {
        return try_lock_shared_for(detail::time_until(deadline));
    }

    void unlock_shared() noexcept { this->core().unlock(detail::Side::reader); }

    Guard acquire_shared(std::stop_token stop = {}) { // NOLINT(*-value-param): as released.
        return detail::BasicLock::acquire(reader(), this->budget(), stop);
    }

    Guard try_acquire_shared() { return try_acquire_shared_for(detail::Duration::zero()); }

    template <class Rep, class Period>
    Guard try_acquire_shared_for(std::chrono::duration<Rep, Period> wait,
                                 std::stop_token stop = {}) { // NOLINT(*-value-param): as released.
        return detail::BasicLock::acquire(reader(), this->budget(wait), stop);
    }

    template <class Clock, class Duration>
    Guard try_acquire_shared_until(std::chrono::time_point<Clock, Duration> deadline,
                                   std::stop_token stop = {}) {
        return try_acquire_shared_for(detail::time_until(deadline), std::move(stop));
    }

    detail::AsyncGuard<Retry> async_acquire_shared(std::stop_token stop = {}) {
        return this->make_async_acquire(reader(), this->budget(), std::move(stop));
    }

    template <class Rep, class Period>
    detail::AsyncGuard<Retry> async_try_acquire_shared_for(std::chrono::duration<Rep, Period> wait,
                                                           std::stop_token stop = {}) {
        return this->make_async_acquire(reader(), this->budget(wait), std::move(stop));
    }

    Guard adopt_shared(std::string_view token) {
        return detail::BasicLock::acquire(reader(), this->budget(detail::Duration::zero()), {},
                                          &token);
    }

    /// Turns a writer's hold into a reader's, with no other writer in between, and lets in the
    /// readers that are next in the queue. It takes one request, and leaves `writer` empty. A
    /// `min_hold` goes on counting from when the writer's hold began.
    ///
    /// Throws `Errc::lost` if the writer's hold had ended. After any `Error` the caller holds
    /// nothing: the call releases what is left, which can take one more `io_timeout`. The guard of
    /// a reader or of another key throws `std::invalid_argument`, and is kept.
    Guard downgrade(Guard&& writer) {
        return this->core().downgrade(std::move(writer), this->budget(detail::Duration::zero()));
    }

private:
    const std::shared_ptr<detail::LockState>& reader() noexcept {
        return this->core().of(detail::Side::reader);
    }
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
