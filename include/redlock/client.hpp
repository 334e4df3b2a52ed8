#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/client_options.hpp>
#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/runtime/server.hpp>
#include <redlock/error.hpp>
#include <redlock/finding.hpp>
#include <redlock/holder.hpp>
#include <redlock/options.hpp>
#include <redlock/stats.hpp>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock {

class Client;

namespace detail {

struct ClientAccess;

/// Three of the methods of `Client`. They are in a template so that only a file which calls them
/// compiles them.
template <class = void> class ClientBase {
public:
    /// Redlock: a lock is held while a majority of these independent servers says so. Waiters poll.
    /// Throws `Error` unless a majority answers, and `std::invalid_argument` if two are the same.
    [[nodiscard]] REDLOCK_DECL static Client quorum(const std::vector<std::string>& urls,
                                                    const ClientOptions& options = {});

    /// Asks every server whether it can admit two holders, or cannot do what locks with `options`
    /// need. The worst findings come first. Give one of your keys if an ACL limits them.
    ///
    /// It changes no data and no setting, and ends within twice `connect_timeout` and one
    /// `io_timeout`. What a server refuses, or that it is down, is a finding and not an `Error`.
    [[nodiscard]] REDLOCK_DECL std::vector<Finding> check(const Options& options = {},
                                                          std::string_view key = {}) const;

    /// This library's locks whose keys match `pattern`, sorted by key. The pattern is a glob as
    /// SCAN reads it: `*`, `?`, `[a-z]`, and `\` before a character that is meant literally. Locks
    /// of other libraries are left out, since they cannot be told from data.
    ///
    /// It goes through every master's keys a page at a time, so its time grows with their number.
    /// It reads the start of each matching string, which an evicting cache counts as a use of that
    /// key. A lock that is taken, released or moved meanwhile may be missed.
    ///
    /// It throws `Error` rather than leave a master out; of a quorum it needs a majority. Each
    /// answer may take two seconds. An ACL must allow SCAN and GETRANGE too, and keys that it hides
    /// are left out. An empty pattern throws `std::invalid_argument`.
    [[nodiscard]] REDLOCK_DECL std::vector<ListedLock> list(std::string_view pattern = "*") const;

protected:
    REDLOCK_DECL ClientBase(std::string_view url, const ClientOptions& options);
    explicit ClientBase(std::shared_ptr<Backend> core) noexcept : server_{std::move(core)} {}

    Server server_;
};

} // namespace detail

/// Connections to one deployment, for any number of locks and threads. Locks on a Client are
/// renewed in the background, told of their loss, and served in order. They try again after
/// transient faults (a reconnect, a failover) within the caller's time; a refused password or ACL
/// throws at once.
///
/// It is a cheap handle: copies share everything, and locks and guards keep it alive. After `fork`
/// the child's copy makes connections and threads of its own.
class Client : public detail::ClientBase<> {
public:
    /// Connects, unless it is `lazy`, or throws `Error`. A bad URL throws `std::invalid_argument`.
    ///
    ///     redis://[[user]:password@]host[:port][,host...][/db]    one server, or a Cluster
    ///     redis+sentinel://[[user]:password@]host[:port][,host...]/name[/db]
    ///     unix://[[user]:password@]/path[?db=N]
    ///
    /// `rediss://` and `rediss+sentinel://` insist on TLS: see `ClientOptions::tls`. The schemes
    /// and options of other clients are read too: see docs/reference.md.
    template <class = void>
    explicit Client(std::string_view url, const ClientOptions& options = {})
        : ClientBase{url, options} {}

    // Moving copies, so that no Client is ever empty.
    Client(const Client&) = default;
    Client& operator=(const Client&) = default;
    ~Client() = default;

    /// Figures for all of this Client's locks. It does no I/O.
    [[nodiscard]] REDLOCK_DECL Stats stats() const;

    /// Ends the use of this Client and of all its copies in this process.
    ///
    /// New and waiting acquires throw `Errc::cancelled`, the `try_` forms and `lock()` too. Holds
    /// are renewed as before, and get `grace` to be released. Those that remain are then told that
    /// they are lost; their keys stay until they are released, which still works, or expire.
    /// On return the Client has no thread left, except one that is stuck in a callback.
    template <class Rep, class Period>
    void shutdown(std::chrono::duration<Rep, Period> grace) const {
        shut_down(detail::to_duration(grace));
    }

    /// Lets a Client stand where a lock's constructor takes a server.
    operator detail::Server() const noexcept { // NOLINT(google-explicit-constructor)
        return server_;
    }

private:
    friend struct detail::ClientAccess;
    friend class ClientBase;

    explicit Client(std::in_place_t /*tag*/, std::shared_ptr<detail::Backend> core) noexcept
        : ClientBase{std::move(core)} {}

    REDLOCK_DECL void shut_down(detail::Duration grace) const;
};

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/client.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
