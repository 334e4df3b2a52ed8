#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/protocol/kind.hpp>
#include <redlock/detail/runtime/server.hpp>
#include <redlock/guard.hpp>
#include <redlock/holder.hpp>
#include <redlock/options.hpp>
#include <redlock/watch.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace redlock::detail {

struct LockState;
class ThreadHolds;

/// `Async<Guard>`, named so that it need not be complete until a lock with that policy uses it.
template <class Retry> using AsyncGuard = std::enable_if_t<RetryPolicy<Retry>, Async<Guard>>;

/// Which hold of a lock object a call means. Only a `SharedMutex` has a reader's side.
enum class Side { main, reader };

/// All of a public lock object but its retry policy, so that little of it is a template. Its
/// methods are defined in lock.ipp, and are documented in <redlock/mutex.hpp>.
class BasicLock {
public:
    REDLOCK_DECL BasicLock(Server server, std::string key, Kind kind, Options options);
    REDLOCK_DECL ~BasicLock();

    REDLOCK_DECL static Guard acquire(const std::shared_ptr<LockState>& lock, RetryBudget budget,
                                      const std::stop_token& stop,
                                      const std::string_view* adopted = nullptr);
    REDLOCK_DECL Guard downgrade(Guard&& writer, RetryBudget budget) const;

    REDLOCK_DECL bool lock(Side side, RetryBudget budget);
    REDLOCK_DECL void unlock(Side side) noexcept;
    REDLOCK_DECL Guard& guard() noexcept;

    /// For a recursive lock: false if the calling thread has no hold to enter again.
    REDLOCK_DECL bool reenter();
    /// For a recursive lock: false if there is no re-entry to undo.
    REDLOCK_DECL bool leave_reentry() noexcept;

    [[nodiscard]] REDLOCK_DECL const std::string& key() const noexcept;
    [[nodiscard]] REDLOCK_DECL std::optional<Holder> holder() const;
    [[nodiscard]] REDLOCK_DECL bool force_unlock() const;
    [[nodiscard]] REDLOCK_DECL bool revoke(std::string_view token) const;
    REDLOCK_DECL Watch watch(std::unique_ptr<HolderCallback> callback) const;

    [[nodiscard]] const std::shared_ptr<LockState>& of(Side side) const noexcept {
        return side == Side::reader ? reader_ : main_;
    }

    /// For a semaphore: the lock whose holds have that many permits.
    [[nodiscard]] REDLOCK_DECL std::shared_ptr<LockState> with_permits(int permits,
                                                                       int limit) const;

private:
    std::shared_ptr<LockState> main_;
    std::shared_ptr<LockState> reader_;
    PerProcess<ThreadHolds> threads_;
};

} // namespace redlock::detail

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/lock.ipp>
#endif
