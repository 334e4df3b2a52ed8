#pragma once

#include "sim/redis/interpreter.hpp"
#include "sim/redis/resp.hpp"
#include "sim/redis/servers.hpp"

#include <deque>

/// The state of the model, and what each of its files offers to the others.
namespace sim::redis {

using Names = std::set<std::string, std::less<>>;
using Databases = std::map<int, Keys>;
using Listeners = std::map<std::string, std::set<ConnectionId>, std::less<>>;

/// A WAIT that has not ended.
struct Wait {
    Words words;
    std::int64_t replicas = 0;
    std::uint64_t serial = 0;
};

/// A connection, as its server sees it.
struct Client {
    ConnectionId id = 0; ///< An operator has 0.
    ServerId server = 0;
    Reader input{};
    int database = 0;
    bool logged_in = false;
    bool asking = false;
    std::uint64_t written_up_to = 0; ///< The replication offset that its WAIT waits for.
    std::optional<Wait> wait{};
    Names channels{};
    Names shard_channels{};
    std::optional<ConnectionId> tracking{}; ///< Where its invalidations go; 0 is nowhere.

    [[nodiscard]] bool subscribed() const { return !channels.empty() || !shard_channels.empty(); }
};

/// The state of one key. It is empty if there is no such key.
struct KeyState {
    int database = 0;
    std::string key{};
    std::optional<Entry> entry{};
};

struct Message {
    bool sharded = false;
    std::string channel{};
    std::string text{};
};

/// A replica, as its master sees it.
struct Follower {
    ServerId server = 0;
    std::uint64_t link = 0;
    std::optional<std::uint64_t> acknowledged{}; ///< Empty until it has taken its copy.
    std::optional<std::int64_t> silent_since{};  ///< Since when it has owed an acknowledgement.
};

inline constexpr unsigned slot_count = 16384;

/// Who has which slots, by one configuration.
struct SlotMap {
    std::map<unsigned, ServerId> ranges{};  ///< The first slot of each range, and its master.
    std::map<ServerId, ServerId> masters{}; ///< Each node's master, which is itself for a master.

    [[nodiscard]] ServerId owner(unsigned slot) const {
        return std::prev(ranges.upper_bound(slot))->second;
    }
};

struct ClusterNode {
    SlotMap map{};
    std::map<unsigned, ServerId> migrating{}; ///< Each slot's target.
    std::set<unsigned> importing{};
    bool down = false;
};

struct Server {
    ServerId id = 0;
    Settings settings{};
    bool running = true;
    bool loading = false;
    std::uint64_t run = 0; ///< Changes whenever it stops or starts.
    Databases databases{};
    Databases saved{};
    Names scripts{}; ///< Their digests.
    std::set<ConnectionId> clients{};
    Listeners channels{};
    Listeners shard_channels{};
    Listeners tracked{};
    std::optional<std::int64_t> sweep_for{}; ///< The expiry for which a timer is running.

    std::optional<ServerId> master{};
    std::uint64_t link = 0;                 ///< Names its present connection to its master.
    std::optional<std::uint64_t> applied{}; ///< Its master's offset; empty until it has a copy.
    std::uint64_t offset = 0;               ///< How many steps it has offered to its replicas.
    std::vector<Follower> followers{};

    std::optional<ClusterNode> cluster{};
    SentinelView view{};

    [[nodiscard]] bool is(Version version) const { return settings.version == version; }
    /// Forty hex digits that differ for each server and each `serial`.
    [[nodiscard]] std::string name(std::uint64_t serial = 0) const;
};

struct World {
    explicit World(Host& its_host) : host{its_host} {}

    Host& host;
    std::deque<Server> servers;
    std::map<ConnectionId, Client> clients;
    SlotMap newest_slots;
    Interpreter interpreter;
    std::uint64_t serial = 0; ///< The last number that was given to a run, a link or a WAIT.

