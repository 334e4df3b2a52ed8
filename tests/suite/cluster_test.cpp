// What is particular to Redis Cluster: slots, migration and failover.

#include "suite/common.hpp"

namespace suite {

class Cluster : public testing::Test {
protected:
    explicit Cluster(int failover_ms = 30'000) : cluster{Shape::cluster, {}, failover_ms} {}

    [[nodiscard]] Redis& master_of(const std::string& key) const {
        return *cluster.masters_of(key).front();
    }

    /// A master that does not have `key`.
    [[nodiscard]] Redis& elsewhere(const std::string& key) const {
        return *cluster.servers()[&master_of(key) == cluster.servers()[0] ? 1 : 0];
    }

    [[nodiscard]] std::string key_on(const Redis& master) const {
        for (int number = 0;; ++number) {
            if (&master_of(std::to_string(number)) == &master) {
                return std::to_string(number);
            }
        }
    }

    Deployment cluster;
};

TEST_F(Cluster, AnySeedLeadsToEveryMasterAndAFreeLockCostsTwoRequests) {
    const Port unused;
    const std::string dead = "127.0.0.1:" + std::to_string(unused.number());
    const Client client{"redis://" + dead + ',' + cluster.servers()[4]->address()};
    for (std::size_t index = 0; index < 3; ++index) {
        const Redis& master = *cluster.servers()[index];
        Mutex mutex{client, key_on(master)};
        Monitor monitor{master};
        EXPECT_EQ(mutex.acquire().release(), Release::released);
        EXPECT_EQ(monitor.take().size(), 2U);
        EXPECT_EQ(master.info("errorstat_MOVED"), "");
    }
    EXPECT_TRUE(fails_with(Errc::server, [&] { const Client other{cluster.urls()[0] + "/1"}; },
                           {"database 1"}));
    cluster.servers()[0]->kill();
    EXPECT_TRUE(granted(
        Mutex{Client{cluster.servers()[1]->url()}, key_on(*cluster.servers()[2])}.acquire()));
}

TEST_F(Cluster, AUserWhoMayNotSeeTheMapFollowsRedirects) {
    for (const Redis* const node : cluster.servers()) {
        (*node)({"ACL", "SETUSER", "app", "on", ">pw", "~*", "&*", "+@all", "-cluster"});
    }
    const Client client{cluster.urls()[0], {.user = "app", .password = "pw"}};
    for (int number = 0; number < 20; ++number) {
        EXPECT_EQ(Mutex(client, std::to_string(number)).acquire().release(), Release::released);
    }
}

TEST_F(Cluster, KeysWithBracesQueueAndFenceWithoutSharingState) {
    const Client client = client_of(cluster);
    std::vector<Guard> held;
    std::vector<std::unique_ptr<Mutex<>>> locks;
    std::vector<std::future<Guard>> waiters;
    for (const std::string key : {"{a}b", "a}b", "{}", "a{b", "a", "{a}", "{}{a}", "}{"}) {
        Mutex<>& mutex = *locks.emplace_back(std::make_unique<Mutex<>>(client, key));
        EXPECT_GT(held.emplace_back(mutex.acquire()).fence(), 0U);
        waiters.push_back(waiting_for(mutex));
        EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == 1; })) << key;
    }
    const auto total = [&](auto count) {
        return count(*cluster.servers()[0]) + count(*cluster.servers()[1]) +
               count(*cluster.servers()[2]);
    };
    EXPECT_EQ(total([](const Redis& node) { return node({"DBSIZE"}).number; }), 8 * 3);
    EXPECT_TRUE(eventually([&] { return total(std::mem_fn(&Redis::channels)) == 8; }));
    // Where there are shard channels, no message is broadcast.
    const Redis& node = master_of("a");
    const bool sharded = node({"PUBSUB", "SHARDCHANNELS"}).type != Reply::Type::error;
    EXPECT_EQ(node({"PUBSUB", "CHANNELS"}).items.empty(), sharded);
    for (std::size_t index = 0; index < held.size(); ++index) {
        EXPECT_EQ(held[index].release(), Release::released);
        EXPECT_GT(waiters[index].get().fence(), held[index].fence());
    }
}

