#include "connect.hpp"

#ifdef REDLOCK_CLI_TLS
#include <redlock/tls.hpp>
#endif

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <strings.h>

namespace cli {

namespace {

std::string from_environment(const char* name, const char* otherwise = "") {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

bool is_encrypted(const std::string& url) {
    const std::size_t start = std::min(url.find_first_not_of(" \t\r\n"), url.size());
    return ::strncasecmp(url.c_str() + start, "rediss", 6) == 0;
}

redlock::Tls make_tls([[maybe_unused]] const redlock::TlsOptions& options) {
#ifdef REDLOCK_CLI_TLS
    return redlock::tls(options);
#else
    throw std::invalid_argument{"redlock: this build has no TLS; install OpenSSL's headers "
                                "(Debian: libssl-dev) and build it again"};
#endif
}

} // namespace

redlock::Client connect(const Arguments& arguments) {
    std::vector<std::string> urls = arguments.urls;
    if (urls.empty()) {
        urls.push_back(from_environment("REDIS_URL", "redis://localhost"));
    }
    redlock::ClientOptions options{.password = from_environment("REDLOCK_PASSWORD"),
                                   .sentinel_password =
                                       from_environment("REDLOCK_SENTINEL_PASSWORD")};
    const redlock::TlsOptions& tls = arguments.tls;
    if (std::any_of(urls.begin(), urls.end(), is_encrypted) ||
        !(tls.ca_file + tls.cert_file + tls.key_file + tls.server_name).empty()) {
        options.tls = make_tls(tls);
    }
    return urls.size() == 1 ? redlock::Client{urls.front(), options}
                            : redlock::Client::quorum(urls, options);
}

} // namespace cli
