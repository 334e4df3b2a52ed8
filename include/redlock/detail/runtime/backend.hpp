#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/operation.hpp>
#include <redlock/watch.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace redlock::detail {

class Lease;
struct Lock;

/// One waiter's means of being woken by the server.
class Subscription {
public:
    virtual ~Subscription() = default;

    /// Starts to subscribe, unless that has been done. The waiter is woken when it takes effect.
    /// Returns the wake address: 's' for a shard channel or 'p' for a plain one, the message to
    /// publish, and what follows the key in the channel's name. It is empty while the waiter cannot
    /// hear. Without `subscribe`, it only uses a subscription that other waiters have made.
    [[nodiscard]] virtual std::string wake_address(bool subscribe) = 0;

    /// If a message has come since the last call: the proof that it carried, which may be empty.
    [[nodiscard]] virtual std::optional<std::string> take_message() noexcept = 0;
};

/// All that a lock needs from a context or a Client. Safe for any number of threads.
class Backend {
public:
    virtual ~Backend() = default;

    /// The server or servers of `key`, for messages.
    [[nodiscard]] virtual std::string describe(const std::string& key) = 0;

    /// Tries each exchange once, following redirects, and blocks until each has its result.
    /// A Client gives up early if `operation`, which may be null, is stopped.
    virtual void send(std::span<Exchange> exchanges, const Operation* operation) = 0;

    // The other methods are for what only a Client does.

    [[nodiscard]] virtual ClientState* client_state() { return nullptr; }

    /// Starts the threads that a hold needs, so that a lock is never granted without them.
    virtual void prepare() {}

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

    /// Sends a release that nobody waits for. If it is a hold's first, it comes with the `lease`
    /// and with how long that was still valid. Otherwise it repeats one that has failed.
    virtual void release_in_background(const std::shared_ptr<const LockConfig>& /*config*/,
                                       Request&& /*release*/,
                                       const std::shared_ptr<Lease>& /*lease*/,
                                       Time /*valid_until*/) {}

    /// Repeats a release in the background, once `when` has come.
    virtual void release_at(Time /*when*/, const std::shared_ptr<const LockConfig>& /*config*/,
                            const Request& /*release*/) {}

    /// Tells the Client's observer that the hold of a guard that has gone was passed on locally.
    virtual void report_passed_on(Lease& /*lease*/) {}

    /// What limits the requests of that urgency that are in flight to the server of `key`.
    [[nodiscard]] virtual FifoSemaphore* room_for(const std::string& /*key*/, Urgency /*urgency*/) {
        return nullptr;
    }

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
