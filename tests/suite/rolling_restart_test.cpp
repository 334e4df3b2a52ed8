// A quorum's hold restores the copies that its servers have lost, and does nothing more.

#include "suite/common.hpp"

#include <array>

namespace suite {

class RollingRestart : public testing::Test {
protected:
    [[nodiscard]] static bool has_key(const Redis& server) {
        return server({"EXISTS", "k"}).number == 1;
    }
    [[nodiscard]] bool everywhere() const {
        return std::all_of(servers.begin(), servers.end(), has_key);
    }

    std::array<Redis, 3> servers{Redis{}, Redis{}, Redis{}};
    Redis& last = servers[2];
    Proxy proxy{last.port()};
    Client client = Client::quorum({servers[0].url(), servers[1].url(), proxy.url()});
};

TEST_F(RollingRestart, AWriterOutlivesEveryServer) {
    Guard guard = Mutex{client, "k", {.ttl = 2s}}.acquire();
    // The server that has lost its copy is then the last to say so.
    proxy.delay(Direction::replies, 100ms);
    for (Redis& server : servers) {
        ASSERT_TRUE(eventually([&] { return everywhere(); }));
        server.restart();
        ASSERT_TRUE(eventually([&] { return server({"PTTL", "k"}).number > 1'500; }, 5s));
        EXPECT_EQ(server({"GET", "k"}).text, guard.token());
    }
    EXPECT_FALSE(Mutex(client, "k").try_lock());
    EXPECT_EQ(guard.release(), Release::released);
}

TEST_F(RollingRestart, ReadersOutliveEveryServerAndStillKeepAWriterOut) {
    redlock::SharedMutex mutex{client, "k", {.ttl = 2s}};
    std::array<Guard, 2> readers{mutex.acquire_shared(), mutex.acquire_shared()};
    auto writer = waiting_for(mutex);
    for (Redis& server : servers) {
        server.restart();
        ASSERT_TRUE(eventually([&] { return server({"ZCARD", "k"}).number == 3; }, 5s));
    }
    EXPECT_EQ(writer.wait_for(1s), std::future_status::timeout);
    EXPECT_EQ(readers[0].release(), Release::released);
    EXPECT_EQ(readers[1].release(), Release::released);
    EXPECT_TRUE(granted(writer.get()));
}

TEST_F(RollingRestart, ExtendRestoresACopyToo) {
    Guard guard = Mutex{client, "k", {.renew = false}}.acquire();
    ASSERT_TRUE(eventually([&] { return everywhere(); }));
    last.restart();
    EXPECT_TRUE(eventually(
        [&] {
            return guard.extend(1min) && last({"PTTL", "k"}).number > 30'000;
        },
        5s));
}

TEST_F(RollingRestart, ARestoredCopyLastsAsLongAsTheHoldIsTrusted) {
    Guard guard = Mutex{client, "k", {.ttl = 2s}}.acquire();
    ASSERT_TRUE(guard.extend(1h));
    last.restart();
    EXPECT_TRUE(eventually(
        [&] {
            return std::chrono::milliseconds{last({"PTTL", "k"}).number} > guard.remaining();
        },
        5s));
    EXPECT_GT(guard.remaining(), 50min);
}

TEST_F(RollingRestart, AnotherTokensCopyIsLeftAlone) {
    const Guard guard = Mutex{client, "k", {.ttl = 1s}}.acquire();
    ASSERT_TRUE(eventually([&] { return everywhere(); }));
    last({"SET", "k", "someone"});
    EXPECT_TRUE(throughout(1'200ms, [&] { return last({"GET", "k"}).text == "someone"; }));
    last({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return last({"GET", "k"}).text == guard.token(); }, 5s));
}

TEST_F(RollingRestart, AHoldThatHasLostItsMajorityRestoresNothing) {
    const Guard guard = Mutex{client, "k", {.ttl = 3s}}.acquire();
    ASSERT_TRUE(eventually([&] { return everywhere(); }));
    servers[1]({"DEL", "k"});
    last({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return !guard.valid(); }));
    EXPECT_TRUE(throughout(300ms, [&] { return !has_key(servers[1]) && !has_key(last); }));
}

TEST_F(RollingRestart, ARestoreThatAReleaseOvertakesLeavesNoCopy) {
    for (const bool answered : {true, false}) {
        Guard guard = Mutex{client, "k", {.ttl = 3s, .io_timeout = 1min}}.acquire();
        ASSERT_TRUE(guard.extend(1h));
        ASSERT_TRUE(eventually([&] { return everywhere(); }));
        last({"DEL", "k"});
        last({"CONFIG", "RESETSTAT"});
        proxy.on_request("\r\nNX\r\n", Mishap::hold_up);
        ASSERT_TRUE(eventually([&] { return proxy.sprung(); }, 5s));
        EXPECT_EQ(guard.release(), Release::released);
        proxy.set(Direction::replies, answered ? Flow::pass : Flow::drop);
        proxy.let_through();
        ASSERT_TRUE(eventually([&] { return !last.info("cmdstat_set").empty(); }));
        EXPECT_TRUE(eventually([&] { return !has_key(last); }));
    }
}

} // namespace suite
