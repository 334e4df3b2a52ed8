#pragma once

#include <redlock/detail/net/endpoint.hpp>

#include <string>
#include <vector>

namespace redlock::detail {

/// The servers that a router knows of at one moment.
struct Inventory {
    enum class Layout { single, cluster, unmapped_cluster, sentinel, quorum };

    Layout layout = Layout::single;
    std::vector<Node> masters{};
    std::vector<Node> replicas{}; ///< A Cluster's. Sentinels have to be asked for theirs.
    std::vector<Node> sentinels{};
    std::string master_name{}; ///< What the sentinels call the master.
    ConnectionConfig config{}; ///< For the replicas that the sentinels name.
    bool direct = false;       ///< The user has said that there is no other server.
    std::size_t unowned_slots = 0;
    int acknowledgements = 0; ///< How many replicas a grant needs, for want of sentinels.
};

} // namespace redlock::detail
