// Clients that outlive every server that their URL names, or that are not told of the servers.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

namespace suite {

/// A Cluster of one shard, which grows and shrinks by hand.
class ReplacementInACluster : public testing::Test {
protected:
    static Words settings() {
        return {"cluster-enabled yes", "cluster-node-timeout 1000",
                "user app on >pw ~* &* +@all -cluster",
                "user plain on >pw ~* +set +get +del +eval +evalsha"};
    }

    /// Returns once `master` lists the new replica in its slot map.
    static std::unique_ptr<Redis> joining(const Redis& master) {
        auto replica = std::make_unique<Redis>(settings());
        (*replica)({"CLUSTER", "MEET", "127.0.0.1", std::to_string(master.port())});
        const Words replicate{"CLUSTER", "REPLICATE", master({"CLUSTER", "MYID"}).text};
        wait_for("a node to join", [&] { return (*replica)(replicate).text == "OK"; });
        wait_for("a replica to be listed", [&] {
            master({"INCR", "writes"});
            const Reply map = master({"CLUSTER", "SLOTS"});
            return std::any_of(map[0].items.begin(), map[0].items.end(), [&](const Reply& entry) {
                return entry[1].number == replica->port();
            });
        });
        return replica;
    }

    static void promote(const Redis& replica) {
        fail_over(replica, {.takeover = true});
        wait_for("a new master", [&] { return replica({"SET", "up", "1"}).text == "OK"; });
    }

    std::unique_ptr<Redis> first = whole_cluster(settings());
};

TEST_F(ReplacementInACluster, AClientOfOneKeyLearnsOfNodesThatNoRedirectNames) {
    Mutex mutex{Client{first->url()}, "k"};
    const auto works = [&] { return granted(mutex.try_acquire_for(10s)); };
    const auto second = joining(*first);
    promote(*second);
    ASSERT_TRUE(eventually([&] { return first->info("role") == "slave"; }));
    EXPECT_TRUE(works());
    first->kill();
    const auto third = joining(*second);
    EXPECT_TRUE(throughout(3s, works));
    second->kill();
    promote(*third);
    EXPECT_TRUE(works());
}

TEST_F(ReplacementInACluster, WithoutTheMapSeveralHostsServeAndAFailoverIsFollowed) {
    const auto second = joining(*first);
    const Port dead;
    const std::string hosts = "127.0.0.1:" + std::to_string(dead.number()) + ',' +
                              second->address() + ',' + first->address();
    const Options options{.renew = false, .waiting = Waiting::poll};
    Mutex app{Client{"redis://app:pw@" + hosts}, "a", options};
    Mutex plain{Client{"redis://plain:pw@" + hosts}, "p", options};
    EXPECT_TRUE(granted(app.try_acquire()));
    EXPECT_TRUE(granted(plain.try_acquire()));
    first->kill();
    promote(*second);
    EXPECT_TRUE(granted(app.try_acquire_for(10s)));
    EXPECT_TRUE(granted(plain.try_acquire_for(10s)));
}

TEST(Replacement, PlainServersThatHideTheMapAreNotTakenForACluster) {
    const Words settings{"user plain on >pw ~* +set +get +del +eval +evalsha"};
    const Redis one{settings};
    const Redis two{settings};
    EXPECT_TRUE(fails_with(
        Errc::server,
        [&] { const Client client{"redis://plain:pw@" + one.address() + ',' + two.address()}; },
        {"must be of one Cluster"}));
}

TEST(Replacement, SentinelsThatTheUrlDoesNotNameAreDiscovered) {
    Redis master;
    const auto replica = replica_of(master);
    auto sentinel = sentinel_of(master.port(), 1);
    Mutex mutex{Client{sentinel_url({sentinel->address()})}, "k"};
    const auto works = [&] { return granted(mutex.try_acquire_for(20s)); };
    // The second successor is never known to the sentinel in the URL.
    for (const int known : {2, 3}) {
        auto successor = sentinel_of(master.port(), 1);
        await_acquaintance(*sentinel, 1, known);
        EXPECT_TRUE(throughout(400ms, works));
        sentinel = std::move(successor);
    }
    // The last one forgets its predecessor, whose vote it would need.
    (*sentinel)({"SENTINEL", "REMOVE", "mymaster"});
    (*sentinel)(
        {"SENTINEL", "MONITOR", "mymaster", "127.0.0.1", std::to_string(master.port()), "1"});
    (*sentinel)({"SENTINEL", "SET", "mymaster", "down-after-milliseconds", "1000"});
    await_acquaintance(*sentinel, 1, 1);
    master.kill();
    ASSERT_TRUE(eventually([&] { return names(*sentinel, *replica); }, 1min));
    const Guard guard = mutex.try_acquire_for(10s);
    EXPECT_EQ((*replica)({"GET", "k"}).text, guard.token());

    sentinel->kill();
    replica->kill();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); },
                           {replica->address(), "no sentinel", sentinel->address()}));
}

} // namespace suite
