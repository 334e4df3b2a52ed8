#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/detail/os/clock.hpp>
#include <redlock/error.hpp>
#include <redlock/release.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace redlock {

template <class T> class Async;

namespace detail {
class Hold;
struct GuardAccess;
} // namespace detail

/// One hold of a lock, released when the guard is destroyed. It may outlive its lock object and
/// its Client, but not a borrowed context.
///
///     state      bool    valid()   lost_token()
///     empty      false   false     never stops
///     held       true    true      not stopped
///     lost       true    false     stopped, for good
///     released   false   false     stopped only if the release answered `lost`
///
/// Any thread may call any method, except while another moves, detaches or destroys the guard.
/// In a forked child a guard is inert: it is not valid and releases nothing.
class [[nodiscard]] Guard {
public:
    Guard() noexcept = default;
    Guard(Guard&&) noexcept = default;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

    /// Releases the hold that this guard had.
    Guard& operator=(Guard&& other) noexcept {
        const Guard previous{std::exchange(hold_, std::exchange(other.hold_, nullptr))};
        return *this;
    }

    /// Releases. With `Options::background_release`, and for a guard that came from an `Async`,
    /// that happens in the background.
    ~Guard() {
        if (hold_) {
            let_go();
        }
    }

    /// Whether the lock was acquired and has not been released. It may have been lost: see `valid`.
    REDLOCK_DECL explicit operator bool() const& noexcept;
    /// `if (mutex.try_acquire())` would release the lock before its body ran.
    explicit operator bool() const&& = delete;

    /// Whether the hold is certain to last a little longer. It turns false before the key can
    /// expire, whatever the network does, and never turns true again. No I/O.
    [[nodiscard]] bool valid() const noexcept { return until() != detail::Time{}; }

    /// How long `valid()` will last without another renewal.
    [[nodiscard]] std::chrono::milliseconds remaining() const noexcept {
        return detail::to_millis(detail::to_duration(until() - detail::Clock::now()));
    }

    /// Stops when the hold is lost, never because it is released. On a Client that is before the
    /// key can expire, and within one renewal of its deletion. Once this has been called and the
    /// hold is a second old, a deletion is noticed within 200 ms, or in about a second on a server
    /// without client tracking. On a borrowed context nothing runs in the background, so it stops
    /// when `extend`, `fence`, `write` or `release` finds out.
    [[nodiscard]] REDLOCK_DECL std::stop_token lost_token() const noexcept;

    /// A number above the fence of every earlier exclusive hold of this key, so that a resource can
    /// refuse a holder that was paused. The first call asks the server, unless the lock is
    /// `fenced`, and later ones repeat its answer. Throws `Errc::lost` if the hold ended first, and
    /// `std::logic_error` for a permit.
    [[nodiscard]] REDLOCK_DECL std::uint64_t fence();

    /// Makes the hold last at least `ttl` from now; it never shortens one. False: it has been lost.
    /// If the server cannot be asked, it throws, and the hold lasts as long as it would have.
    template <class Rep, class Period> bool extend(std::chrono::duration<Rep, Period> ttl) {
        return extend_by(detail::to_duration(ttl));
    }

    /// Runs `commands` on the lock's server, in one atomic step, only if the key still holds this
    /// token there. False, with nothing run and the hold lost, if it does not. Each command's
    /// second word is its key, and replies are dropped. It waits for `Options::replicas`.
    ///
    ///     guard.write({{"DECR", "{shop}:stock"}, {"RPUSH", "{shop}:orders", order}})
    ///
    /// As with MULTI, a command that fails does not undo those before it. Those after it do not
    /// run, and the `Error` names it. A write is never sent twice: if its outcome is unknown it
    /// throws, and says so. A hold's writes and then its release run in the order of their calls.
    ///
    /// Throws `std::invalid_argument`, with nothing sent, on a quorum; for a reader or a permit;
    /// for the lock's own key or a key in another Cluster slot; and past 10,000 commands, 5,000
    /// words in one, 100,000 in all, or 16 MiB.
    REDLOCK_DECL bool write(const std::vector<std::vector<std::string>>& commands);

    /// Ends the hold, within one `io_timeout`. A second call repeats the answer; an empty guard
    /// answers `lost`. No event for this hold starts after it has returned.
    REDLOCK_DECL Release release() noexcept;

    // Each of these is its blocking namesake as an `Async`, and needs <redlock/async.hpp>. They
    // keep the hold alive, but destroying the guard still releases it.
    template <class = void> Async<std::uint64_t> async_fence();
    template <class Rep, class Period>
    Async<bool> async_extend(std::chrono::duration<Rep, Period> ttl);
    template <class = void> Async<bool> async_write(std::vector<std::vector<std::string>> commands);
    template <class = void> Async<Release> async_release();

    /// The lock's key; empty for an empty guard.
    [[nodiscard]] REDLOCK_DECL const std::string& key() const noexcept;

    /// What the key holds for this guard; empty for an empty guard.
    [[nodiscard]] REDLOCK_DECL const std::string& token() const noexcept;

    /// Empties the guard, stops its renewal and leaves the key, to be taken over with `adopt`
    /// before it expires. Returns the token; or nothing, once `local_handover` has passed it on.
    [[nodiscard]] REDLOCK_DECL std::string detach();

private:
    friend struct detail::GuardAccess;

    explicit Guard(std::shared_ptr<detail::Hold> hold) noexcept : hold_{std::move(hold)} {}

    [[nodiscard]] REDLOCK_DECL detail::Time until() const noexcept;

    REDLOCK_DECL void let_go() noexcept;
    REDLOCK_DECL bool extend_by(detail::Duration ttl);

    std::shared_ptr<detail::Hold> hold_;
};

struct detail::GuardAccess {
    static Guard make(std::shared_ptr<Hold> hold) noexcept { return Guard{std::move(hold)}; }
    static std::shared_ptr<Hold> hold(const Guard& guard) noexcept { return guard.hold_; }
};

namespace detail {
/// Marks a guard that nobody will take. It has guarded no work, so it keeps no `min_hold`.
REDLOCK_DECL void discard(Guard& guard) noexcept;
} // namespace detail

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/guard.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
