#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/connection_event.hpp>
#include <redlock/options.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace redlock {

namespace detail {
class Encryption;
} // namespace detail

/// TLS settings, made by `redlock::tls()` in `<redlock/tls.hpp>`. Copies share one OpenSSL context.
using Tls = std::shared_ptr<const detail::Encryption>;

/// A login. With no user, it is the server's default user's.
struct Credentials {
    std::string user{};
    std::string password{};
};

/// The settings of a Client. A value out of range throws `std::invalid_argument`.
struct ClientOptions {
    /// Bounds the constructor, and each later connection with its TLS handshake and login.
    std::chrono::milliseconds connect_timeout{2'000};
    /// How many connections to each server the callers use. When they outnumber the connections,
    /// their requests are pipelined. Waking adds a connection, renewal may add one, and client
    /// tracking adds two.
    int max_connections = 8;
    /// If not empty, these replace the URL's.
    std::string user{};
    std::string password{};
    /// For the sentinels themselves. The URL's credentials are the master's.
    std::string sentinel_user{};
    std::string sentinel_password{};
    /// If set, every TCP connection is encrypted, whatever the URL's scheme. `rediss://` needs it.
    Tls tls{};
    /// If set, it is asked for each login, in place of `user`, `password` and the URL's; but not
    /// for the sentinels'. It runs on a thread of its own, perhaps on several at once, and must not
    /// use this Client. If it throws or takes longer than `connect_timeout`, only that login fails,
    /// and is tried again. The end of the Client waits for it to return.
    std::function<Credentials()> credentials{};
    /// The constructor does not connect, so a service can start before its server does.
    bool lazy = false;
    /// Use the URL's one address and no other, whatever the server announces: a tunnel or a proxy.
    bool direct = false;
    /// Turns a "host:port" that a Cluster node or a sentinel announces into one that can be reached
    /// from here. An empty result keeps the address. It runs as `credentials` does.
    std::function<std::string(const std::string&)> map_address{};
    /// What `Waiting::automatic` means for this Client's locks.
    Waiting waiting = Waiting::automatic;
    /// Gets the events of every lock of this Client, after the lock's own `Options::on_event` and
    /// under the same rules.
    std::function<void(const Event&)> on_event{};
    /// Runs on a callback thread. What it throws is dropped.
    std::function<void(const ConnectionEvent&)> on_connection{};
    /// If set, it takes the place of `tls` for the sentinels, and `nullptr` means that they have no
    /// TLS. The URL's scheme then speaks only for the master.
    std::optional<Tls> sentinel_tls{};
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
