#pragma once

#include <redlock/detail/config.hpp>
#include <redlock/detail/net/hiredis.hpp>

#include <memory>
#include <utility>

namespace redlock::detail {

class Backend;

/// What a lock is built on. A `redisContext*` and a `Client` both convert to it.
struct Server {
    REDLOCK_LAZY_DECL Server(redisContext* context); // NOLINT(google-explicit-constructor)
    explicit Server(std::shared_ptr<Backend> client) noexcept : backend{std::move(client)} {}

    std::shared_ptr<Backend> backend;
};

} // namespace redlock::detail
