#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <string>

namespace redlock {

/// What `redlock::tls()` is made from. Files are PEM.
struct TlsOptions {
    /// The authorities to trust. Empty: the system's.
    std::string ca_file{};
    /// The client's certificate chain, for a server that asks for one.
    std::string cert_file{};
    /// Its unencrypted private key. Empty: it is in `cert_file`.
    std::string key_file{};
    /// The name to send and to verify, in place of each server's host. For servers whose
    /// certificates list neither the URL's host nor the one that they announce.
    std::string server_name{};
    /// False accepts any certificate, and so any impostor.
    bool verify = true;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
