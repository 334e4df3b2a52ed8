// Connections that a firewall or a NAT has dropped without a word while they were idle.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

namespace suite {

class IdleConnection : public OneServer {
protected:
    static void stay_idle() { std::this_thread::sleep_for(3'200ms); }
};

TEST_F(IdleConnection, OneThatHasGoneSilentFailsNoCallAndOneThatIsSlowIsSentNoRequestTwice) {
    const Options options{.ttl = 1h, .io_timeout = 4s};
    const auto connected = [&] { return Client{proxy().url()}; };
    Mutex blocking{connected(), "blocking", options};
    Mutex asynchronous{connected(), "asynchronous", options};
    wait_for_result(wait_for_result(asynchronous.async_acquire()).async_release());
    Guard held = Mutex{connected(), "held", options}.acquire();
    Mutex slow{Client{redis.url()}, "slow", options};
    stay_idle();
    proxy().silence();
    EXPECT_TRUE(granted(blocking.try_acquire()));
    EXPECT_TRUE(granted(wait_for_result(asynchronous.async_try_acquire_for(0s))));
    EXPECT_EQ(held.release(), Release::released);

    Monitor monitor{redis};
    redis({"CLIENT", "PAUSE", "1200"});
    const Guard guard = slow.try_acquire();
    EXPECT_EQ(value("slow"), guard.token());
    EXPECT_EQ(monitor.take("SET").size(), 1U);
}

TEST_F(IdleConnection, SentinelsAndClustersLockWhenEveryOldConnectionIsSilent) {
    const auto sentinel = sentinel_of(redis.port());
    Proxy to_sentinel{sentinel->port()};
    const auto node = whole_cluster();
    Proxy to_node{node->port()};
    const auto through = [](const Proxy& relay) {
        return redlock::ClientOptions{
            .map_address = [&relay](const std::string&) { return relay.address(); }};
    };
    const Options options{.io_timeout = 4s};
    Mutex watched{Client{sentinel_url({to_sentinel.address()}), through(proxy())}, "k", options};
    Mutex sharded{Client{to_node.url(), through(to_node)}, "k", options};
    EXPECT_TRUE(granted(watched.acquire()) && granted(sharded.acquire()));
    stay_idle();
    for (Proxy* const relay : {&proxy(), &to_sentinel, &to_node}) {
        relay->silence();
    }
    EXPECT_TRUE(granted(watched.try_acquire()));
    EXPECT_TRUE(granted(sharded.try_acquire()));
}

TEST_F(IdleConnection, AQuorumLocksWhetherAMajorityOrAMinorityHasGoneSilent) {
    const Redis second;
    const Redis third;
    Proxy to_second{second.port()};
    Proxy to_third{third.port()};
    const Options options{.io_timeout = 4s};
    Mutex most{Client::quorum({redis.url(), to_second.url(), to_third.url()}), "most", options};
    Mutex one{Client::quorum({proxy().url(), second.url(), third.url()}), "one", options};
    EXPECT_TRUE(granted(most.acquire()) && granted(one.acquire()));
    stay_idle();
    proxy().silence();
    to_second.silence();
    to_third.silence();
    const Stopwatch watch;
    EXPECT_TRUE(granted(most.try_acquire()));
    EXPECT_LT(watch.ms(), 1'250 + slack);
    EXPECT_TRUE(granted(one.try_acquire()));
}

} // namespace suite
