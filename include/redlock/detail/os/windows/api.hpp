#pragma once

// The part of Windows that the library calls. It is declared here because <winsock2.h> cannot
// follow a <windows.h> that has included the old <winsock.h>, and would give thousands of macros to
// a program that wants neither. The tests compare it with the real headers.

#include <array>
#include <cstddef>
#include <cstdint>

// A function must have the same parameter types here as in the headers of Windows.
struct addrinfo;
struct pollfd;
struct sockaddr;
struct WSAData;
struct _WSAPROTOCOL_INFOW;
union _LARGE_INTEGER;

namespace redlock::detail::win32 {

using Socket = std::uintptr_t;

extern "C" {
// clang-format off
__declspec(dllimport) unsigned long __stdcall GetCurrentProcessId();
__declspec(dllimport) int __stdcall QueryPerformanceCounter(_LARGE_INTEGER*);
__declspec(dllimport) int __stdcall QueryPerformanceFrequency(_LARGE_INTEGER*);

long __stdcall BCryptGenRandom(void*, unsigned char*, unsigned long, unsigned long);

__declspec(dllimport) int __stdcall WSAGetLastError();
__declspec(dllimport) int __stdcall WSAPoll(pollfd*, unsigned long, int);
__declspec(dllimport) Socket __stdcall WSASocketW(int, int, int, _WSAPROTOCOL_INFOW*, unsigned, unsigned long);
__declspec(dllimport) int __stdcall WSAStartup(unsigned short, WSAData*);
__declspec(dllimport) int __stdcall bind(Socket, const sockaddr*, int);
__declspec(dllimport) int __stdcall closesocket(Socket);
__declspec(dllimport) int __stdcall connect(Socket, const sockaddr*, int);
__declspec(dllimport) void __stdcall freeaddrinfo(addrinfo*);
__declspec(dllimport) int __stdcall getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**);
__declspec(dllimport) int __stdcall gethostname(char*, int);
__declspec(dllimport) int __stdcall getsockname(Socket, sockaddr*, int*);
__declspec(dllimport) int __stdcall getsockopt(Socket, int, int, char*, int*);
__declspec(dllimport) int __stdcall ioctlsocket(Socket, long, unsigned long*);
__declspec(dllimport) int __stdcall recv(Socket, char*, int, int);
__declspec(dllimport) int __stdcall send(Socket, const char*, int, int);
__declspec(dllimport) int __stdcall setsockopt(Socket, int, int, const char*, int);
// clang-format on
}

// Each constant has the name of its macro, in lower case.
inline constexpr int af_inet = 2;
inline constexpr int ai_numerichost = 4;
inline constexpr unsigned long bcrypt_use_system_preferred_rng = 2;
inline constexpr long fionbio = static_cast<long>(0x8004667EUL);
inline constexpr int ipproto_tcp = 6;
inline constexpr short pollrdnorm = 0x100;
inline constexpr short pollwrnorm = 0x10;
inline constexpr int so_error = 0x1007;
inline constexpr int so_keepalive = 8;
inline constexpr int sock_dgram = 2;
inline constexpr int sock_stream = 1;
inline constexpr int sol_socket = 0xFFFF;
inline constexpr int tcp_keepidle = 3;
inline constexpr int tcp_keepintvl = 17;
inline constexpr int tcp_nodelay = 1;
inline constexpr unsigned long wsa_flag_no_handle_inherit = 0x80;
inline constexpr unsigned long wsa_flag_overlapped = 1;
inline constexpr int wsaeconnaborted = 10053;
inline constexpr int wsaeconnrefused = 10061;
inline constexpr int wsaeconnreset = 10054;
inline constexpr int wsaewouldblock = 10035;
inline constexpr int wsahost_not_found = 11001;

/// Laid out as `pollfd`.
struct PollEntry {
    Socket fd;
    short events;
    short revents;
};

/// Laid out as `addrinfo`.
struct AddressInfo {
    int flags;
    int family;
    int socket_type;
    int protocol;
    std::size_t address_size;
    char* canonical_name;
    sockaddr* address;
    addrinfo* next;
};

/// Laid out as `sockaddr_in`.
struct Ipv4Address {
    unsigned short family;
    unsigned short port;
    std::array<unsigned char, 4> host;
    std::array<char, 8> padding;
};

/// Has room for a `WSAData`.
using StartupData = std::array<std::uint64_t, 64>;

/// Starts Winsock. It is never stopped, since a guard with static storage may need it after `main`.
/// If it fails, so does the next call of Winsock, and with an error that says why.
inline void start_winsock() noexcept {
    static StartupData data;
    [[maybe_unused]] static const int error = WSAStartup(0x0202, reinterpret_cast<WSAData*>(&data));
}

} // namespace redlock::detail::win32
