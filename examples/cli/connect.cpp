#include "connect.hpp"

#include "text.hpp"

#include <redlock/url.hpp>
#ifdef REDLOCK_CLI_TLS
#include <redlock/tls.hpp>
#endif

#include <cstdlib>
#include <stdexcept>

namespace cli {

namespace {

std::string from_environment(const char* name, const char* otherwise = "") {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

redlock::Tls make_tls([[maybe_unused]] const redlock::TlsOptions& options) {
#ifdef REDLOCK_CLI_TLS
    return redlock::tls(options);
#else
    throw std::invalid_argument{"redlock: this build has no TLS; install OpenSSL's headers "
                                "(Debian: libssl-dev) and build it again"};
#endif
}

/// Null if neither the arguments nor the URLs ask for TLS.
redlock::Tls tls_for(const Arguments& arguments, const std::vector<std::string>& urls) {
    redlock::TlsOptions tls = arguments.tls;
    bool encrypted =
        !tls.verify || !(tls.ca_file + tls.cert_file + tls.key_file + tls.server_name).empty();
    std::size_t unverified = 0;
    for (const std::string& url : urls) {
        if (const auto asked = redlock::tls_options_of(url)) {
            encrypted = true;
            unverified += asked->verify ? 0U : 1U;
        }
    }
    if (tls.verify && unverified != 0 && unverified != urls.size()) {
        throw std::invalid_argument{
            "redlock: ssl_cert_reqs=none must be in every URL of a quorum, or in none"};
    }
    tls.verify = tls.verify && unverified == 0;
    return encrypted ? make_tls(tls) : nullptr;
}

redlock::Client open_client(const std::vector<std::string>& urls,
                            const redlock::ClientOptions& options) {
    return urls.size() == 1 ? redlock::Client{urls.front(), options}
                            : redlock::Client::quorum(urls, options);
}

/// Takes from `password` the quotes and the line end that an env file or a secret leaves on it.
/// False if it had none.
bool tidy(std::string& password) {
    const std::size_t before = password.size();
    password = std::string{unquoted(password)};
    return password.size() != before;
}

} // namespace

redlock::Client connect(const Arguments& arguments) {
    std::vector<std::string> urls = arguments.urls;
    if (urls.empty()) {
        urls.push_back(from_environment("REDIS_URL", "redis://localhost"));
    }
    redlock::ClientOptions options{.password = from_environment("REDLOCK_PASSWORD"),
                                   .sentinel_password =
                                       from_environment("REDLOCK_SENTINEL_PASSWORD"),
                                   .tls = tls_for(arguments, urls),
                                   .direct = arguments.direct};
    if (!arguments.address_map.empty()) {
        options.map_address = arguments.address_map;
    }
    if (arguments.password_file) {
        arguments.password_file->apply(options, urls);
    }
    try {
        return open_client(urls, options);
    } catch (const redlock::Error& error) {
        // A password may really have such characters, so it was first tried as it is.
        const bool own = !arguments.password_file && tidy(options.password);
        const bool sentinels = tidy(options.sentinel_password);
        if (error.code() != redlock::Errc::denied || !(own || sentinels)) {
            throw;
        }
    }
    return open_client(urls, options);
}

} // namespace cli
