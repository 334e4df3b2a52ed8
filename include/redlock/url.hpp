#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/tls_options.hpp>

#include <optional>
#include <string_view>

namespace redlock {

/// The TLS settings that a URL asks for, or nothing if it asks for no TLS. A Client never lets its
/// URL turn verification off. A program that does trust the URL with that choice passes the result
/// to `redlock::tls()`. A bad URL throws `std::invalid_argument`.
[[nodiscard]] REDLOCK_DECL std::optional<TlsOptions> tls_options_of(std::string_view url);

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/url.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
