#pragma once

#include <redlock/detail/base/once.hpp>
#include <redlock/detail/lock/lease.hpp>
#include <redlock/error.hpp>
#include <redlock/release.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock {

namespace detail {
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
        const Guard previous{std::exchange(lease_, std::exchange(other.lease_, nullptr))};
        return *this;
    }

    ~Guard() { release(); }

    /// Whether the lock was acquired and has not been released. It may have been lost: see `valid`.
    explicit operator bool() const& noexcept { return lease_ && !lease_->given_up(); }
    /// `if (mutex.try_acquire())` would release the lock before its body ran.
    explicit operator bool() const&& = delete;

    /// Whether the hold is certain to last a little longer. It turns false before the key can
    /// expire, whatever the network does, and never turns true again. No I/O.
    [[nodiscard]] bool valid() const noexcept { return until() != detail::Time{}; }

    /// How long `valid()` will last without another renewal.
    [[nodiscard]] std::chrono::milliseconds remaining() const noexcept {
        return detail::to_millis(std::max(until() - detail::Clock::now(), detail::Span::zero()));
    }

    /// Stops when the hold is lost, never because it is released. On a Client that is before the
    /// key can expire, and within one renewal of its deletion. On a borrowed context nothing runs
    /// in the background, so it stops when `extend`, `fence` or `release` finds out.
    [[nodiscard]] std::stop_token lost_token() const noexcept {
        return lease_ ? lease_->lost_token() : std::stop_token{};
    }

    /// A number above the fence of every earlier exclusive hold of this key, so that a resource can
    /// refuse a holder that was paused. The first call asks the server, and later ones repeat its
    /// answer. Throws `Errc::lost` if the hold ended first, and `std::logic_error` for a permit.
    [[nodiscard]] std::uint64_t fence() {
        if (const auto lease = lease_) {
            return lease->fence();
        }
        throw Error{Errc::lost, "redlock: an empty guard has no fence"};
    }

    /// Makes the hold last at least `ttl` from now; it never shortens one. False: it has been lost.
    /// If the server cannot be asked, it throws, and the hold lasts as long as it would have.
    template <class Rep, class Period> bool extend(std::chrono::duration<Rep, Period> ttl) {
        const std::chrono::milliseconds checked = detail::checked_ttl(detail::to_span(ttl));
        const auto lease = lease_;
        return lease && lease->extend(checked, lease->lock().io_deadline(), [] {});
    }

    /// Ends the hold, within one `io_timeout`. A second call repeats the answer; an empty guard
    /// answers `lost`. No event for this hold starts after it has returned.
    Release release() noexcept {
        const auto lease = lease_;
        return lease ? lease->release(lease->lock().io_deadline(), [] {}) : Release::lost;
    }

    /// The lock's key; empty for an empty guard.
    [[nodiscard]] const std::string& key() const noexcept {
        return lease_ ? lease_->lock().terms().key : nothing();
    }

    /// What the key holds for this guard; empty for an empty guard.
    [[nodiscard]] const std::string& token() const noexcept {
        return lease_ ? lease_->token() : nothing();
    }

    /// Empties the guard, stops its renewal and leaves the key, to be taken over with `adopt`
    /// before it expires. Returns the token.
    [[nodiscard]] std::string detach() {
        std::string kept = token();
        if (const auto lease = std::exchange(lease_, nullptr)) {
            lease->detach();
        }
        return kept;
    }

private:
    friend struct detail::GuardAccess;

    explicit Guard(std::shared_ptr<detail::Lease> lease) noexcept : lease_{std::move(lease)} {}

    [[nodiscard]] detail::Time until() const noexcept {
        return lease_ ? lease_->until() : detail::Time{};
    }

    static const std::string& nothing() noexcept {
        static constinit detail::Once<std::string> empty;
        return empty.get();
    }

    std::shared_ptr<detail::Lease> lease_;
};

struct detail::GuardAccess {
    static Guard make(std::shared_ptr<Lease> lease) noexcept { return Guard{std::move(lease)}; }
    static std::shared_ptr<Lease> lease(const Guard& guard) noexcept { return guard.lease_; }
};

} // namespace redlock
