// Renewal and loss, deadlines, and failovers.

#include "common.hpp"

namespace windows {

using Faults = OneServer;

TEST_F(Faults, AHoldIsRenewedAcrossDroppedConnections) {
    Guard guard = Mutex{Client{url}, "k", {.ttl = 2s}}.acquire();
    EXPECT_TRUE(lasts(guard, 1s));
    EXPECT_NE(redis({"CLIENT", "KILL", "TYPE", "normal"}), "0");
    EXPECT_TRUE(lasts(guard, 3s));
    EXPECT_EQ(redis({"GET", "k"}), guard.token());
    EXPECT_EQ(guard.release(), Release::released);
}

TEST_F(Faults, ADeletedKeyIsALossLongBeforeTheNextRenewal) {
    Guard guard = Mutex{Client{url}, "k", {.ttl = 10min}}.acquire();
    const std::stop_token lost = guard.lost_token();
    redis({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_EQ(guard.release(), Release::lost);
}

TEST_F(Faults, AHoldOnAFrozenServerIsLostWithinItsTtl) {
    const Guard guard = Mutex{Client{url}, "k", {.ttl = 1s}}.acquire();
    const std::stop_token lost = guard.lost_token();
    host("freeze");
    const Stopwatch watch;
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_LT(watch.ms(), 1'000 + slack);
    EXPECT_FALSE(guard.valid());
    host("resume");
}

TEST_F(Faults, AClientsCallsOnAFrozenServerKeepTheirDeadlines) {
    const Client client{url};
    Guard held = Mutex{client, "held", {.io_timeout = 500ms}}.acquire();
    Mutex mutex{client, "k", {.io_timeout = 500ms}};
    host("freeze");
    const Stopwatch acquiring;
    failure(Errc::unreachable, [&] { return mutex.try_acquire_for(700ms); });
    EXPECT_GE(acquiring.ms(), 650);
    EXPECT_LT(acquiring.ms(), 700 + 500 + slack);
    const Stopwatch releasing;
    EXPECT_EQ(held.release(), Release::unknown);
    EXPECT_LT(releasing.ms(), 500 + slack);
    const Stopwatch connecting;
    failure(Errc::unreachable, [&] { return Client{url, {.connect_timeout = 300ms}}; });
    EXPECT_LT(connecting.ms(), 300 + slack);
    host("resume");
    EXPECT_TRUE(mutex.try_acquire_for(10s).valid());
}

TEST_F(Faults, AContextsCallOnAFrozenServerKeepsItsDeadlineEvenWhenTheSocketIsFull) {
    for (const std::size_t size : {std::size_t{1}, std::size_t{16} << 20U}) {
        const Context context{port};
        Mutex mutex{context.get(), std::string(size, 'k'), {.io_timeout = 500ms}};
        host("freeze");
        const Stopwatch watch;
        failure(Errc::unreachable, [&] { return mutex.try_acquire(); });
        EXPECT_GE(watch.ms(), 450);
        EXPECT_LT(watch.ms(), 500 + 2 * slack);
        EXPECT_NE(context.get()->err, 0);
        host("resume");
    }
}

TEST_F(Faults, AServerThatIsDownIsReportedWithoutWaitingForATimeout) {
    host("kill");
    EXPECT_TRUE(mentions(failure(Errc::unreachable, [&] { return Client{url}; }), "refused"));
}

TEST_F(Faults, ShutdownCancelsWaitersAndEndsTheHoldsThatRemain) {
    const Client client{url};
    Mutex mutex{client, "k"};
    Guard guard = mutex.acquire();
    const auto waiter = std::async(std::launch::async, [&] {
        failure(Errc::cancelled, [&] { return mutex.try_acquire_for(60s); });
    });
    ASSERT_TRUE(has_waiters(mutex, 1));
    client.shutdown(0s);
    EXPECT_TRUE(guard.lost_token().stop_requested());
    guard.release();
    EXPECT_EQ(redis({"EXISTS", "k"}), "0");
}

class Failover : public testing::TestWithParam<std::string> {};

TEST_P(Failover, AHoldOutlivesItsMasterAndThenPassesToTheWaiter) {
    const Words urls = host("start " + GetParam());
    const auto connect = [&] { return urls.size() > 1 ? Client::quorum(urls) : Client{urls[0]}; };
    Mutex mutex{connect(), "k", {.ttl = 60s}};
    Mutex rival{connect(), "k"};
    Guard guard = mutex.acquire();
    const std::uint64_t fence = guard.fence();
    auto waiter = std::async(std::launch::async, [&] { return rival.try_acquire_for(90s); });
    host("kill");
    const auto extended = [&] {
        try {
            return guard.extend(60s);
        } catch (const redlock::Error&) {
            return false; // There is no new master yet.
        }
    };
    EXPECT_TRUE(eventually(extended, 45s));
    EXPECT_EQ(waiter.wait_for(0s), std::future_status::timeout);
    EXPECT_EQ(guard.release(), Release::released);
    Guard next = waiter.get();
    ASSERT_TRUE(next.valid());
    EXPECT_GT(next.fence(), fence);
}

INSTANTIATE_TEST_SUITE_P(, Failover, testing::Values("sentinel", "cluster", "quorum"),
                         [](const auto& shape) { return shape.param; });

} // namespace windows
