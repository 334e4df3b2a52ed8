#pragma once

#include "sim/os/network.hpp"
#include "sim/world/plan.hpp"

#include <optional>

namespace sim {

/// A server's wall clock.
class ServerClock {
public:
    [[nodiscard]] Duration read() const;
    /// When it will show `reading`, unless it jumps.
    [[nodiscard]] Time when(Duration reading) const;

    Duration offset = 1'800'000'000s;
    std::int64_t drift = 0; ///< In millionths.
};

/// The servers of the plan, and their world.
class Deployment final : public redis::Host {
public:
    struct Node {
        ServerClock clock{};
        std::size_t group = 0; ///< A master and its replicas.
        /// Another server has taken its place, though it may still act as a master.
        bool deposed = false;
        bool forgotten = false; ///< It has left the Cluster for good.
        Time lagging_until{};   ///< Nothing from other servers reaches it.
    };

    static constexpr const char* master_name = "main";
    static constexpr const char* primary_name = "primary.test";

    Deployment();

    /// The master that has, or should have, this key. On a quorum it is just the first server.
    [[nodiscard]] ServerId home_of(std::string_view key) const;
    [[nodiscard]] bool is_true_master(ServerId server) const;
    [[nodiscard]] std::vector<ServerId> replicas_of(ServerId master) const;
    /// A Cluster that has forgotten a node has too few replicas for some locks.
    [[nodiscard]] bool lacks_replicas() const {
        return std::ranges::any_of(nodes, &Node::forgotten);
    }
    /// In a failover, a Client may be led to the new master and then back to the old.
    [[nodiscard]] bool has_two_masters() const {
        return std::ranges::any_of(nodes, &Node::deposed);
    }
    /// "host:port", as a user would write it.
    [[nodiscard]] std::string address_of(ServerId server);
    /// The servers that have data come first, and then the sentinels.
    [[nodiscard]] std::size_t data_servers() const { return nodes.size() - sentinels.size(); }

    redis::Servers servers{*this};
    std::vector<Node> nodes;
    std::vector<ServerId> masters; ///< Of each group.
    std::vector<ServerId> sentinels;
    std::string password;
    Time logins_refused_until = long_ago;
    /// A Client that was refused tracking, by a server without memory, may poll until then.
    Time untracked_until = long_ago;
    bool clocks_differ = false;
    Duration set_back{}; ///< The sum of all the backward jumps.

private:
    ServerId add(std::size_t group, bool sentinel);

    std::int64_t wall_clock(ServerId server) override;
    void after(ServerId server, std::int64_t microseconds, std::function<void()> then) override;
    std::uint64_t roll(std::uint64_t bound) override { return sim::roll(bound); }
    void send(redis::ConnectionId connection, std::string_view bytes) override;
    void hang_up(redis::ConnectionId connection) override { network.hang_up(connection); }
    void carry(ServerId from, ServerId to, std::function<void()> arrive) override;
    void changed(const redis::Change& change) override;
    void executed(ServerId server, redis::ConnectionId connection, const redis::Words& words,
                  const redis::Reply& reply) override;
    [[nodiscard]] bool tracing() const override;
    void trace(ServerId server, std::string_view line) override;

    void run_unless_frozen(ServerId server, std::function<void()> action);
    void deliver_next(ServerId from, ServerId to);

    std::map<std::pair<ServerId, ServerId>, std::deque<std::pair<Time, std::function<void()>>>>
        in_transit_;
};

inline std::optional<Deployment> deployment;

} // namespace sim
