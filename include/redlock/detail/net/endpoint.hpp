#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/base/text.hpp>
#include <redlock/detail/net/stream.hpp>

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
};

struct Endpoint {
    Address address;
    Access access;
    std::string name;
};

using Node = std::shared_ptr<const Endpoint>;

inline Node make_node(const Address& address, const Access& access) {
    return std::make_shared<const Endpoint>(Endpoint{address, access, address.name()});
}

} // namespace redlock::detail