TEST_F(Cluster, LocksKeepWorkingAtEveryStageOfAMigration) {
    const Client client = client_of(cluster);
    for (const bool key_moves : {false, true}) {
        const std::string key = key_moves ? "moves" : "stays";
        Redis& target = elsewhere(key);
        EventLog log;
        Mutex mutex{client, key, {.ttl = 3s, .on_event = log.sink()}};
        Guard guard = mutex.acquire();
        auto early = waiting_for(mutex);
        ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
        cluster.begin_migration(key, target);
        if (key_moves) {
            cluster.migrate(key, target);
        }
        const std::uint64_t fence = guard.fence();
        EXPECT_TRUE(eventually([&] { return !log.of(Event::Kind::renewed).empty(); }));
        target({"SCRIPT", "FLUSH"}); // ASKING must be sent again after NOSCRIPT.
        EXPECT_TRUE(guard.extend(4s));
        EXPECT_EQ(guard.release(), Release::released);
        guard = early.get();
        EXPECT_GT(guard.fence(), fence);
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_TRUE(granted(redlock::Semaphore{client, key, 2}.try_acquire()));
        EXPECT_TRUE(granted(redlock::SharedMutex{client, key}.try_acquire_shared()));

        guard = mutex.try_acquire();
        auto late = waiting_for(mutex);
        cluster.finish_migration(key, target);
        EXPECT_TRUE(eventually([&] { return target.channels() > 0 && waiters_of(mutex) == 1; }));
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_TRUE(granted(late.get()));
        EXPECT_TRUE(log.of(Event::Kind::error).empty());
    }
}

TEST_F(Cluster, AHungNodeHoldsUpOnlyItsOwnLocks) {
    const Client client = client_of(cluster, {.max_connections = 1});
    Redis& hung = master_of("k");
    const std::string other = key_on(elsewhere("k"));
    const Guard doomed = Mutex{client, "k", {.ttl = 6s, .io_timeout = 1min}}.acquire();
    const Guard healthy = Mutex{client, other, {.ttl = 1'500ms}}.acquire();
    hung.freeze();
    Mutex stuck{client, "{k}2", {.io_timeout = 1min}};
    auto blocked = waiting_for(stuck);
    Mutex free{client, '{' + other + "}2"};
    EXPECT_TRUE(throughout(6s, [&] { return healthy.valid() && granted(free.try_acquire()); }));
    EXPECT_FALSE(doomed.valid());
    hung.resume();
}

class ClusterFailover : public Cluster, public testing::WithParamInterface<std::string> {
protected:
    ClusterFailover() : Cluster{1'500} {}
};

TEST_P(ClusterFailover, TheHolderAndItsWaiterFindTheNewMaster) {
    Redis& old_master = *cluster.servers()[0]; // Also the only seed.
    Redis& replica = *cluster.servers()[3];
    const std::string key = key_on(old_master);
    EventLog log;
    Guard guard =
        Mutex{client_of(cluster), key, {.ttl = 12s, .io_timeout = 1s, .on_event = log.sink()}}
            .acquire();
    ASSERT_TRUE(guard.extend(2min));
    Mutex mutex{client_of(cluster), key, {.io_timeout = 1s}};
    auto waiter = std::async([&] { return mutex.try_acquire_for(2min); });
    ASSERT_TRUE(eventually([&] { return replica({"DBSIZE"}).number == 2; }));

    if (GetParam() == "manual") {
        fail_over(replica);
    } else {
        GetParam() == "killed" ? old_master.kill() : old_master.freeze();
    }
    ASSERT_TRUE(eventually([&] { return replica.info("role") == "master"; }, 1min));
    const std::size_t renewals = log.of(Event::Kind::renewed).size();
    EXPECT_TRUE(eventually([&] { return log.of(Event::Kind::renewed).size() > renewals; }));
    EXPECT_TRUE(eventually([&] { return replica.channels() == 1; }));
    EXPECT_EQ(guard.release(), Release::released);
    const Guard next = waiter.get();
    EXPECT_EQ(replica({"GET", key}).text, next.token());
    EXPECT_TRUE(GetParam() != "manual" || eventually([&] { return old_master.channels() == 0; }));
}

INSTANTIATE_TEST_SUITE_P(Cluster, ClusterFailover, testing::Values("manual", "killed", "frozen"),
                         [](const auto& how) { return how.param; });

} // namespace suite
