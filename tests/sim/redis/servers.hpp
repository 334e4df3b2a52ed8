#pragma once

#include "sim/redis/host.hpp"

#include <memory>
#include <set>
#include <utility>

namespace sim::redis {

enum class Version { v6_2, v7_0, v8 };

struct Settings {
    std::string host = "127.0.0.1"; ///< As sentinels and Cluster nodes announce it.
    int port = 6379;
    Version version = Version::v7_0;
    std::string user = "default";
    std::string password{}; ///< With none, nobody needs to log in.
    bool sentinel = false;
    bool replica_read_only = true;
    std::size_t min_replicas_to_write = 0;
    std::size_t max_clients = 10'000;
    bool out_of_memory = false;
    /// Commands that an ACL forbids, in lower case, such as "publish" or "client".
    std::set<std::string, std::less<>> denied{};
    /// The most microseconds by which the server is late to remove a key that nobody reads, and
    /// to end a WAIT that times out.
    std::int64_t lateness = 100'000;
};

/// What one sentinel believes. It changes only when the host changes it.
struct SentinelView {
    std::string name{};
    ServerId master = 0;
    std::int64_t epoch = 0;
    /// In the middle of a failover, the leader's GET-MASTER-ADDR-BY-NAME already names this one.
    std::optional<ServerId> promoted{};
    std::set<ServerId> replicas{};
    std::set<ServerId> peers{}; ///< The other sentinels.
    std::set<ServerId> down{};  ///< Those that it flags as s_down.
};

/// What a server starts with.
enum class Data {
    none,
    saved, ///< As at the last `save`.
    all,   ///< As when it stopped.
};

using Keys = std::map<std::string, Entry, std::less<>>;

/// The Cluster slot of a key.
unsigned slot_of(std::string_view key);

struct World;

/// All the servers of one simulation. Nothing fails over or migrates unless the host says so. The
/// host must not run a timer or deliver a message once this object has gone.
class Servers {
public:
    explicit Servers(Host& host);
    Servers(const Servers&) = delete;
    Servers& operator=(const Servers&) = delete;
    ~Servers();

    /// A running, empty master, or a sentinel.
    ServerId add(Settings settings);
    /// They may be changed at any time, except for `version` and `sentinel`.
    Settings& settings(ServerId server);

    // Connections. Bytes for a connection that the server has closed are ignored.

    /// False if the server is not running.
    bool connect(ServerId server, ConnectionId connection);
    void receive(ConnectionId connection, std::string_view bytes);
    /// The client has closed the connection.
    void disconnect(ConnectionId connection);
    /// Runs an operator's command, with no connection, login or ACL. It cannot block or subscribe.
    Reply execute(ServerId server, const Words& words, int database = 0);

    // What a checker can see.

    /// Null if there is no such key, or its time is over by that server's clock.
    [[nodiscard]] const Entry* find(ServerId server, std::string_view key, int database = 0) const;
    /// Includes keys whose time is over but which the server has not yet removed.
    [[nodiscard]] const Keys& keys(ServerId server, int database = 0) const;
    [[nodiscard]] bool running(ServerId server) const;
    /// Nothing if the server takes itself for a master.
    [[nodiscard]] std::optional<ServerId> master_of(ServerId server) const;
    /// Whether it is a replica that has applied all that its master has written.
    [[nodiscard]] bool caught_up(ServerId server) const;
    [[nodiscard]] std::size_t connections(ServerId server) const;
    /// Each channel counts once for each connection that is subscribed to it.
    [[nodiscard]] std::size_t subscriptions(ServerId server) const;

    // Faults of one server.

    /// Hangs up on everyone. Its role is kept for when it starts again.
    void stop(ServerId server);
    /// It has a new run id and no scripts, and answers LOADING for `loading` microseconds.
    void start(ServerId server, Data data, std::int64_t loading = 0);
    void save(ServerId server);
    void drop_connections(ServerId server);
    /// Tells the server to look again at when its next key expires.
    void clock_jumped(ServerId server);

    // Replication. Neither call closes a connection, unless it is in a WAIT: a sentinel follows
    // each with a `drop_connections`, and a hosted service may not.

    /// REPLICAOF. It refuses writes at once, and takes the master's data when those arrive.
    void replicate(ServerId replica, ServerId master);
    /// REPLICAOF NO ONE. What had not reached it is lost. Its old master notices nothing.
    void promote(ServerId replica);

    // Sentinel. A failover is `promote`, then `switch_master` on each sentinel and `replicate` on
    // each other server, in any order and at any pace.

    /// Makes these sentinels know each other, the master and its present replicas.
    void monitor(const std::string& name, ServerId master, const std::vector<ServerId>& sentinels);
    SentinelView& view(ServerId sentinel);
    /// The sentinel names that master from now on, and lists the old one as a replica.
    void switch_master(ServerId sentinel, ServerId master, std::int64_t epoch);

    // Cluster. There is one at most. Each node has its own map of the slots, and learns of a change
    // that it took no part in only by `gossip`.

    /// Shares the slots evenly among these masters. Their present replicas become nodes too.
    void form_cluster(const std::vector<ServerId>& masters);
    /// Adds a node with no slots. It may be a replica, or be made one later.
    void add_node(ServerId node);
    /// CLUSTER FORGET on all the others, and CLUSTER RESET on a node that has no slots.
    void forget_node(ServerId node);
    /// The master that has the slot by the newest configuration.
    [[nodiscard]] ServerId owner(unsigned slot) const;
    /// Marks the slot as migrating on its owner, and as importing on `target`.
    void begin_migration(unsigned slot, ServerId target);
    /// Moves one key, chosen by the dice. False if none is left, or either end is not running.
    bool migrate_key(unsigned slot);
    /// Moves the keys that are left, and tells the target that the slot is its own. The source
    /// answers ASK until its next `gossip`. False, with nothing done, if either end is not running.
    bool finish_migration(unsigned slot);
    /// Promotes a replica, and gives it its master's slots, with their migrations. The old master
    /// goes on serving them until its next `gossip`.
    void fail_over(ServerId replica);
    /// The node learns the newest configuration. If it or its master has been replaced, it becomes
    /// a replica of the successor.
    void gossip(ServerId node);
    /// While it is set, the node answers CLUSTERDOWN, as one does that is cut off from the others.
    void set_cluster_down(ServerId node, bool down);

private:
    std::unique_ptr<World> world_;
};

} // namespace sim::redis
