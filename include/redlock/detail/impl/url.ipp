#pragma once

#include <redlock/detail/net/url.hpp>
#include <redlock/url.hpp>

namespace redlock {

std::optional<TlsOptions> tls_options_of(std::string_view url) {
    const detail::Url parsed = detail::parse_url(url);
    if (!parsed.tls) {
        return std::nullopt;
    }
    return TlsOptions{.verify = parsed.verify.value_or(true)};
}

} // namespace redlock
