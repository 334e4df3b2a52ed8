#pragma once

#include <redlock/detail/protocol/fault.hpp>

#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace redlock::detail {

struct SocketAddress {
    SocketAddress(const void* bytes, socklen_t length) noexcept : size{length} {
        std::memcpy(&address, bytes, size);
    }

    bool operator==(const SocketAddress& other) const noexcept {
        return size == other.size && std::memcmp(&address, &other.address, size) == 0;
    }

    sockaddr_storage address{};
    socklen_t size;
};

/// The addresses of a host, or why it has none.
struct Resolved {
    std::vector<SocketAddress> addresses{};
    Fault fault{};
    bool no_such_name = false; ///< The fault is the name server's answer, not its failure.
    std::string host{};        ///< The host that was resolved.
};

/// With port 0, `host` is the path of a Unix socket. It may block, unless `AI_NUMERICHOST` is set.
inline Resolved resolve(const std::string& host, int port, int flags) {
    Resolved resolved{.host = host};
    if (sockaddr_un local{}; port == 0) {
        local.sun_family = AF_UNIX;
        host.copy(local.sun_path, sizeof local.sun_path - 1);
        resolved.addresses.emplace_back(&local, socklen_t{sizeof local});
        return resolved;
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = flags;
    addrinfo* found = nullptr;
    if (const int error =
            ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
        return {.fault = {Cause::broken, std::string{"cannot resolve: "} + ::gai_strerror(error)},
                .no_such_name = error == EAI_NONAME};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, &::freeaddrinfo};
    for (; found != nullptr; found = found->ai_next) {
        resolved.addresses.emplace_back(found->ai_addr, found->ai_addrlen);
    }
    return resolved;
}

} // namespace redlock::detail
