#pragma once

#include <cerrno>
#include <csignal>
#include <string_view>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>

namespace redlock::detail {

inline void set_socket_option(int socket, int level, int name, int value) noexcept {
    ::setsockopt(socket, level, name, &value, sizeof value);
}

/// A non-blocking stream socket that is closed on `exec`; or -1, with `errno` set.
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

/// `send`, without blocking or SIGPIPE, whatever the socket's own settings.
inline ssize_t send_without_waiting(int socket, std::string_view bytes) noexcept {
#ifdef __APPLE__
    const NonBlockingScope scope{socket};
    return ::send(socket, bytes.data(), bytes.size(), 0);
#else
    return ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
#endif
}

} // namespace redlock::detail
