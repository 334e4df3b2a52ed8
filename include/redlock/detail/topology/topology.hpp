#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/base/signal.hpp>
#include <redlock/detail/net/request.hpp>

#include <memory>
#include <string>

namespace redlock::detail {

/// One waiter's means of being woken by the server.
class Listener {
public:
    Listener() = default;
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    virtual ~Listener() = default;

    /// What a script needs to wake this waiter: 's' for a shard channel or 'p' for a plain one, the
    /// message, and what follows the key in the channel's name. Empty while it cannot hear.
    /// With `subscribe` it sets about hearing, and its signal rings once it does.
    [[nodiscard]] virtual std::string bell(bool subscribe) = 0;
};

/// All that a lock knows of its servers. Safe for any number of threads.
class Topology {
public:
    Topology() = default;
    Topology(const Topology&) = delete;
    Topology& operator=(const Topology&) = delete;
    virtual ~Topology() = default;

    /// One try at `request`, redirects included, over by `deadline`.
    virtual Result call(const Request& request, Time deadline) = 0;

    /// Null where there is no connection to subscribe on. `key` must outlive the listener.
    [[nodiscard]] virtual std::unique_ptr<Listener> listen(const std::string& /*key*/,
                                                           Signal& /*signal*/) {
        return nullptr;
    }

    /// The server or servers of `key`, for messages.
    [[nodiscard]] virtual std::string describe(const std::string& key) = 0;

    /// Whether another try can succeed after a passing fault.
    [[nodiscard]] virtual bool reconnects() const noexcept { return false; }

    /// Whether answers are votes of independent servers.
    [[nodiscard]] virtual bool is_quorum() const noexcept { return false; }
};

} // namespace redlock::detail
