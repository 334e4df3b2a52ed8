#pragma once

#include <redlock/detail/net/lookup.hpp>
#include <redlock/detail/net/stream.hpp>
#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/text.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// A host and port or, with port 0, the path of a Unix socket.
struct Address {
    std::string host{};
    int port = 0;

    bool operator==(const Address&) const = default;

    [[nodiscard]] std::string name() const {
        if (port == 0) {
            return printable(host);
        }
        const std::string shown = printable(host);
        return (contains(host, ":") ? '[' + shown + ']' : shown) + ':' + std::to_string(port);
    }
};

/// The seam that keeps OpenSSL out of every header but `tls.hpp`.
class Encryption {
public:
    Encryption() = default;
    Encryption(const Encryption&) = delete;
    Encryption& operator=(const Encryption&) = delete;
    virtual ~Encryption() = default;

    [[nodiscard]] virtual std::unique_ptr<Stream> wrap(std::unique_ptr<Stream> socket,
                                                       const std::string& host) const = 0;
};

/// What every new connection to a server needs, so that a reconnect restores all of it.
struct Access {
    std::string user{};
    std::string password{};
    int database = 0;
    std::shared_ptr<const Encryption> encryption{};
    Span connect_timeout{};
    bool identify = false; ///< Ask the server for its run id.
    HelperThreads* helpers = nullptr;

    /// A copy for one process, whose blocking calls go to `threads`.
    [[nodiscard]] Access with(HelperThreads& threads) const {
        Access copy = *this;
        copy.helpers = &threads;
        return copy;
    }
};

/// One server, as all of a Client's connections to it know it.
struct Endpoint {
    Endpoint(Address where, Access how) : address{std::move(where)}, access{std::move(how)} {}

    Address address;
    Access access;
    std::string name = address.name();
    mutable Resolver resolver;
};

using Node = std::shared_ptr<const Endpoint>;

inline Node make_node(const Address& address, const Access& access) {
    return std::make_shared<const Endpoint>(address, access);
}

} // namespace redlock::detail