    void trace(const Server& server, std::string_view line) {
        if (host.tracing()) {
            host.trace(server.id, line);
        }
    }
};

/// By how many microseconds the server is late for its next timer.
inline std::int64_t lateness(World& world, const Server& server) {
    const auto most = static_cast<std::uint64_t>(server.settings.lateness);
    return static_cast<std::int64_t>(world.host.roll(most + 1));
}

// step.cpp

/// One atomic step of a server, in which time stands still. All changes to keys go through one.
class Step {
public:
    Step(World& its_world, Server& its_server, Cause cause, ConnectionId sender = 0);

    World& world;
    Server& server;
    const std::int64_t microseconds;
    const std::int64_t milliseconds;
    /// A replica on Redis 6.2 hides expired keys only from plain reads, and not from scripts.
    bool sees_expired = false;

    /// Null if there is no such key. A master removes the key if its time is over.
    const Entry* find(int database, const std::string& key);
    /// Counts as a write even if it changes nothing. With no entry, it removes the key.
    void put(int database, const std::string& key, std::optional<Entry> entry);
    /// Replaces all the server's data.
    void load(const Databases& databases);
    /// Sends a message to the replicas, together with this step's writes.
    void replicate(Message message) { messages_.push_back(std::move(message)); }
    /// Tells the host, the trackers and the replicas what has changed.
    void finish();

private:
    [[nodiscard]] bool has_written(int database, const std::string& key) const;
    void invalidate(const std::string& key);
    void report(const KeyState& before, const Entry* after, Cause cause);

    Cause cause_;
    ConnectionId sender_;
    std::vector<KeyState> expired_;
    std::vector<KeyState> written_; ///< Each key as it was before its first write.
    std::vector<Message> messages_;
    Words own_invalidations_;
};

inline bool is_over(const Entry& entry, std::int64_t milliseconds) {
    return entry.expires_at && milliseconds > *entry.expires_at;
}
/// The entry, whether or not its time is over.
const Entry* stored(const Server& server, int database, std::string_view key);
/// Starts a timer for the first key to expire, unless one is running for it.
void plan_sweep(World& world, Server& server);

// connections.cpp

/// Runs the commands that have arrived, until one blocks.
void serve(World& world, ConnectionId connection);
void send(World& world, ConnectionId connection, const Reply& reply);
void answer(World& world, const Client& client, const Words& words, const Reply& reply);
void forget(World& world, ConnectionId connection);
void hang_up(World& world, ConnectionId connection);

// pubsub.cpp

/// Returns how many clients of this server got it.
std::int64_t deliver(World& world, Server& server, const Message& message);
/// Tells a client that has tracked these keys that they have changed.
void send_invalidation(World& world, ConnectionId reader, const Reply& keys);
void invalidate_all(World& world, Server& server);
void unsubscribe_all(Server& server, Client& client);
/// Ends the subscriptions to a shard channel, as when its slot has moved.
void close_shard_channel(World& world, Server& server, const std::string& channel);

// replication.cpp

void follow(World& world, Server& replica, ServerId master);
void stop_following(World& world, Server& replica);
/// Ends the links of a server that is stopping or changing its master.
void cut_links(World& world, Server& server);
/// Makes the links of a server that has started.
void restore_links(World& world, Server& server);
void feed_replicas(World& world, Server& server, const std::vector<KeyState>& writes,
                   const std::vector<Message>& messages);
std::size_t good_replicas(const Step& step);

// cluster.cpp

/// Why a Cluster node does not serve some keys.
struct Redirect {
    enum class Kind { moved, ask, try_again, cross_slot, down };

    Kind kind;
    std::string error;
};

/// `names` are keys, or else shard channels.
std::optional<Redirect> redirect(Step& step, const Client& client, const Words& names,
                                 bool channels);
/// Carries a message to the other nodes that it is for.
void broadcast(World& world, const Server& origin, const Message& message);

} // namespace sim::redis
