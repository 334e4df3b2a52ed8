#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
// From 3.2 on this includes <winsock2.h> on Windows, which needs the macros that are hidden next.
#include <openssl/ssl.h>

#include <redlock/detail/os/push_macros.hpp>

#include <redlock/client_options.hpp>
#include <redlock/detail/net/tls_context.hpp>
#include <redlock/tls_options.hpp>

#include <memory>

namespace redlock {

/// The value for `ClientOptions::tls`: TLS 1.2 or later through OpenSSL, with SNI. Link
/// `redlock::tls`, or `-lssl -lcrypto`. Throws `std::invalid_argument` for a file that cannot be
/// used. A certificate that either side refuses is later an `Errc::denied`.
///
/// Each new connection uses the files as they are then, or the last good ones while they cannot be
/// used. Including this header turns off OpenSSL's clean-up at exit (`OPENSSL_INIT_NO_ATEXIT`).
[[nodiscard]] inline Tls tls(const TlsOptions& options = {}) {
    return std::make_shared<const detail::OpenSsl>(options);
}

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
