#include <redlock/tls.hpp>

// This needs the macros that the <winsock2.h> behind OpenSSL's headers has defined.
#include <ws2tcpip.h>

#include "common.hpp"

namespace windows {

TEST(Tls, AHoldIsRenewedOverAVerifiedConnection) {
    const std::string url = host("start tls").at(0);
    const Words files = host("certificates");
    const redlock::Tls tls =
        redlock::tls({.ca_file = files.at(0), .cert_file = files.at(1), .key_file = files.at(2)});
    Mutex mutex{Client{url, {.connect_timeout = 20s, .tls = tls}}, "k", {.ttl = 2s}};
    Guard guard = mutex.acquire();
    EXPECT_TRUE(lasts(guard, 3s));
    EXPECT_EQ(guard.release(), Release::released);
}

TEST(Tls, AnUnknownAuthorityIsRefusedWithAdvice) {
    const std::string url = host("start tls").at(0);
    const auto connect = [&] {
        return Client{url, {.connect_timeout = 20s, .tls = redlock::tls()}};
    };
    EXPECT_TRUE(mentions(failure(Errc::denied, connect), "TlsOptions::ca_file"));
}

} // namespace windows
