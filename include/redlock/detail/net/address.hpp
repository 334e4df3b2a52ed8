#pragma once

#include <redlock/detail/text.hpp>

#include <string>

namespace redlock::detail {

/// A host and port or, with port 0, the path of a Unix socket.
struct Address {
    std::string host{};
    int port = 0;
    std::string hostname{}; ///< The name that a Cluster node announces beside its IP address.

    bool operator==(const Address& other) const noexcept {
        return host == other.host && port == other.port;
    }

    [[nodiscard]] std::string name() const {
        if (port == 0) {
            return printable(host);
        }
        const std::string shown = printable(host);
        return (contains(host, ":") ? '[' + shown + ']' : shown) + ':' + std::to_string(port);
    }
};

} // namespace redlock::detail
