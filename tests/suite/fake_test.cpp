// What is particular to `testing::Fake`. The contract suite runs on it too.

#include "suite/common.hpp"

#include <redlock/testing.hpp>

namespace suite {

using redlock::testing::Fake;

TEST(FakeTest, EveryHolderOfALostKeyHasBeenToldOnReturn) {
    const Fake fake;
    EventLog log;
    const Client client = fake.client({.on_event = log.sink()});
    Guard one = redlock::SharedMutex{client, "k"}.acquire_shared();
    const Guard two = redlock::SharedMutex{fake.client(), "k"}.acquire_shared();
    const Guard elsewhere = Mutex{client, "other"}.acquire();
    bool called = false;
    const std::stop_callback on_loss{two.lost_token(), [&] { called = true; }};

    fake.lose("k");
    EXPECT_FALSE(one.valid() || two.valid());
    EXPECT_TRUE(called && one.lost_token().stop_requested());
    EXPECT_EQ(log.of(Event::Kind::lost).size(), 1U);
    EXPECT_EQ(client.stats().losses, 1U);
    EXPECT_EQ(one.release(), Release::lost);
    EXPECT_TRUE(elsewhere.valid());
    EXPECT_TRUE(granted(Mutex{client, "k"}.try_acquire()));
    fake.lose("nobody has this");
}

TEST(FakeTest, AfterALossTheNextWaiterGetsInAndWaitersKeepTheirOrder) {
    const Fake fake;
    Mutex holder{fake.client(), "k"};
    Mutex first{fake.client(), "k", {.owner = "first"}};
    Mutex second{fake.client(), "k", {.owner = "second"}};
    const Guard lost = holder.acquire();
    auto earlier = waiting_for(first);
    ASSERT_TRUE(eventually([&] { return waiters_of(holder) == 1; }));
    auto later = waiting_for(second);
    ASSERT_TRUE(eventually([&] { return waiters_of(holder) == 2; }));
    EXPECT_EQ(holder.holder()->waiting, (Words{"first", "second"}));

    fake.lose("k");
    EXPECT_TRUE(granted(earlier.get()));
    EXPECT_TRUE(granted(later.get()));
}

TEST(FakeTest, WhileItIsUnreachableCallsFailAndHoldsRunOut) {
    const Fake fake;
    Mutex mutex{fake.client(), "k", {.ttl = 500ms, .io_timeout = 50ms}};
    const Guard held = mutex.acquire();
    fake.set_reachable(false);
    Mutex other{fake.client(), "other", {.io_timeout = 50ms}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)other.try_acquire(); }, {"Fake"}));
    auto waiter = waiting_for(other);
    EXPECT_TRUE(eventually([&] { return held.lost_token().stop_requested(); }));

    fake.set_reachable(true);
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_TRUE(granted(mutex.try_acquire_for(10s)));
}

TEST(FakeTest, EachHasKeysOfItsOwnAndItsClientsOutliveIt) {
    Mutex one{Fake{}.client(), "k"};
    Mutex another{Fake{}.client(), "k"};
    const Guard held = one.acquire();
    EXPECT_TRUE(granted(another.try_acquire()));
    EXPECT_FALSE(granted(one.try_acquire()));
}

TEST(FakeTest, TheCallbackOfALossMayDestroyEverything) {
    auto fake = std::make_unique<Fake>();
    Guard guard;
    const auto on_event = [&](const Event& event) {
        if (event.kind == Event::Kind::lost) {
            guard = {};
            fake.reset();
        }
    };
    guard = Mutex{fake->client(), "k", {.on_event = on_event}}.acquire();
    fake->lose("k");
    EXPECT_FALSE(guard || fake);
}

TEST(FakeTest, ACheckHasNothingSeriousToReport) {
    for (const redlock::Finding& finding : Fake{}.client().check()) {
        EXPECT_LT(finding.severity, redlock::Finding::Severity::error);
    }
    EXPECT_EQ(Fake{}.client().stats().connections, 0U);
}

TEST(FakeTest, WhenTimePassesOnlyTheHoldsThatCanBeRenewedGoOn) {
    const Fake fake;
    const Client dead = fake.client();
    const Client alive = fake.client();
    const Guard cut_off = Mutex{dead, "dead"}.acquire();
    const Guard renewed = Mutex{alive, "renewed"}.acquire();
    const Guard not_renewed = Mutex{alive, "not renewed", {.renew = false}}.acquire();
    const Guard stuck = Mutex{alive, "stuck", {.max_hold = 5min}}.acquire();
    Mutex successor{alive, "dead"};
    auto next = waiting_for(successor);
    fake.cut_off(dead);

    fake.advance(10s);
    EXPECT_TRUE(cut_off.valid() && not_renewed.valid());
    fake.advance(1min);
    EXPECT_TRUE(cut_off.lost_token().stop_requested() && !not_renewed.valid() && stuck.valid());
    EXPECT_TRUE(granted(next.get()));
    fake.advance(std::chrono::years{1});
    EXPECT_TRUE(renewed.valid() && stuck.lost_token().stop_requested());
    EXPECT_GE(Mutex(alive, "renewed").holder().value().age, std::chrono::years{1});
}

TEST(FakeTest, AClientThatIsCutOffFailsAloneUntilItIsReconnected) {
    const Fake fake;
    const Client client = fake.client();
    Mutex mutex{client, "k", {.io_timeout = 50ms}};
    fake.cut_off(client);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); }));
    EXPECT_TRUE(granted(Mutex{fake.client(), "k"}.try_acquire()));
    fake.reconnect(client);
    EXPECT_TRUE(granted(Mutex{client, "k"}.try_acquire()));
    EXPECT_TRUE(refused([&] { Fake{}.cut_off(client); }, "Client"));
}

TEST(FakeTest, AMinHoldOfMinutesEndsWithoutASleep) {
    const Fake fake;
    Mutex job{fake.client(), "k", {.min_hold = 5min}};
    EXPECT_TRUE(granted(job.try_acquire()));
    fake.advance(4min);
    EXPECT_FALSE(granted(job.try_acquire()));
    fake.advance(61s);
    EXPECT_TRUE(granted(job.try_acquire()));
}

TEST(FakeTest, ItRecordsTheWritesThatHaveRun) {
    const Fake fake;
    Guard guard = Mutex{fake.client(), "k"}.acquire();
    EXPECT_TRUE(guard.write({{"INCR", "a"}, {"HSET", "b", "field", "value"}}));
    EXPECT_TRUE(Mutex(fake.client(), "k").force_unlock());
    EXPECT_FALSE(guard.write({{"INCR", "c"}}));
    EXPECT_EQ(fake.writes(), (std::vector<Words>{{"INCR", "a"}, {"HSET", "b", "field", "value"}}));
}

} // namespace suite
