// Compares the library's own declarations of Windows with the real headers, which here come after
// the library's. As the second source file of job.exe, it also shows that the headers link twice.

#include <redlock/mutex.hpp>

#if defined(_WINDOWS_) || defined(_WINSOCKAPI_)
#error "The library must not give a program the headers of Windows."
#endif

#include <winsock2.h>
#include <ws2tcpip.h>

#include <bcrypt.h>

#include <cstddef>
#include <type_traits>

bool is_free(redisContext* context) { return redlock::Mutex{context, "k"}.try_acquire().valid(); }

namespace win32 = redlock::detail::win32;

#define SAME_FUNCTION(name) static_assert(std::is_same_v<decltype(win32::name), decltype(::name)>)
SAME_FUNCTION(GetCurrentProcessId);
SAME_FUNCTION(QueryPerformanceCounter);
SAME_FUNCTION(QueryPerformanceFrequency);
SAME_FUNCTION(BCryptGenRandom);
SAME_FUNCTION(WSAGetLastError);
SAME_FUNCTION(WSAPoll);
SAME_FUNCTION(WSASocketW);
SAME_FUNCTION(WSAStartup);
SAME_FUNCTION(bind);
SAME_FUNCTION(closesocket);
SAME_FUNCTION(connect);
SAME_FUNCTION(freeaddrinfo);
SAME_FUNCTION(getaddrinfo);
SAME_FUNCTION(gethostname);
SAME_FUNCTION(getsockname);
SAME_FUNCTION(getsockopt);
SAME_FUNCTION(ioctlsocket);
SAME_FUNCTION(recv);
SAME_FUNCTION(send);
SAME_FUNCTION(setsockopt);

static_assert(win32::af_inet == AF_INET);
static_assert(win32::ai_numerichost == AI_NUMERICHOST);
static_assert(win32::bcrypt_use_system_preferred_rng == BCRYPT_USE_SYSTEM_PREFERRED_RNG);
static_assert(win32::fionbio == static_cast<long>(FIONBIO));
static_assert(win32::ipproto_tcp == IPPROTO_TCP);
static_assert(win32::pollrdnorm == POLLRDNORM);
static_assert(win32::pollwrnorm == POLLWRNORM);
static_assert(win32::so_error == SO_ERROR);
static_assert(win32::so_keepalive == SO_KEEPALIVE);
static_assert(win32::sock_dgram == SOCK_DGRAM);
static_assert(win32::sock_stream == SOCK_STREAM);
static_assert(win32::sol_socket == SOL_SOCKET);
#ifdef TCP_KEEPIDLE // MinGW 10 is older than these two.
static_assert(win32::tcp_keepidle == TCP_KEEPIDLE);
static_assert(win32::tcp_keepintvl == TCP_KEEPINTVL);
#endif
static_assert(win32::tcp_nodelay == TCP_NODELAY);
static_assert(win32::wsa_flag_no_handle_inherit == WSA_FLAG_NO_HANDLE_INHERIT);
static_assert(win32::wsa_flag_overlapped == WSA_FLAG_OVERLAPPED);
static_assert(win32::wsaeconnaborted == WSAECONNABORTED);
static_assert(win32::wsaeconnrefused == WSAECONNREFUSED);
static_assert(win32::wsaeconnreset == WSAECONNRESET);
static_assert(win32::wsaewouldblock == WSAEWOULDBLOCK);
static_assert(win32::wsahost_not_found == WSAHOST_NOT_FOUND);

#define SAME_FIELD(ours, our_field, theirs, their_field)                                           \
    static_assert(sizeof(win32::ours) == sizeof(theirs) &&                                         \
                  offsetof(win32::ours, our_field) == offsetof(theirs, their_field) &&             \
                  sizeof(win32::ours::our_field) == sizeof(theirs::their_field))
SAME_FIELD(PollEntry, fd, pollfd, fd);
SAME_FIELD(PollEntry, events, pollfd, events);
SAME_FIELD(PollEntry, revents, pollfd, revents);
SAME_FIELD(AddressInfo, flags, addrinfo, ai_flags);
SAME_FIELD(AddressInfo, family, addrinfo, ai_family);
SAME_FIELD(AddressInfo, socket_type, addrinfo, ai_socktype);
SAME_FIELD(AddressInfo, address_size, addrinfo, ai_addrlen);
SAME_FIELD(AddressInfo, address, addrinfo, ai_addr);
SAME_FIELD(AddressInfo, next, addrinfo, ai_next);
SAME_FIELD(Ipv4Address, family, sockaddr_in, sin_family);
SAME_FIELD(Ipv4Address, port, sockaddr_in, sin_port);
SAME_FIELD(Ipv4Address, host, sockaddr_in, sin_addr);

static_assert(sizeof(redlock::detail::Polled) == sizeof(pollfd));
static_assert(sizeof(redlock::detail::SocketAddress::bytes) >= sizeof(sockaddr_storage));
static_assert(sizeof(win32::StartupData) >= sizeof(WSADATA));
