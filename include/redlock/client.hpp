#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20

#include <redlock/client_options.hpp>
#include <redlock/detail/runtime/server.hpp>
#include <redlock/error.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock {

/// Connections to one deployment, for any number of locks and threads. Locks on a Client are
/// renewed in the background, told of their loss, and served in order. They ride out transient
/// faults (a reconnect, a failover) within the caller's time; a refused password or ACL throws at
/// once.
///
/// It is a cheap handle: copies share everything, and locks and guards keep it alive. After `fork`
/// the child's copy makes connections and threads of its own.
class Client {
public:
    /// Connects, or throws `Error`; a bad URL throws `std::invalid_argument`.
    ///
    ///     redis://[[user]:password@]host[:port][,host...][/db]    one server, or a Cluster
    ///     redis+sentinel://[[user]:password@]host[:port][,host...]/name[/db]
    ///     unix://[[user]:password@]/path[?db=N]
    ///
    /// `rediss://` and `rediss+sentinel://` insist on TLS: see `ClientOptions::tls`.
    REDLOCK_DECL explicit Client(std::string_view url, const ClientOptions& options = {});

    /// Redlock: a lock is held while a majority of these independent servers says so. Waiters poll.
    /// Throws `Error` unless a majority answers, and `std::invalid_argument` if two are the same.
    [[nodiscard]] REDLOCK_DECL static Client quorum(const std::vector<std::string>& urls,
                                                    const ClientOptions& options = {});

    // Moving copies, so that no Client is ever empty.
    Client(const Client&) = default;
    Client& operator=(const Client&) = default;
    ~Client() = default;

    /// Lets a Client stand where a lock's constructor takes a server.
    operator detail::Server() const noexcept { // NOLINT(google-explicit-constructor)
        return server_;
    }

private:
    explicit Client(std::in_place_t /*tag*/, std::shared_ptr<detail::Backend> core) noexcept
        : server_{std::move(core)} {}

    detail::Server server_;
};

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/runtime/client.ipp>
#endif
#endif
