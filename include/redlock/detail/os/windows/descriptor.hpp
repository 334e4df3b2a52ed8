#pragma once

#include <redlock/detail/os/refusal.hpp>
#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/os/windows/api.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <system_error>

namespace redlock::detail {

/// Descriptors are `int` here too. Windows promises that only 32 bits of a handle matter, and -1
/// becomes INVALID_SOCKET.
constexpr win32::Socket to_handle(int socket) noexcept {
    return static_cast<win32::Socket>(socket);
}

inline int last_error() noexcept { return win32::WSAGetLastError(); }

/// The commonest errors get the short words that the manual quotes, in any language of Windows.
inline std::string error_text(int number) {
    switch (number) {
    case win32::wsaeconnrefused: return "Connection refused";
    case win32::wsaeconnaborted:
    case win32::wsaeconnreset: return "Connection reset by peer";
    default: break;
    }
    std::string text = std::system_category().message(number);
    text.erase(text.find_last_not_of(".\r\n ") + 1);
    return text + " (Winsock error " + std::to_string(number) + ')';
}

struct Polled : win32::PollEntry {
    Polled(int socket, short wanted, short had) noexcept
        : PollEntry{to_handle(socket), wanted, had} {}
};
inline constexpr short poll_in = win32::pollrdnorm;
inline constexpr short poll_out = win32::pollwrnorm;

inline void poll_for(Polled* descriptors, std::size_t count, int milliseconds) noexcept {
    // With no socket to watch, WSAPoll fails at once where poll would sleep.
    if (win32::WSAPoll(reinterpret_cast<pollfd*>(descriptors), static_cast<unsigned long>(count),
                       milliseconds) < 0) {
        sleep_for(Millis{std::min(milliseconds, 10)});
    }
}

inline void set_blocking(int socket, bool blocking) noexcept {
    unsigned long non_blocking = blocking ? 0 : 1;
    win32::ioctlsocket(to_handle(socket), win32::fionbio, &non_blocking);
}

/// A non-blocking socket that no child process inherits; or -1, with `last_error` set.
inline int make_socket(int family, int type) noexcept {
    win32::start_winsock();
    const auto socket = static_cast<int>(
        win32::WSASocketW(family, type, 0, nullptr, 0,
                          win32::wsa_flag_overlapped | win32::wsa_flag_no_handle_inherit));
    if (socket >= 0) {
        set_blocking(socket, false);
    }
    return socket;
}

/// Only sockets can be polled, so this is a datagram socket on loopback. It is connected to itself,
/// and so takes datagrams from nobody else.
class PollEvent {
public:
    PollEvent() : socket_{make_socket(win32::af_inet, win32::sock_dgram)} {
        win32::Ipv4Address loopback{win32::af_inet, 0, {127, 0, 0, 1}, {}};
        auto* const address = reinterpret_cast<sockaddr*>(&loopback);
        int size = sizeof loopback;
        if (socket_ < 0 || win32::bind(to_handle(socket_), address, size) != 0 ||
            win32::getsockname(to_handle(socket_), address, &size) != 0 ||
            win32::connect(to_handle(socket_), address, size) != 0) {
            const int error = last_error();
            win32::closesocket(to_handle(socket_));
            throw system_refusal("a socket on loopback", error_text(error));
        }
    }
    PollEvent(const PollEvent&) = delete;
    PollEvent& operator=(const PollEvent&) = delete;
    ~PollEvent() { win32::closesocket(to_handle(socket_)); }

    [[nodiscard]] int descriptor() const noexcept { return socket_; }

    /// A datagram is dropped only when others are waiting, and then the socket is readable anyway.
    void set() const noexcept { win32::send(to_handle(socket_), "!", 1, 0); }

    void reset() const noexcept {
        for (char byte = 0; win32::recv(to_handle(socket_), &byte, 1, 0) > 0;) {
        }
    }

private:
    int socket_;
};

} // namespace redlock::detail
