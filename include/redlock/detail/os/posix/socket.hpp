#pragma once

#include <redlock/detail/os/posix/descriptor.hpp>
#include <redlock/detail/os/socket_types.hpp>

#include <cerrno>
#include <csignal>
#include <memory>
#include <string>
#include <string_view>

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace redlock::detail {

/// Why no Unix socket can be reached at `path`; empty if one can.
inline std::string socket_path_problem(std::string_view path) {
    constexpr std::size_t longest = sizeof sockaddr_un{}.sun_path - 1;
    return path.size() > longest
               ? "the socket's path is longer than " + std::to_string(longest) + " bytes"
               : "";
}

/// With port 0, `host` is the path of a Unix socket.
inline FoundAddresses find_addresses(const std::string& host, int port, Hosts hosts) {
    FoundAddresses result;
    if (sockaddr_un local{}; port == 0) {
        local.sun_family = AF_UNIX;
        host.copy(local.sun_path, sizeof local.sun_path - 1);
        result.addresses.emplace_back(AF_UNIX, &local, sizeof local);
        return result;
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = hosts == Hosts::numeric ? AI_NUMERICHOST : 0;
    addrinfo* found = nullptr;
    if (const int error =
            ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
        return {.error = ::gai_strerror(error), .no_such_name = error == EAI_NONAME};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, &::freeaddrinfo};
    for (; found != nullptr; found = found->ai_next) {
        result.addresses.emplace_back(found->ai_family, found->ai_addr, found->ai_addrlen);
    }
    return result;
}

inline void set_socket_option(int socket, int level, int name, int value) noexcept {
    ::setsockopt(socket, level, name, &value, sizeof value);
}

/// A non-blocking stream socket that is closed on `exec`; or -1, with `last_error` set.
inline int open_socket(int family) noexcept {
#ifdef __APPLE__
    constexpr int keepalive_idle = TCP_KEEPALIVE;
    const int socket = ::socket(family, SOCK_STREAM, 0);
    if (socket >= 0) {
        ::fcntl(socket, F_SETFD, FD_CLOEXEC);
        ::fcntl(socket, F_SETFL, O_NONBLOCK);
    }
#else
    constexpr int keepalive_idle = TCP_KEEPIDLE;
    const int socket = ::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
#endif
    if (socket >= 0 && family != AF_UNIX) {
        set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        // Keeps firewalls from forgetting an idle connection, and finds out if one has.
        set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_socket_option(socket, IPPROTO_TCP, keepalive_idle, 30);
        set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    }
    return socket;
}

inline void close_socket(int socket) noexcept { ::close(socket); }

/// False, with `last_error` set, if the attempt has failed at once.
inline bool start_connecting(int socket, const SocketAddress& address) noexcept {
    return ::connect(socket, reinterpret_cast<const sockaddr*>(address.bytes.data()),
                     static_cast<socklen_t>(address.size)) == 0 ||
           errno == EINPROGRESS;
}

inline int pending_error(int socket) noexcept {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
}

/// While this exists, this thread's calls on a socket neither block nor raise SIGPIPE.
class NonBlockingScope {
public:
    explicit NonBlockingScope(int socket) noexcept
        : socket_{socket}, flags_{::fcntl(socket, F_GETFL)} {
        ::fcntl(socket_, F_SETFL, flags_ | O_NONBLOCK);
#ifdef __APPLE__
        quiet_before_ = ::fcntl(socket_, F_GETNOSIGPIPE);
        ::fcntl(socket_, F_SETNOSIGPIPE, 1);
#else
        sigemptyset(&pipe_);
        sigaddset(&pipe_, SIGPIPE);
        ::pthread_sigmask(SIG_BLOCK, &pipe_, &mask_);
#endif
    }
    NonBlockingScope(const NonBlockingScope&) = delete;
    NonBlockingScope& operator=(const NonBlockingScope&) = delete;

    ~NonBlockingScope() {
        const int error = errno;
#ifdef __APPLE__
        ::fcntl(socket_, F_SETNOSIGPIPE, quiet_before_);
#else
        if (sigismember(&mask_, SIGPIPE) == 0) {
            const timespec no_wait{};
            ::sigtimedwait(&pipe_, nullptr, &no_wait);
            ::pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
        }
#endif
        ::fcntl(socket_, F_SETFL, flags_);
        errno = error;
    }

private:
    int socket_;
    int flags_;
#ifdef __APPLE__
    int quiet_before_ = 0;
#else
    sigset_t pipe_{};
    sigset_t mask_{};
#endif
};

/// While this exists, `send_now` and `receive_now` work on a blocking socket that is not from
/// `open_socket`. Here they always do.
class BorrowedSocketScope {
public:
    explicit BorrowedSocketScope(int /*socket*/) noexcept {}
};

inline Transfer transferred(ssize_t count) noexcept {
    if (count >= 0) {
        return {.bytes = static_cast<std::size_t>(count)};
    }
    return {.error = errno == EAGAIN || errno == EINTR ? would_block : errno};
}

/// Sends what it can, without blocking or SIGPIPE.
inline Transfer send_now(int socket, std::string_view bytes) noexcept {
#ifdef __APPLE__
    const NonBlockingScope scope{socket};
    return transferred(::send(socket, bytes.data(), bytes.size(), 0));
#else
    return transferred(::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
#endif
}

inline Transfer receive_now(int socket, char* buffer, std::size_t size) noexcept {
    return transferred(::recv(socket, buffer, size, MSG_DONTWAIT));
}

/// Makes `receive_with_timeout` wait up to 10 ms for bytes on a connected socket. False if it
/// cannot.
inline bool set_receive_timeout(int socket) noexcept {
    const timeval soon{0, 10'000};
    return ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &soon, sizeof soon) == 0 &&
           ::fcntl(socket, F_SETFL, 0) == 0;
}

inline Transfer receive_with_timeout(int socket, char* buffer, std::size_t size) noexcept {
    return transferred(::recv(socket, buffer, size, 0));
}

} // namespace redlock::detail
