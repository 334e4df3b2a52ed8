// A promoted master has no replica at first, and refuses whatever needs one. That passes.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

namespace suite {

class Promotion : public testing::Test {
protected:
    explicit Promotion(const Words& settings = {}) {
        replica = replica_of(master, settings);
        for (const std::string& line : settings) {
            const std::size_t space = line.find(' ');
            master({"CONFIG", "SET", line.substr(0, space), line.substr(space + 1)});
        }
        sentinel = sentinel_of(master.port(), 1);
        await_acquaintance(*sentinel, 1, 1);
    }

    [[nodiscard]] Client client() const { return Client{sentinel_url({sentinel->address()})}; }

    void fail_over() {
        master.kill();
        wait_for("a failover", [&] { return names(*sentinel, *replica); });
    }

    /// Brings the old master back, as a replica of the new one.
    void rejoin() {
        master.start();
        master({"REPLICAOF", "127.0.0.1", std::to_string(replica->port())});
    }

    Redis master;
    std::unique_ptr<Redis> replica;
    std::unique_ptr<Redis> sentinel;
};

TEST_F(Promotion, AWaiterThatNeedsAReplicaTriesUntilItsDeadlineAndLeavesTheKeyFreeMeanwhile) {
    const Options options{.replicas = 1, .io_timeout = 600ms};
    fail_over();
    const Stopwatch watch;
    EXPECT_TRUE(fails_with(Errc::not_replicated,
                           [&] {
                               (void)Mutex{client(), "k", options}.try_acquire_for(1'500ms);
                           },
                           {replica->address(), "0 of 1"}));
    EXPECT_GE(watch.ms(), 1'400);
    EXPECT_TRUE(eventually([&] { return (*replica)({"EXISTS", "k"}).number == 0; }));

    Mutex mutex{client(), "k", options};
    auto waiter = waiting_for(mutex);
    ASSERT_EQ(waiter.wait_for(700ms), std::future_status::timeout);
    EXPECT_TRUE(granted(Mutex{client(), "k"}.try_acquire_for(10s)));
    rejoin();
    const Guard guard = waiter.get();
    EXPECT_EQ(master({"GET", "k"}).text, guard.token());
}

class PromotionWithMinReplicas : public Promotion {
protected:
    PromotionWithMinReplicas() : Promotion{{"min-replicas-to-write 1"}} {}
};

TEST_F(PromotionWithMinReplicas, AWaiterAndAReleaseRideOutTheTimeWithoutAReplica) {
    const Client holder = client(); // It goes on releasing after the guard has given up.
    Guard guard = Mutex{holder, "k", {.ttl = 1h, .io_timeout = 500ms}}.acquire();
    Mutex mutex{client(), "k", {.waiting = Waiting::poll}};
    auto waiter = std::async([&] { return mutex.try_acquire_for(1min); });
    ASSERT_TRUE(eventually([&] { return (*replica)({"EXISTS", "k"}).number == 1; }));
    fail_over();
    // Redis 6.2 lets scripts write whatever min-replicas-to-write says.
    const bool refused =
        (*replica)({"EVAL", "return redis.call('DEL', 'x')", "0"}).type == Reply::Type::error;
    EXPECT_EQ(guard.release(), refused ? Release::unknown : Release::released);
    // There the waiter gets in if its SET was cut off, because it then tries with a script.
    ASSERT_TRUE(waiter.wait_for(1s) == std::future_status::timeout || !refused);
    rejoin();
    const Guard next = waiter.get();
    EXPECT_EQ((*replica)({"GET", "k"}).text, next.token());
}

TEST(PromotionNotNeeded, AReplicaThatIsAwayForASecondDelaysCallsAndFailsNone) {
    const Redis master;
    const auto replica = replica_of(master);
    master({"CONFIG", "SET", "min-replicas-to-write", "1"});
    const Client client{master.url()};
    Guard guard = Mutex{client, "held", {.ttl = 1h, .replicas = 1, .io_timeout = 20s}}.acquire();
    replica->kill();
    ASSERT_TRUE(eventually([&] { return master({"DEL", "x"}).text.starts_with("NOREPLICAS"); }));
    Mutex mutex{client, "k"};
    auto waiter = waiting_for(mutex);
    auto release = std::async([&] { return guard.release(); });
    EXPECT_EQ(waiter.wait_for(1s), std::future_status::timeout);
    replica->start();
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_EQ(release.get(), Release::released);
}

TEST(PromotionNotNeeded, OnOneServerAWaiterOutlastsAReplicaThatHasAcknowledgedBefore) {
    const Redis master;
    const auto replica = replica_of(master);
    Mutex mutex{Client{master.url()}, "k", {.replicas = 1, .io_timeout = 900ms}};
    EXPECT_TRUE(granted(mutex.acquire()));
    replica->freeze();
    auto waiter = waiting_for(mutex);
    EXPECT_EQ(waiter.wait_for(1'500ms), std::future_status::timeout);
    replica->resume();
    EXPECT_TRUE(granted(waiter.get()));
}

} // namespace suite
