#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/runtime/caller.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/operation.hpp>
#include <redlock/detail/runtime/subscription.hpp>
#include <redlock/watch.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace redlock::detail {

class AcquireCall;
class Lease;
class RetryBudget;
struct Lock;

/// All that a lock needs from a context or a Client. Safe for any number of threads.
class Backend {
public:
    virtual ~Backend() = default;

    /// The server or servers of `key`, for messages.
    [[nodiscard]] virtual std::string describe(const std::string& key) = 0;

    /// Tries each exchange once, following redirects, and blocks until each has its result.
    /// A Client gives up early if `operation`, which may be null, is stopped.
    virtual void send(std::span<Exchange> exchanges, const Operation* operation) = 0;

    /// An acquire of `lock`, which must be built on this backend, for a driver to run.
    [[nodiscard]] virtual std::unique_ptr<AcquireCall>
    make_acquire(const Caller& caller, const std::shared_ptr<Lock>& lock, RetryBudget& budget,
                 AcquireExtras extras) = 0;

    // The other methods are for what only a Client does. They are virtual so that a program which
    // uses only a context compiles none of it.

    [[nodiscard]] virtual ClientState* client_state() { return nullptr; }

    [[nodiscard]] virtual bool is_cluster() { return false; }

    /// Renews the lease if its settings say so, and announces its loss, until it is dropped.
    virtual void keep(const std::shared_ptr<Lease>& /*lease*/) {}
    virtual void drop(Lease& /*lease*/) noexcept {}

    /// Has the lease's key tracked once the hold is a second old, so that a deletion is noticed.
    virtual void track(Lease& /*lease*/) noexcept {}

    /// Starts to tell `callback` who holds the key of `lock`. Null where nothing could run it.
    [[nodiscard]] virtual std::unique_ptr<ActiveWatch>
    watch(const std::shared_ptr<Lock>& /*lock*/, std::unique_ptr<HolderCallback> /*callback*/) {
        return nullptr;
    }

    /// On a quorum: what restores the hold on a server that a renewal found without it.
    [[nodiscard]] virtual OnDissent restorer(const std::shared_ptr<Lease>& /*lease*/) { return {}; }

    /// As their namesakes in `ClientRuntime`.
    virtual void clean_up(const std::shared_ptr<const LockConfig>& /*config*/,
                          Request&& /*release*/) {}
    virtual void release_in_background(const std::shared_ptr<Lease>& /*lease*/,
                                       Request&& /*release*/, std::optional<Time> /*valid_until*/) {
    }

    /// Tells the Client's other callers and its counters that a release has had its answer, which
    /// may be that the key was `taken`.
    virtual void note_release(const LockConfig& /*config*/, bool /*taken*/) {}

    /// As the methods of `LocalHandover`.
    virtual bool pass_on(const Lease& /*lease*/, Time /*until*/) noexcept { return false; }
    virtual void end_run(const Lease& /*lease*/) noexcept {}

    /// Tells the Client's observer that the hold of a guard that has gone was passed on locally.
    virtual void report_passed_on(Lease& /*lease*/) {}

    /// Null where there is no connection to subscribe on. `key` must outlive the subscription.
    [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(const std::string& /*key*/,
                                                                  Waker& /*waker*/) {
        return nullptr;
    }

    Topology topology = Topology::context;
    Waiting waiting = Waiting::automatic; ///< What `automatic` means for its locks.
    std::shared_ptr<const std::function<void(const Event&)>> on_event; ///< For all of its locks.
};

} // namespace redlock::detail
