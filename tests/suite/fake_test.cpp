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

} // namespace suite
