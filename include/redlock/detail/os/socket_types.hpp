#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

namespace redlock::detail {

/// The bytes of any kind of `sockaddr`.
struct SocketAddress {
    SocketAddress(int its_family, const void* address, std::size_t length) noexcept
        : family{its_family}, size{length} {
        std::memcpy(bytes.data(), address, size);
    }

    bool operator==(const SocketAddress&) const = default;

    int family;
    std::size_t size;
    alignas(8) std::array<std::byte, 128> bytes{};
};

/// Whether a lookup may ask a name server, and so may block.
enum class Hosts { numeric, any };

/// The addresses of a host, or why it has none.
struct FoundAddresses {
    std::vector<SocketAddress> addresses{};
    std::string error{};
    bool no_such_name = false; ///< The error is the name server's answer, not its failure.
};

/// Stands in for an error number where a call has not failed, but cannot finish yet.
inline constexpr int would_block = -1;

/// What a send or a receive came to. With neither bytes nor an error, the peer has closed.
struct Transfer {
    std::size_t bytes = 0;
    int error = 0;
};

} // namespace redlock::detail
