// What an operator sees of each hold, and how one of them is ended.

#include "suite/contract.hpp"
#include "support/monitor.hpp"

namespace suite {

TEST_P(Family, RevokeEndsOnlyTheHoldThatItNamesAndServesTheQueue) {
    Mutex operators{server(), key, tuned()};
    Mutex waiter{server(), key, tuned()};
    redlock::SharedMutex readers{server(), key, tuned()};
    Guard one = readers.acquire_shared();
    Guard two = readers.acquire_shared();
    auto next = waiting_for(waiter);

    EXPECT_FALSE(operators.revoke("no such token"));
    EXPECT_TRUE(operators.revoke(one.token()));
    EXPECT_FALSE(operators.revoke(one.token()));
    EXPECT_FALSE(one.extend(1s));
    EXPECT_TRUE(two.extend(1s));
    EXPECT_TRUE(operators.revoke(two.token()));

    Guard writer = next.get();
    ASSERT_TRUE(writer.valid());
    EXPECT_FALSE(operators.revoke(two.token()));
    EXPECT_TRUE(operators.revoke(writer.token()));
    EXPECT_EQ(writer.release(), Release::lost);
}

TEST_P(Permits, EachHoldIsListedWithItsPermitsAndIsRevokedWithThemAll) {
    redlock::Semaphore mine{server(), key, 5, tuned({.ttl = 20s, .owner = "mine"})};
    redlock::Semaphore theirs{server(), key, 5, tuned({.ttl = 60s, .owner = "theirs"})};
    const Guard three = mine.acquire_many(3);
    const Guard one = theirs.acquire();

    const auto holders = mine.holder().value().holders;
    ASSERT_EQ(holders.size(), 2U);
    EXPECT_EQ(std::tie(holders[0].token, holders[0].owner, holders[0].permits),
              std::tuple(three.token(), "mine", 3U));
    EXPECT_EQ(std::tie(holders[1].token, holders[1].owner, holders[1].permits),
              std::tuple(one.token(), "theirs", 1U));
    EXPECT_TRUE(holders[0].ttl <= 20s && holders[1].ttl > 20s);

    EXPECT_FALSE(theirs.revoke("#2 " + three.token()));
    EXPECT_TRUE(theirs.revoke(three.token()));
    EXPECT_EQ(mine.holder().value().count, 1U);
}

TEST_P(Family, AHoldHasAnAgeFromItsFirstRenewal) {
    Mutex mutex{server(), key, tuned()};
    const Stopwatch since_before;
    Guard guard = mutex.acquire();
    std::this_thread::sleep_for(150ms);
    ASSERT_TRUE(guard.extend(30s));
    ASSERT_TRUE(eventually([&] { return mutex.holder().value().age.has_value(); }));
    const redlock::Holder holder = mutex.holder().value();
    EXPECT_TRUE(holder.age >= 145ms && holder.age <= since_before.elapsed() + 5ms);
    EXPECT_EQ(holder.holders.at(0).age, holder.age);
}

class Age : public OneServer {};

TEST_F(Age, AShortHoldPaysNothingForItAndALongOneLeavesNoRecord) {
    const Client client{redis.url()};
    Mutex mutex{client, "k"};
    Monitor monitor{redis};
    EXPECT_TRUE(granted(mutex.acquire()));
    EXPECT_EQ(monitor.take("since"), Words{});

    Guard renewed = Mutex{client, "k", {.ttl = 1500ms}}.acquire();
    ASSERT_TRUE(eventually([&] { return client.list().at(0).holder.age >= 400ms; }));
    EXPECT_EQ(renewed.release(), Release::released);
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Age, TheNextHolderDoesNotInheritItAndAnotherLibrarysIsUnknown) {
    Mutex mutex{Client{redis.url()}, "k"};
    Guard guard = mutex.acquire();
    std::this_thread::sleep_for(150ms);
    ASSERT_TRUE(guard.extend(30s) && mutex.holder().value().age);
    redis({"SET", "k", "theirs"});
    const redlock::Holder holder = mutex.holder().value();
    EXPECT_FALSE(holder.age);
    ASSERT_EQ(holder.holders.size(), 1U);
    EXPECT_TRUE(holder.holders[0].token == "theirs" && !holder.holders[0].ttl);
}

} // namespace suite
