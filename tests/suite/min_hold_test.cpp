// `Options::min_hold`, for every kind of lock on every deployment.

#include "suite/contract.hpp"

namespace suite {

TEST_P(Contract, AHoldThatIsReleasedEarlyKeepsOthersOutUntilItsMinHoldAndNoLonger) {
    const AnyLock other = rival();
    const Stopwatch watch;
    Guard guard = make({.ttl = 60s, .owner = "cron", .min_hold = 300ms}).acquire();
    EXPECT_EQ(release(guard), Release::released);
    EXPECT_FALSE(guard.valid());
    if (const auto holder = other.holder(); watch.ms() < 300) {
        ASSERT_TRUE(holder);
        EXPECT_EQ(holder->owner, "cron");
    }
    EXPECT_TRUE(granted(other.try_acquire_for(20s)));
    EXPECT_GE(watch.ms(), 300);
}

TEST_P(GuardContract, TheKeyOfADeadHolderOutlastsItsTtlUntilItsMinHold) {
    const AnyLock other = rival();
    Guard guard = make({.ttl = 5s, .min_hold = 1h}).acquire();
    EXPECT_TRUE(extend(guard, 6s));
    (void)guard.detach();
    EXPECT_GT(other.holder()->ttl, 59min);
}

TEST_P(GuardContract, NobodyCanAdoptTheKeyThatAReleasedHoldHasLeft) {
    const AnyLock lock = make({.min_hold = 1h});
    Guard guard = lock.acquire();
    const std::string token = guard.token();
    EXPECT_EQ(release(guard), Release::released);
    EXPECT_FALSE(granted(lock.adopt(token)));
    EXPECT_GT(lock.holder()->ttl, 59min);
    EXPECT_TRUE(lock.force_unlock());
}

TEST_P(Family, AHoldThatIsOlderThanItsMinHoldIsReleasedAtOnce) {
    Mutex mutex{server(), key, tuned({.min_hold = 20ms})};
    Guard guard = mutex.acquire();
    std::this_thread::sleep_for(30ms);
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(nothing_left());
}

TEST_P(Family, AWaiterThatGetsTheKeyFromAnotherHasItsMinHoldToo) {
    Mutex first{server(), key, tuned()};
    Mutex second{server(), key, tuned({.ttl = 20s, .min_hold = 1h, .local_handover = 1h})};
    Guard guard = first.acquire();
    auto waiter = waiting_for(second);
    ASSERT_TRUE(!queued() || eventually([&] { return waiters_of(first) == 1; }));
    guard.release();
    guard = waiter.get();
    EXPECT_GT(first.holder()->ttl, 59min);

    auto next = std::async([&] { return granted(second.try_acquire_for(200ms)); });
    guard.release();
    EXPECT_FALSE(next.get()); // It is not passed on locally.
}

TEST_P(Family, KeysThatAcquireAllGivesBackDoNotLinger) {
    Mutex last{server(), key + "z", tuned()};
    const Guard in_the_way = last.acquire();
    EXPECT_TRUE(fails_with(Errc::timeout, [&] {
        (void)redlock::acquire_all(server(), {key, key + "z"}, tuned({.min_hold = 1h}),
                                   redlock::ExponentialBackoff{.max_wait = 50ms});
    }));
    EXPECT_TRUE(nothing_left());
}

TEST_P(Family, ADowngradeDoesNotRestartTheMinHold) {
    redlock::SharedMutex mutex{server(), key, tuned({.min_hold = 1h})};
    Guard writer = mutex.acquire();
    std::this_thread::sleep_for(300ms);
    EXPECT_EQ(mutex.downgrade(std::move(writer)).release(), Release::released);
    EXPECT_GT(mutex.holder()->ttl, 59min);
    EXPECT_LT(mutex.holder()->ttl, 1h - 250ms);
    EXPECT_TRUE(mutex.force_unlock());
}

using MinHold = OneServer;

TEST_F(MinHold, ADowngradeThatFailsLeavesIt) {
    redlock::SharedMutex mutex{Client{redis.url()}, "k", {.io_timeout = 200ms, .min_hold = 1h}};
    (void)mutex.downgrade(mutex.acquire()); // The server learns the script.
    mutex.force_unlock();
    Guard writer = mutex.acquire();
    redis.freeze();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.downgrade(std::move(writer)); }));
    redis.resume();
    EXPECT_TRUE(eventually([&] { return redis({"TYPE", "k"}).text != "string"; }));
    EXPECT_TRUE(throughout(300ms, [&] { return exists(); }));
}

TEST_F(MinHold, AGrantThatNobodyAwaitsAnyMoreDoesNotLinger) {
    Mutex mutex{Client{redis.url()}, "k", {.min_hold = 1h}};
    redis({"CLIENT", "PAUSE", "60000", "WRITE"});
    std::optional awaiter{mutex.async_try_acquire_for(0s).operator co_await()};
    awaiter->await_suspend(std::noop_coroutine());
    ASSERT_TRUE(eventually([&] { return redis.info("blocked_clients") == "1"; }));
    awaiter.reset(); // As when the awaiting coroutine is destroyed.
    redis({"CLIENT", "UNPAUSE"});
    EXPECT_TRUE(eventually([&] { return redis.info("blocked_clients") == "0" && !exists(); }));
}

TEST_F(MinHold, ItNeedsNoMoreThanThePlainRecipesAcl) {
    redis({"ACL", "SETUSER", "default", "-@all", "+set", "+get", "+del", "+eval", "+evalsha"});
    const Context context = redis.context();
    Mutex mutex{context.get(), "k", {.ttl = 60s, .min_hold = 300ms}};
    EXPECT_EQ(mutex.acquire().release(), Release::released);
    EXPECT_TRUE(granted(mutex.try_acquire_for(20s)));
}

TEST_F(MinHold, AValueOutOfRangeIsRefused) {
    const Client client{redis.url()};
    EXPECT_TRUE(refused([&] { Mutex{client, "k", {.min_hold = -1ms}}; }, "min_hold"));
    EXPECT_TRUE(refused([&] { Mutex{client, "k", {.min_hold = redlock::forever}}; }, "min_hold"));
}

} // namespace suite
