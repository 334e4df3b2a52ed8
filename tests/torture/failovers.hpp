#pragma once

#include "torture/stage.hpp"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace torture {

/// Notices each change of master, and writes in the history for how long docs/guarantees.md lets
/// the old master go on confirming holds. The checker excuses no overlap beyond that.
class Failovers {
public:
    /// Since when a master has been dead, or cut off from the majority that can replace it.
    struct Outage {
        const support::Redis* master = nullptr;
        Moment since = 0;
        bool dead = false;
        std::string workers_host{}; ///< The workers on this host are cut off with it.
    };

    /// A Client goes by the sentinels' word for this long at most.
    static constexpr std::chrono::milliseconds sentinel_notice{500};
    /// A Cluster's master that is cut off takes writes for this long at most.
    static constexpr std::chrono::milliseconds cluster_notice =
        failover_timeout * 3 / 2 + std::chrono::milliseconds{500};

    explicit Failovers(Stage& stage);

    /// Asks the servers. No server may be frozen.
    void look();
    /// Call `look` before an outage ends.
    void set_outage(Outage outage) { outage_ = std::move(outage); }
    /// Kills a master and starts it again at once, empty.
    void restart(support::Redis& master);

    [[nodiscard]] long count() const { return count_; }

private:
    /// A Cluster's node, when it last said that it was a replica.
    struct Follower {
        long master_port = 0;
        Moment seen = 0;
    };

    struct Promotion {
        const support::Redis* old_master;
        Moment from;
        std::vector<int> keys;
    };

    void ask_sentinels();
    void ask_nodes();
    [[nodiscard]] std::vector<int> keys_of(const support::Redis& master) const;
    [[nodiscard]] Promotion promoted(const support::Redis& old_master, const support::Redis& heir,
                                     Moment from);
    void record(const Promotion& promotion, int replicas,
                const std::function<Moment(const Role&)>& until);

    Stage& stage_;
    Outage outage_;
    long count_ = 0;

    const support::Redis* master_ = nullptr; ///< The one that most sentinels name.
    Moment unanimous_ = 0;                   ///< When none last named another.

    std::map<const support::Redis*, Follower> followers_;
    std::vector<Promotion> unheard_; ///< Their old masters have yet to step down.
};

} // namespace torture
