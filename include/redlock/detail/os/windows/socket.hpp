#pragma once

#include <redlock/detail/os/socket_types.hpp>
#include <redlock/detail/os/windows/descriptor.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace redlock::detail {

inline std::string socket_path_problem(std::string_view /*path*/) {
    return "Unix sockets are not supported on Windows; use redis://host:port";
}

inline FoundAddresses find_addresses(const std::string& host, int port, Hosts hosts) {
    win32::start_winsock();
    win32::AddressInfo hints{};
    hints.socket_type = win32::sock_stream;
    hints.flags = hosts == Hosts::numeric ? win32::ai_numerichost : 0;
    addrinfo* found = nullptr;
    if (const int error = win32::getaddrinfo(host.c_str(), std::to_string(port).c_str(),
                                             reinterpret_cast<const addrinfo*>(&hints), &found)) {
        return {.error = error_text(error), .no_such_name = error == win32::wsahost_not_found};
    }
    const auto free_list = [](addrinfo* list) { win32::freeaddrinfo(list); };
    const std::unique_ptr<addrinfo, decltype(free_list)> owner{found, free_list};
    FoundAddresses result;
    for (win32::AddressInfo entry{}; found != nullptr; found = entry.next) {
        std::memcpy(&entry, found, sizeof entry);
        result.addresses.emplace_back(entry.family, entry.address, entry.address_size);
    }
    return result;
}

inline void set_socket_option(int socket, int level, int name, int value) noexcept {
    win32::setsockopt(to_handle(socket), level, name, reinterpret_cast<const char*>(&value),
                      sizeof value);
}

inline int open_socket(int family) noexcept {
    const int socket = make_socket(family, win32::sock_stream);
    if (socket >= 0) {
        set_socket_option(socket, win32::ipproto_tcp, win32::tcp_nodelay, 1);
        set_socket_option(socket, win32::sol_socket, win32::so_keepalive, 1);
        set_socket_option(socket, win32::ipproto_tcp, win32::tcp_keepidle, 30);
        set_socket_option(socket, win32::ipproto_tcp, win32::tcp_keepintvl, 5);
    }
    return socket;
}

inline void close_socket(int socket) noexcept { win32::closesocket(to_handle(socket)); }

inline bool start_connecting(int socket, const SocketAddress& address) noexcept {
    return win32::connect(to_handle(socket),
                          reinterpret_cast<const sockaddr*>(address.bytes.data()),
                          static_cast<int>(address.size)) == 0 ||
           last_error() == win32::wsaewouldblock;
}

inline int pending_error(int socket) noexcept {
    int error = 0;
    int size = sizeof error;
    win32::getsockopt(to_handle(socket), win32::sol_socket, win32::so_error,
                      reinterpret_cast<char*>(&error), &size);
    return error;
}

/// Windows cannot say whether a socket blocks, so this is only for one that is known to.
class NonBlockingScope {
public:
    explicit NonBlockingScope(int socket) noexcept : socket_{socket} {
        set_blocking(socket_, false);
    }
    NonBlockingScope(const NonBlockingScope&) = delete;
    NonBlockingScope& operator=(const NonBlockingScope&) = delete;
    ~NonBlockingScope() { set_blocking(socket_, true); }

private:
    int socket_;
};

/// Winsock has no MSG_DONTWAIT.
using BorrowedSocketScope = NonBlockingScope;

inline Transfer transferred(int count) noexcept {
    if (count >= 0) {
        return {.bytes = static_cast<std::size_t>(count)};
    }
    const int error = last_error();
    return {.error = error == win32::wsaewouldblock ? would_block : error};
}

/// Winsock counts in `int`, and takes all of a send into its own memory or none of it.
constexpr int transfer_size(std::size_t size) noexcept {
    return static_cast<int>(std::min<std::size_t>(size, 1U << 20U));
}

inline Transfer send_now(int socket, std::string_view bytes) noexcept {
    return transferred(
        win32::send(to_handle(socket), bytes.data(), transfer_size(bytes.size()), 0));
}

inline Transfer receive_now(int socket, char* buffer, std::size_t size) noexcept {
    return transferred(win32::recv(to_handle(socket), buffer, transfer_size(size), 0));
}

/// Winsock leaves a socket unusable after a receive has timed out, so no receive ever waits.
inline bool set_receive_timeout(int /*socket*/) noexcept { return false; }

inline Transfer receive_with_timeout(int socket, char* buffer, std::size_t size) noexcept {
    return receive_now(socket, buffer, size);
}

} // namespace redlock::detail
