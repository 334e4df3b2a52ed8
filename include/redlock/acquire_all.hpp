#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/backoff.hpp>
#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/runtime/server.hpp>
#include <redlock/guard.hpp>
#include <redlock/options.hpp>

#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace redlock {

namespace detail {
REDLOCK_LAZY_DECL std::vector<Guard> acquire_keys(const Server& server,
                                                  std::vector<std::string> keys,
                                                  const Options& options, RetryBudget budget,
                                                  const std::stop_token& stop);
} // namespace detail

/// Takes a `Mutex` on each distinct key, in sorted order, so that callers with overlapping keys do
/// not deadlock. The policy bounds the whole call. The guards come in that order and are all valid
/// on return; if it throws, as `Mutex::acquire` does, none is held. The keys may lie in any slots.
/// Keys that are free are taken together, in one round trip for each thousand. Events tell only of
/// the holds that it returns, and of the key that made it fail.
template <RetryPolicy Retry = ExponentialBackoff>
[[nodiscard]] std::vector<Guard> acquire_all(const detail::Server& server,
                                             std::vector<std::string> keys,
                                             const Options& options = {}, const Retry& retry = {},
                                             std::stop_token stop = {}) { // NOLINT(*-value-param)

    return detail::acquire_keys(server, std::move(keys), options,
                                detail::RetryBudget{retry, std::nullopt}, stop);
}

/// The same, with default options.
template <RetryPolicy Retry>
[[nodiscard]] std::vector<Guard> acquire_all(const detail::Server& server,
                                             std::vector<std::string> keys, const Retry& retry,
                                             std::stop_token stop = {}) {
    return acquire_all(server, std::move(keys), Options{}, retry, std::move(stop));
}

} // namespace redlock

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/acquire_all.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
