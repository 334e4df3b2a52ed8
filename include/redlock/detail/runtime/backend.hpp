#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <memory>
#include <span>
#include <string>

namespace redlock::detail {

class Lease;

/// One waiter's means of being woken by the server.
class Subscription {
public:
    virtual ~Subscription() = default;

    /// Starts to subscribe, unless that has been done. The waiter is woken when it takes effect.
    /// Returns the wake address: 's' for a shard channel or 'p' for a plain one, the message to
    /// publish, and what follows the key in the channel's name. It is empty while the waiter cannot
    /// hear. Without `subscribe`, it only uses a subscription that other waiters have made.
    [[nodiscard]] virtual std::string wake_address(bool subscribe) = 0;

    /// Whether a message has come since the last call.
    [[nodiscard]] virtual bool take_message() noexcept = 0;
};

/// All that a lock needs from a context or a Client. Safe for any number of threads.
class Backend {
public:
    virtual ~Backend() = default;

    [[nodiscard]] virtual Topology topology() const noexcept = 0;

    /// The server or servers of `key`, for messages.
    [[nodiscard]] virtual std::string describe(const std::string& key) = 0;

    /// Tries each exchange once, following redirects, and blocks until each has its result.
    virtual void send(std::span<Exchange> exchanges) = 0;

    // The rest is background work, which only a Client does.

    /// Starts the threads that a hold needs, so that a lock is never granted without them.
    virtual void prepare() {}

    /// Renews the lease if its settings say so, and announces its loss, until it is dropped.
    virtual void keep(const std::shared_ptr<Lease>& /*lease*/) {}
    virtual void drop(Lease& /*lease*/) noexcept {}

    /// Goes on trying a release that its caller had no more time for.
    virtual void clean_up(const std::shared_ptr<const LockConfig>& /*config*/,
                          Request&& /*release*/) {}

    /// Null where there is no connection to subscribe on. `key` must outlive the subscription.
    [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(const std::string& /*key*/,
                                                                  Waker& /*waker*/) {
        return nullptr;
    }
};

} // namespace redlock::detail
