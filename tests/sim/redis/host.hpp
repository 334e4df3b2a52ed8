#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// A model of Redis. It has no clock, thread, socket or randomness but what its Host gives it.
namespace sim::redis {

/// Servers are numbered from 0, in the order in which they were added.
using ServerId = std::size_t;
/// The host numbers connections. It starts at 1, and never uses a number twice.
using ConnectionId = std::uint64_t;
using Words = std::vector<std::string>;

using SortedSet = std::map<std::string, double, std::less<>>; ///< Each member's score.
using List = std::vector<std::string>;

/// What a key holds.
struct Entry {
    std::variant<std::string, SortedSet, List> value{};
    /// The last millisecond, by its server's wall clock, in which the key exists.
    std::optional<std::int64_t> expires_at{};

    bool operator==(const Entry&) const = default;
};

struct Reply {
    enum class Type { nil, number, text, status, error, array };

    Type type = Type::nil;
    std::int64_t number = 0;
    std::string text{};
    std::vector<Reply> items{};

    bool operator==(const Reply&) const = default;
};

enum class Cause {
    command,     ///< A client's command or script.
    expiry,      ///< The server has noticed that the key's time is over, which it may do late.
    replication, ///< A replica has applied a write of its master.
    failover,    ///< A replica has taken a full copy, or a Cluster node has lost the key's slot.
    restart,     ///< The server has started without the key, or with an older copy of it.
    migration,   ///< The key has left or reached this node of a Cluster.
};

/// What one atomic step did to one key. The states within a script are not shown.
struct Change {
    ServerId server;
    int database;
    const std::string& key;
    const Entry* before; ///< Null if there was no such key.
    const Entry* after;  ///< Null if there is none now.
    Cause cause;
    ConnectionId connection; ///< The sender of the command, or else 0.
};

/// What the servers need of the world around them. A call from the model may use the const
/// members of `Servers`, and must leave the others until it has returned.
class Host {
public:
    virtual ~Host() = default;

    /// That server's wall clock, in microseconds since 1970.
    virtual std::int64_t wall_clock(ServerId server) = 0;
    /// Calls `then` once, after that many microseconds. A timer is never cancelled.
    virtual void after(ServerId server, std::int64_t microseconds, std::function<void()> then) = 0;
    /// A number from 0 to `bound` - 1.
    virtual std::uint64_t roll(std::uint64_t bound) = 0;

    virtual void send(ConnectionId connection, std::string_view bytes) = 0;
    /// The server has closed the connection, after what it has sent, and has forgotten it.
    virtual void hang_up(ConnectionId connection) = 0;
    /// Carries a message between servers: writes to a replica, its acknowledgements, or a
    /// Cluster's Pub/Sub. The host calls `arrive` as late as it likes, but in order for each `from`
    /// and `to`. It drops none, since the model ignores what belongs to a link that has ended.
    virtual void carry(ServerId from, ServerId to, std::function<void()> arrive) = 0;

    /// Called for each key that a step has changed, once the whole step is over.
    virtual void changed(const Change& /*change*/) {}
    /// Called for each command of a client, after its changes. For WAIT, that is when it ends.
    virtual void executed(ServerId /*server*/, ConnectionId /*connection*/, const Words& /*words*/,
                          const Reply& /*reply*/) {}
    /// If so, `trace` gets a readable line for each command, each call in a script and each event.
    [[nodiscard]] virtual bool tracing() const { return false; }
    virtual void trace(ServerId /*server*/, std::string_view /*line*/) {}
};

} // namespace sim::redis
