#pragma once

#include "support/deployment.hpp"

#include <redlock/client.hpp>
#include <redlock/tls.hpp>

namespace support {

inline redlock::Tls tls_for(const Certificates& certificates) {
    return redlock::tls({.ca_file = certificates.authority(),
                         .cert_file = certificates.certificate(),
                         .key_file = certificates.key()});
}

/// A Client of any deployment, with the credentials that it needs. Link redlock::tls.
/// `urls`, if any, replace the deployment's own.
inline redlock::Client client_of(const Deployment& deployment, redlock::ClientOptions options = {},
                                 Words urls = {}) {
    urls = urls.empty() ? deployment.urls() : urls;
    options.sentinel_password = deployment.sentinel_password();
    if (const auto& certificates = deployment.security().certificates) {
        options.tls = tls_for(*certificates);
    }
    return deployment.shape() == Deployment::Shape::quorum ? redlock::Client::quorum(urls, options)
                                                           : redlock::Client{urls.front(), options};
}

} // namespace support
