#pragma once

#include <redlock/detail/topology/borrowed.hpp>
#include <redlock/detail/topology/topology.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

class Lease;
class Lock;

/// The background work that only a Client does.
class Keeper {
public:
    Keeper() = default;
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
    virtual ~Keeper() = default;

    /// Renews the lease if its options say so, and announces its loss.
    virtual void keep(const std::shared_ptr<Lease>& lease) = 0;
    virtual void drop(Lease& lease) noexcept = 0;

    /// Goes on trying a release that its caller had no more time for.
    virtual void sweep(const Lock& lock, const std::string& token, const std::string& waiter) = 0;
};

/// What a lock is built on. A `redisContext*` and a `Client` both convert to it.
struct Server {
    Server(redisContext* context) // NOLINT(google-explicit-constructor)
        : topology{std::make_shared<Borrowed>(context)} {}

    /// `background` must be owned by `servers`.
    Server(std::shared_ptr<Topology> servers, Keeper* background) noexcept
        : topology{std::move(servers)}, keeper{background} {}

    std::shared_ptr<Topology> topology;
    Keeper* keeper = nullptr;
};

} // namespace redlock::detail
