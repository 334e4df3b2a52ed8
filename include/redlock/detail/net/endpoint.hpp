#pragma once

#include <redlock/detail/net/connection_config.hpp>
#include <redlock/detail/net/idle_connections.hpp>
#include <redlock/detail/net/resolver.hpp>
#include <redlock/detail/net/server_state.hpp>
#include <redlock/detail/os/share.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// One server, as all of a Client's connections to it know it. What one connection finds out, it
/// records here through its `EndpointReport`, and the others follow.
template <class = void> struct Endpoint {
    Endpoint(Address where, ConnectionConfig how)
        : address{std::move(where)}, config{std::move(how)} {}

    /// Closes the idle connections now, and the others once they have had their replies.
    void disconnect() const {
        state.note_new_address(Clock::now());
        idle.close_all();
    }

    /// The server has left the deployment. If its address returns, that gets a new `Endpoint`.
    void forget() const {
        gone = true;
        disconnect();
    }

    Address address;
    ConnectionConfig config;
    std::string name = address.name();
    /// Whether the address came from a Cluster node or a sentinel, and not from the URL.
    bool announced =
        std::find(config.listed.begin(), config.listed.end(), address) == config.listed.end();

    std::shared_ptr<Resolver<>> resolver =
        std::make_shared<Resolver<>>(address, announced ? config.map_address : nullptr);
    mutable ServerState state;
    mutable IdleConnections<> idle;
    mutable std::atomic<bool> gone{false};
    /// How many of the I/O thread's own connections have had an answer and are still open.
    mutable std::atomic<int> shared_connections{0};
    /// How many calls of `ClientOptions::credentials` have yet to return.
    std::shared_ptr<std::atomic<int>> asking = share<std::atomic<int>>(0);
};

using Node = std::shared_ptr<const Endpoint<>>;

template <class = void> Node make_node(const Address& address, const ConnectionConfig& config) {
    return share<const Endpoint<>>(address, config);
}

} // namespace redlock::detail
