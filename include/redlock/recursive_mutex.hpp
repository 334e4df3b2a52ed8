#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/mutex.hpp>

#include <chrono>
#include <string>
#include <utility>

namespace redlock {

/// A `Mutex` that the holding thread may lock again, as `std::recursive_timed_mutex`. The depth is
/// counted in this object, so the key is the same plain string and the two kinds exclude each
/// other.
///
/// Each re-entry renews the ttl. If the hold has been lost it throws `Errc::lost`, from the `try_*`
/// forms too, and the depth stays as it was.
template <RetryPolicy Retry = ExponentialBackoff> class RecursiveMutex : private Mutex<Retry> {
public:
    /// As `Mutex`.
    RecursiveMutex(detail::Server server, std::string name, Options options = {}, Retry retry = {})
        : Mutex<Retry>{std::move(server), std::move(name), std::move(options), std::move(retry)} {}

    template <class = void>
    RecursiveMutex(detail::Server server, std::string name, Retry retry)
        : RecursiveMutex{std::move(server), std::move(name), Options{}, std::move(retry)} {}

    void lock() {
        if (!this->core().reenter()) {
            Mutex<Retry>::lock();
        }
    }

    [[nodiscard]] bool try_lock() { return this->core().reenter() || Mutex<Retry>::try_lock(); }

    template <class Rep, class Period>
    [[nodiscard]] bool try_lock_for(std::chrono::duration<Rep, Period> wait) {
        return this->core().reenter() || Mutex<Retry>::try_lock_for(wait);
    }

    template <class Clock, class Duration>
    [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
        return this->core().reenter() || Mutex<Retry>::try_lock_until(deadline);
    }

    /// Releases the key when it matches the outermost `lock()`.
    void unlock() noexcept {
        if (!this->core().leave_reentry()) {
            Mutex<Retry>::unlock();
        }
    }

    using Mutex<Retry>::guard;
    using Mutex<Retry>::key;
    using Mutex<Retry>::holder;
    using Mutex<Retry>::watch;
    using Mutex<Retry>::revoke;
    using Mutex<Retry>::force_unlock;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
