#pragma once

#include "support/redis.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace support {

/// Where the servers of a `Deployment` run, and how many.
struct Placement {
    std::function<Host()> next_host = [] { return Host{}; };
    Words settings{}; ///< For every server and sentinel.
    int sentinel_replicas = 1;
};

/// Real servers in one of the shapes that a Client can use.
class Deployment {
public:
    enum class Shape {
        single,   ///< One server.
        cluster,  ///< Three masters, each with a replica.
        sentinel, ///< A master, a replica and three sentinels, whose password is "watch" + theirs.
        quorum,   ///< Five independent servers.
    };

    /// Returns once it is ready. A silent master is failed over after `failover_ms`.
    explicit Deployment(Shape shape, const Security& security = {}, int failover_ms = 30'000,
                        Placement placement = {});

    [[nodiscard]] Shape shape() const { return shape_; }
    [[nodiscard]] const Security& security() const { return security_; }
    [[nodiscard]] std::string sentinel_password() const;

    /// How many replicas each master has.
    [[nodiscard]] int replicas() const;

    /// Five for a quorum, and otherwise one.
    [[nodiscard]] Words urls() const;

    /// The servers that keep data. In a Cluster, number 3 + n starts as the replica of number n.
    [[nodiscard]] std::vector<Redis*> servers() const;
    [[nodiscard]] std::vector<Redis*> sentinels() const;
    [[nodiscard]] Redis* at_port(long port) const;

    /// Where `key` is written now: five servers for a quorum, and otherwise one.
    [[nodiscard]] std::vector<Redis*> masters_of(const std::string& key) const;

    /// Resumes or starts every server, and waits until all agree and every replica is in step.
    void heal();
    /// Whether all servers agree and every replica is in step.
    [[nodiscard]] bool healthy() const;

    /// Cluster: marks the slot of `key` as migrating to `target`. No key moves yet.
    void begin_migration(const std::string& key, Redis& target) const;
    /// Cluster: moves one key of a migrating slot.
    void migrate(const std::string& key, Redis& target) const;
    /// Cluster: moves the slot's remaining keys, and gives it to `target`.
    void finish_migration(const std::string& key, Redis& target) const;

private:
    void form_cluster(int failover_ms);
    void form_sentinels(int failover_ms);
    [[nodiscard]] std::unique_ptr<Redis> place(Words settings, const Security& security) const;
    [[nodiscard]] Redis& witness() const;

    Shape shape_;
    Security security_;
    Placement placement_;
    std::vector<std::unique_ptr<Redis>> servers_;
    std::vector<std::unique_ptr<Redis>> sentinels_;
    std::map<std::string, Redis*> by_node_id_;
};

/// A Cluster of one node, which has every slot. Returns once it takes writes.
std::unique_ptr<Redis> whole_cluster(Words settings = {}, const Security& security = {});

} // namespace support
