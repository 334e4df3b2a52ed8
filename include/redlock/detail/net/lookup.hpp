#pragma once

#include <redlock/detail/os/socket.hpp>
#include <redlock/detail/protocol/fault.hpp>

#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// The addresses of a host, or why it has none.
struct Resolved {
    std::vector<SocketAddress> addresses{};
    Fault fault{};
    bool no_such_name = false; ///< The fault is the name server's answer, not its failure.
    std::string host{};        ///< The host that was resolved.
};

/// With port 0, `host` is the path of a Unix socket.
inline Resolved resolve(const std::string& host, int port, Hosts hosts) {
    FoundAddresses found = find_addresses(host, port, hosts);
    if (!found.error.empty()) {
        return {.fault = {Cause::broken, "cannot resolve: " + found.error},
                .no_such_name = found.no_such_name};
    }
    return {.addresses = std::move(found.addresses), .host = host};
}

} // namespace redlock::detail
