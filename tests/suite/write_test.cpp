// `Guard::write`: commands that run only while the key holds the token.

#include "suite/contract.hpp"
#include "support/monitor.hpp"

#include <redlock/async.hpp>

namespace suite {

using Commands = std::vector<Words>;

TEST_P(ServerFamily, AWriteRunsForTheHolderAndNotForOneThatHasLostTheKey) {
    const std::string data = '{' + key + "}:data";
    Guard guard = Mutex{server(), key, tuned()}.acquire();
    if (GetParam().way == Way::quorum) {
        EXPECT_TRUE(refused([&] { guard.write({{"INCR", data}}); }, "quorum"));
        return;
    }
    EXPECT_TRUE(guard.write({{"SET", data, "40"}, {"INCRBY", data, "2"}}));
    on_masters({"DEL", key});
    EXPECT_FALSE(guard.write({{"INCR", data}}));
    EXPECT_TRUE(!guard.valid() && guard.lost_token().stop_requested());
    EXPECT_EQ((*masters().front())({"GET", data}).text, "42");
}

class Write : public OneServer {};

TEST_F(Write, CommandsAndValuesStayData) {
    const std::string odd{"]] ) %s \"' \0\xff\r\n--", 17};
    Guard guard = Mutex{Client{redis.url()}, "k"}.acquire();
    Words push{"rpush", odd};
    push.resize(4'000, odd);
    EXPECT_TRUE(guard.write({push}));
    EXPECT_TRUE(guard.write({}));
    EXPECT_EQ(redis({"LLEN", odd}).number, 3'998);
    EXPECT_EQ(redis({"LINDEX", odd, "-1"}).text, odd);
}

TEST_F(Write, ACommandThatFailsIsNamedAndThoseBeforeItStay) {
    Guard guard = Mutex{Client{redis.url()}, "k"}.acquire();
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               guard.write({{"SET", "a", "x"}, {"INCR", "a"}, {"SET", "b", "y"}});
                           },
                           {"command 2", "INCR", "not an integer"}));
    EXPECT_TRUE(exists("a") && !exists("b") && guard.valid());
}

TEST_F(Write, WhatCannotWorkIsRefusedBeforeAnythingIsSent) {
    const std::unique_ptr<Redis> node = whole_cluster();
    const Client client{node->url()};
    Guard guard = Mutex{client, "{a}:lock"}.acquire();
    Guard reader = redlock::SharedMutex{client, "{a}:read"}.acquire_shared();
    Guard permit = redlock::Semaphore{client, "{a}:permit", 2}.acquire();
    Monitor monitor{*node};

    EXPECT_TRUE(refused([&] { reader.write({{"INCR", "{a}"}}); }, "exclusive"));
    EXPECT_TRUE(refused([&] { (void)permit.async_write({{"INCR", "{a}"}}); }, "exclusive"));
    EXPECT_TRUE(refused([&] { guard.write({{"INCR", "{a}"}, {"INCR", "b"}}); }, "slot"));
    EXPECT_TRUE(refused([&] { guard.write({{"FLUSHALL"}}); }, "a key"));
    EXPECT_TRUE(refused([&] { guard.write({{"DEL", "{a}:lock"}}); }, "own key"));
    EXPECT_TRUE(refused([&] { guard.write(Commands(10'001, {"INCR", "{a}"})); }, "10,000"));
    EXPECT_TRUE(refused(
        [&] {
            guard.write({{"SET", "{a}", std::string(17 << 20, 'x')}});
        },
        "16 MiB"));
    EXPECT_FALSE(Guard{}.write({{"INCR", "{a}"}}));
    EXPECT_EQ(monitor.take("{a}"), Words{});
}

TEST_F(Write, OneWhoseReplyIsLostIsNotSentAgainAndItsHoldIsNotPassedOn) {
    const Client client{proxy().url()};
    Mutex mutex{client, "k", {.local_handover = 10s}};
    Guard guard = mutex.acquire();
    const std::string token = guard.token();
    ASSERT_TRUE(guard.write({{"INCR", "n"}}));
    auto next = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return client.stats().waiting == 1; }));

    proxy().on_request("INCR", Mishap::cut_after);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { guard.write({{"INCR", "n"}}); }, {"unknown"}));
    EXPECT_EQ(guard.release(), Release::released);
    const Guard second = next.get();
    EXPECT_NE(second.token(), token);
    EXPECT_EQ(value("n"), "2");
}

TEST_F(Write, AHoldsWritesAndThenItsReleaseRunInTheOrderOfTheirCalls) {
    Guard guard = Mutex{Client{proxy().url()}, "k"}.acquire();
    proxy().on_request("first", Mishap::hold_up);
    std::future<bool> first = started(guard.async_write({{"APPEND", "log", "first"}}));
    std::future<bool> second = started(guard.async_write({{"APPEND", "log", " second"}}));
    auto released = std::async(std::launch::async, [&] { return guard.release(); });
    ASSERT_TRUE(eventually([&] { return proxy().sprung() && !guard.valid(); }));
    proxy().let_through();
    EXPECT_TRUE(first.get() && second.get());
    EXPECT_EQ(released.get(), Release::released);
    EXPECT_EQ(value("log"), "first second");
}

TEST_F(Write, ItWaitsForReplicas) {
    Redis replica{{"replicaof " + redis.host() + ' ' + std::to_string(redis.port())}};
    ASSERT_TRUE(eventually([&] { return replica.info("master_link_status") == "up"; }));
    Guard guard = Mutex{Client{redis.url()}, "k", {.replicas = 1}}.try_acquire_for(20s);
    ASSERT_TRUE(guard.write({{"INCR", "n"}}));
    EXPECT_EQ(replica({"GET", "n"}).text, "1");
    replica.freeze();
    EXPECT_TRUE(fails_with(Errc::not_replicated, [&] { guard.write({{"INCR", "n"}}); }));
}

} // namespace suite
