// Servers that are reached through something: a proxy, a tunnel, a container's published port.

#include "suite/common.hpp"
#include "support/sentinels.hpp"
#include "support/twemproxy.hpp"

#include <array>

namespace suite {

class ProxiedByTwemproxy : public testing::Test {
protected:
    std::array<Redis, 2> shards{Redis{}, Redis{}};
    Twemproxy proxy{{shards.data(), &shards[1]}};
};

TEST_F(ProxiedByTwemproxy, EveryKindOfLockWorksWithDefaultOptions) {
    const Client client{proxy.url()};
    std::vector<Guard> guards;
    for (const std::string key : {"a", "job:7", "stock", "{x}y", "nightly", "import:42"}) {
        Mutex mutex{client, key, {.ttl = 1'500ms}};
        EXPECT_GT(guards.emplace_back(mutex.acquire()).fence(), 0U);
        EXPECT_EQ(mutex.holder()->token, guards.back().token());
        EXPECT_FALSE(mutex.try_lock());
    }
    guards.push_back(redlock::SharedMutex{client, "read", {.ttl = 1'500ms}}.acquire_shared());
    guards.push_back(redlock::Semaphore{client, "permits", 2, {.ttl = 1'500ms}}.acquire());
    EXPECT_GT(shards[0]({"DBSIZE"}).number * shards[1]({"DBSIZE"}).number, 0);
    shards[0]({"SCRIPT", "FLUSH"});
    EXPECT_TRUE(
        throughout(1'700ms, [&] { return std::all_of(guards.begin(), guards.end(), granted); }));
    for (Guard& guard : guards) {
        EXPECT_EQ(guard.release(), Release::released);
    }
}

TEST_F(ProxiedByTwemproxy, ContendersTakeTurnsWithRisingFences) {
    std::atomic<int> inside{0};
    std::atomic<std::uint64_t> last_fence{0};
    const auto contend = [&] {
        Mutex mutex{Client{proxy.url()}, "k"};
        for (int round = 0; round < 10; ++round) {
            Guard guard = mutex.acquire();
            EXPECT_EQ(++inside, 1);
            EXPECT_LT(last_fence.exchange(guard.fence()), guard.fence());
            std::this_thread::sleep_for(2ms);
            --inside;
            EXPECT_EQ(guard.release(), Release::released);
        }
    };
    std::array<std::future<void>, 4> contenders;
    std::generate(contenders.begin(), contenders.end(), [&] { return std::async(contend); });
    for (auto& contender : contenders) {
        contender.get();
    }
}

TEST_F(ProxiedByTwemproxy, AWaiterDoesNotKeepReconnectingToSubscribe) {
    for (const bool direct : {false, true}) {
        Mutex mutex{Client{proxy.url(), {.direct = direct}}, "k"};
        Guard guard = mutex.acquire();
        const long before = proxy.connections_made();
        auto waiter = waiting_for(mutex);
        EXPECT_EQ(waiter.wait_for(2'500ms), std::future_status::timeout);
        EXPECT_LE(proxy.connections_made() - before, 7);
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_TRUE(granted(waiter.get()));
    }
}

TEST_F(ProxiedByTwemproxy, ItCanBeAServerOfAQuorum) {
    const Redis other;
    const Words urls{proxy.url(), other.url()};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)Client::quorum(urls); },
                           {proxy.address(), "ClientOptions::direct"}));
    const Client client = Client::quorum(urls, {.direct = true});
    EXPECT_EQ(Mutex(client, "k").acquire().release(), Release::released);
}

TEST(Proxied, AnUnreachableAnnouncedAddressNamesItsCuresAndDirectIsOne) {
    const Port inner; // Nothing listens on it, as if it were a container's.
    const std::string announced = "127.0.0.1:" + std::to_string(inner.number());
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1",
                                     "cluster-announce-port " + std::to_string(inner.number())});
    Mutex lost{Client{node->url()}, "k", {.io_timeout = 300ms}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lost.try_lock(); },
                           {announced, "announced", "direct", "map_address"}));

    Mutex mutex{Client{node->url(), {.direct = true}}, "k", {.ttl = 1s}};
    Guard guard = mutex.acquire();
    auto waiter = waiting_for(mutex);
    EXPECT_TRUE(eventually([&] { return node->channels() == 1; }));
    EXPECT_TRUE(throughout(1'200ms, [&] { return guard.valid(); }));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST(Proxied, AForwarderThatHangsUpUntilItsClusterHasStartedIsNotTakenForAProxy) {
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1"});
    Proxy forwarder{node->port()};
    forwarder.refuse(true);
    Mutex mutex{Client{forwarder.url(), {.lazy = true}}, "k", {.io_timeout = 500ms}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_lock(); }));
    forwarder.refuse(false);
    EXPECT_TRUE(granted(mutex.try_acquire_for(10s)));
    forwarder.refuse(true);
    forwarder.cut();
    EXPECT_TRUE(granted(mutex.try_acquire_for(5s))); // By now it has the map.
}

TEST(Proxied, DirectFollowsNoRedirectAndSaysSo) {
    const Deployment cluster{Shape::cluster};
    const Redis& owner = *cluster.masters_of("k").front();
    const Redis& other = *cluster.servers()[&owner == cluster.servers()[0] ? 1 : 0];
    Mutex mutex{Client{other.url(), {.direct = true}}, "k"};
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }, {"MOVED", "direct"}));
    EXPECT_EQ(owner.info("cmdstat_set"), "");
}

TEST(Proxied, DirectNeedsTheAddressOfExactlyOneServer) {
    const Redis redis;
    for (const std::string& url : {redis.url() + ",localhost:" + std::to_string(redis.port()),
                                   sentinel_url({redis.address()})}) {
        EXPECT_TRUE(refused([&] { const Client client{url, {.direct = true}}; }, "map_address"));
    }
}

TEST(Proxied, AMasterThatASentinelNamesOutOfReachNamesTheCure) {
    const Port inner;
    const auto sentinel = sentinel_of(inner.number());
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] { const Client client{sentinel_url({sentinel->address()})}; },
                           {std::to_string(inner.number()), "announced", "map_address"}));
}

} // namespace suite
