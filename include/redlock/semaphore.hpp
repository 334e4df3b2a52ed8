#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/mutex.hpp>

#include <chrono>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock {

/// At most `limit` holders at once, each with a `Guard` and a ttl of its own, so a dead holder's
/// permit comes back. Permits have no fence. While any is out, the key is busy for every other
/// kind of lock and for a semaphore with another limit.
template <RetryPolicy Retry = ExponentialBackoff> class Semaphore : private Mutex<Retry> {
public:
    /// As `Mutex`. Also throws `std::invalid_argument` for a limit under 1, and on a quorum.
    Semaphore(detail::Server server, std::string name, int limit, Options options = {},
              Retry retry = {})
        : Mutex<Retry>{std::move(server), std::move(name), detail::Kind::permit(checked(limit)),
                       std::move(options), std::move(retry)},
          limit_{limit} {}

    template <class = void>
    Semaphore(detail::Server server, std::string name, int limit, Retry retry)
        : Semaphore{std::move(server), std::move(name), limit, Options{}, std::move(retry)} {}

    // Each of these is its namesake in `Mutex`, for one permit.
    using Mutex<Retry>::acquire;
    using Mutex<Retry>::try_acquire;
    using Mutex<Retry>::try_acquire_for;
    using Mutex<Retry>::try_acquire_until;
    using Mutex<Retry>::async_acquire;
    using Mutex<Retry>::async_try_acquire_for;
    /// Takes over every permit of the hold.
    using Mutex<Retry>::adopt;

    // Each of these takes several permits under one guard, all at once or not at all. The call has
    // its turn in order of arrival, so smaller requests that come later wait behind it. More
    // permits than the limit or than 10,000, or fewer than one, throw `std::invalid_argument` at
    // once.

    // NOLINTNEXTLINE(*-value-param): as released.
    Guard acquire_many(int permits, std::stop_token stop = {}) {
        return detail::BasicLock::acquire(lock_for(permits), this->budget(), stop);
    }

    template <class Rep, class Period>
    Guard try_acquire_many_for(int permits, std::chrono::duration<Rep, Period> wait,
                               std::stop_token stop = {}) { // NOLINT(*-value-param): as released.
        return detail::BasicLock::acquire(lock_for(permits), this->budget(wait), stop);
    }

    [[nodiscard]] detail::AsyncGuard<Retry> async_acquire_many(int permits,
                                                               std::stop_token stop = {}) {
        return this->make_async_acquire(lock_for(permits), this->budget(), std::move(stop));
    }

    template <class Rep, class Period>
    [[nodiscard]] detail::AsyncGuard<Retry>
    async_try_acquire_many_for(int permits, std::chrono::duration<Rep, Period> wait,
                               std::stop_token stop = {}) {
        return this->make_async_acquire(lock_for(permits), this->budget(wait), std::move(stop));
    }

    using Mutex<Retry>::key;
    using Mutex<Retry>::holder;
    using Mutex<Retry>::watch;
    using Mutex<Retry>::revoke;
    /// Takes back every permit.
    using Mutex<Retry>::force_unlock;

    [[nodiscard]] int limit() const noexcept { return limit_; }

private:
    static int checked(int limit) {
        if (limit < 1) {
            throw std::invalid_argument{"redlock: a Semaphore's limit must be at least 1"};
        }
        return limit;
    }

    std::shared_ptr<detail::LockState> lock_for(int permits) {
        return this->core().with_permits(permits, limit_);
    }

    int limit_;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
