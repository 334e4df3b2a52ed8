// Servers that speak Redis's protocol, but whose Lua or commands differ from its own.

#include "suite/dialect.hpp"

#include <list>

namespace suite {

class Dialects : public OneServer {
protected:
    /// Three waiters that can only be woken by a release get the lock in their order of arrival.
    void expect_an_orderly_queue(const Dialect& relay) {
        Mutex mutex{Client{relay.url()}, "k"};
        Guard guard = mutex.acquire();
        std::list<Mutex<>> rivals;
        std::vector<std::future<Guard>> waiters;
        while (waiters.size() < 3) {
            waiters.push_back(waiting_for(rivals.emplace_back(Client{relay.url()}, "k")));
            EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == waiters.size(); }, 5s));
        }
        // Each waiter has to find its own place again when it next checks in.
        EXPECT_TRUE(throughout(1500ms, [&] { return waiters_of(mutex) == 3; }));
        for (std::future<Guard>& waiter : waiters) {
            EXPECT_EQ(guard.release(), Release::released);
            guard = waiter.get();
        }
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_EQ(redis({"DBSIZE"}).number, 0);
    }
};

TEST_F(Dialects, TheRelayHasEachHabitThatItIsGivenAndNoOther) {
    Words habits = Dialect::both();
    habits.insert(habits.end(), {"no_time", "textual_counts"});
    const Dialect strange{redis, habits};
    const Dialect plain{redis, {}};
    const Context to_strange = connect(strange.port());
    const Context to_plain = connect(plain.port());
    redis({"ZADD", "z", "7", "m"});
    const auto script = [](const char* text) { return Words{"EVAL", text, "2", "z", "s"}; };
    for (const Words& words :
         {script("return redis.call('ZSCORE', KEYS[1], 'm'):len()"),
          script("return redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2]:len()"),
          script("return redis.call('PUBSUB', 'NUMSUB', 'c')[2] < 1"),
          script("return redis.call('EXISTS', 'undeclared')"), script("return math.max('1', 2)"),
          script("return redis.call('SET', KEYS[2], 'v', 'PXAT', 1)"),
          script("return redis.call('TIME')"), Words{"SET", "s", "v", "PXAT", "1"},
          Words{"CLIENT", "TRACKING", "off"}, Words{"WAIT", "0", "1"}, Words{"TIME"}}) {
        EXPECT_EQ(command(to_strange.get(), words).type, Reply::Type::error)
            << testing::PrintToString(words);
        EXPECT_NE(command(to_plain.get(), words).type, Reply::Type::error)
            << testing::PrintToString(words);
    }
}

TEST_F(Dialects, WaitersKeepTheirOrderWhereScoresAreNumbers) {
    expect_an_orderly_queue(Dialect{redis, {"numeric_scores"}});
}

TEST_F(Dialects, WaitersKeepTheirOrderWhereLuaTakesNoStringForANumber) {
    expect_an_orderly_queue(Dialect{redis, {"strict_math"}});
}

TEST_F(Dialects, AReleaseSkipsADeadWaiterAndGrantsAClaimWhereCountsAreStrings) {
    const Dialect relay{redis, {"textual_counts"}};
    Guard guard = Mutex{Client{relay.url()}, "k"}.acquire();
    // A subscriber to a pattern makes PUBLISH count one even for the dead waiter.
    const Context eavesdropper = connect(redis.port());
    command(eavesdropper.get(), {"PSUBSCRIBE", "*"});
    const Context claimant = connect(redis.port());
    command(claimant.get(), {"SUBSCRIBE", "k:alive"});
    // docs/internals/format.md describes these entries. The second has a claim for a minute's hold.
    redis({"ZADD", "k" + redlock::detail::companion_suffix("k", "queue"), "1",
           "1 9999999999999 x p1:dead first", "2",
           "1 9999999999999 x p09999999999999000000600001:alive second"});
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_EQ(value(), "second");
}

TEST_F(Dialects, FencesRiseAndTheirCounterExpiresWhereSetHasNoPxat) {
    const Dialect relay{redis, {"no_pxat"}};
    Mutex mutex{Client{relay.url()}, "k"};
    const std::uint64_t first = mutex.acquire().fence();
    EXPECT_GT(mutex.acquire().fence(), first);
    const auto left = redis({"PTTL", "k" + redlock::detail::companion_suffix("k", "fence")}).number;
    EXPECT_GT(left, 30'000);
    EXPECT_LT(left, 61'000);
}

TEST_F(Dialects, AHoldHasItsFenceWritesShowsItsAgeAndIsRevokedWithTheHabitsOfBoth) {
    const Dialect relay{redis, Dialect::both()};
    Mutex mutex{Client{relay.url()}, "k", {.ttl = 1500ms, .fenced = true}};
    Guard guard = mutex.acquire();
    EXPECT_GT(guard.fence(), 0U);
    EXPECT_TRUE(guard.write({{"INCRBY", "stock", "7"}}));
    EXPECT_TRUE(eventually([&] { return mutex.holder().value().age > 0ms; }));
    EXPECT_TRUE(mutex.revoke(guard.token()));
    EXPECT_FALSE(guard.write({{"INCRBY", "stock", "7"}}));
    EXPECT_EQ(redis({"GET", "stock"}).text, "7");
}

TEST_F(Dialects, AMutexIsPassedOnAndInspectedWhereScriptsHaveNoTime) {
    const Dialect relay{redis, {"no_time"}};
    Mutex mutex{Client{relay.url()}, "k", {.ttl = 1500ms}};
    Mutex rival{Client{relay.url()}, "k"};
    Guard guard = mutex.acquire();
    auto waiter = waiting_for(rival);
    // This is longer than the ttl, so it takes renewals.
    EXPECT_EQ(waiter.wait_for(2s), std::future_status::timeout);
    EXPECT_EQ(rival.holder().value().token, guard.token());
    EXPECT_TRUE(guard.extend(1min));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_EQ(waiter.get().release(), Release::released);
}

TEST_F(Dialects, AWatchedHoldHearsOfItsDeletionWhereTrackingNeedsResp3) {
    const Dialect relay{redis, Dialect::dragonfly()};
    Guard guard = Mutex{Client{relay.url()}, "k", {.ttl = 1h}}.acquire();
    const std::stop_token lost = guard.lost_token();
    EXPECT_TRUE(throughout(300ms, [&] { return !lost.stop_requested(); }));
    redis({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
}

TEST_F(Dialects, ALockWithReplicasIsRefusedAndLeavesNoKeyWhereThereIsNoWait) {
    const Dialect relay{redis, Dialect::garnet()};
    Mutex mutex{Client{relay.url()}, "k", {.ttl = 1h, .replicas = 1}};
    EXPECT_TRUE(fails_with(Errc::server, [&] { (void)mutex.acquire(); }, {"unknown command"}));
    EXPECT_TRUE(eventually([&] { return !exists(); }));
}

} // namespace suite
