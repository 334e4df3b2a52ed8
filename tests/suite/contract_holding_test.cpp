// What taking, holding and releasing mean while the servers are healthy.

#include "suite/contract.hpp"

#include <cmath>

namespace suite {

TEST_P(Contract, AHoldExcludesItsRivalUntilItIsReleased) {
    const AnyLock other = rival();
    Guard guard = make({.owner = "the owner"}).try_acquire(); // It outlives its lock and Client.
    ASSERT_TRUE(guard.valid());
    EXPECT_EQ(guard.key(), key);
    EXPECT_TRUE(guard.token().ends_with("the owner"));
    EXPECT_GT(guard.remaining(), 20s);
    EXPECT_LT(guard.remaining(), 30s);
    EXPECT_FALSE(granted(other.try_acquire()));
    EXPECT_EQ(other.holder()->token, guard.token());
    EXPECT_GT(other.holder()->ttl.value(), 20s);

    EXPECT_EQ(release(guard), Release::released);
    EXPECT_EQ(release(guard), Release::released);
    EXPECT_FALSE(guard || guard.valid() || guard.lost_token().stop_requested());
    EXPECT_TRUE(nothing_left());
    EXPECT_FALSE(other.holder());
    EXPECT_TRUE(granted(other.try_acquire()));
}

TEST_P(Contract, AWaiterGetsTheLockOnceItIsReleased) {
    Guard held = rival().acquire();
    const AnyLock lock = make();
    auto waiter = std::async([&] { return lock.try_acquire_for(redlock::forever); });
    EXPECT_EQ(waiter.wait_for(150ms), std::future_status::timeout);
    release(held);
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_TRUE(nothing_left());
}

TEST_P(Contract, AWaitEndsAtItsDeadlineAndLeavesNothing) {
    const Guard held = rival().acquire();
    const AnyLock lock = make({}, {.max_wait = 1ms});
    const Stopwatch watch;
    EXPECT_FALSE(granted(lock.try_acquire_for(150ms)));
    EXPECT_GE(watch.ms(), 150); // The caller's deadline replaces the policy's.
    EXPECT_LT(watch.ms(), 150 + slack);
    EXPECT_TRUE(eventually([&] { return queues() == 0; }, 500ms));
    EXPECT_TRUE(fails_with(
        Errc::timeout, [&] { (void)lock.acquire(); },
        {key, held.token(), GetParam().way == Way::fake ? "Fake" : "127.0.0.1:", "expires in"}));
}

TEST_P(Contract, ContendersNeverOverlap) {
    std::atomic<int> inside = 0;
    std::atomic<int> overlaps = 0;
    {
        std::vector<std::jthread> threads;
        for (const AnyLock& lock : {make(), rival(), rival()}) {
            threads.emplace_back([&, lock] {
                for (int round = 0; round < 15; ++round) {
                    const Guard guard = lock.acquire();
                    overlaps += ++inside > 1 ? 1 : 0;
                    std::this_thread::sleep_for(200us);
                    --inside;
                }
            });
        }
    }
    EXPECT_EQ(overlaps, 0);
    EXPECT_TRUE(nothing_left());
}

TEST_P(Contract, AnyBytesAreExactlyThatKey) {
    const Words keys{" two  words ",
                     "%s%n%b",
                     {"nul\0byte", 8},
                     "{a}b",
                     "a}b",
                     "{}",
                     "a{b",
                     "\xff\xfe\r\n\xc3\xa9",
                     std::string(std::size_t{1} << 20U, 'k')};
    for (const std::string& odd : keys) {
        key = odd;
        const AnyLock lock = make({.io_timeout = 10s});
        Guard guard = lock.try_acquire();
        EXPECT_TRUE(extend(guard, 40s));
        EXPECT_GT(copies(), 0);
        EXPECT_EQ(lock.holder()->token, guard.token());
        EXPECT_EQ(release(guard), Release::released);
        EXPECT_TRUE(nothing_left());
    }
}

TEST_P(Contract, BadInputIsRefusedBeforeAnyRequest) {
    Guard guard = make().acquire();
    for (const std::chrono::milliseconds ttl : {0ms, -1ms, redlock::forever}) {
        EXPECT_TRUE(refused([&] { make({.ttl = ttl}); }, "ttl"));
    }
    freeze(); // A request would now end in another kind of error.
    EXPECT_TRUE(refused([&] { extend(guard, 0s); }, "ttl"));
    EXPECT_TRUE(refused([&] { extend(guard, -5s); }, "ttl"));
    EXPECT_TRUE(refused([&] { extend(guard, 500us); }, "ttl"));
    EXPECT_TRUE(refused([&] { extend(guard, std::chrono::hours::max()); }, "ttl"));
    EXPECT_TRUE(refused([&] { extend(guard, std::chrono::duration<double>{NAN}); }, "ttl"));
    resume();
    EXPECT_TRUE(guard.valid());
    EXPECT_GT(ttl_on_server(), 15'000);
    key = "";
    EXPECT_TRUE(refused([&] { make(); }, "empty"));
}

TEST_P(Contract, AShorterExtendNeverShortensAHold) {
    Guard guard = make({.ttl = 5s}).acquire();
    ASSERT_TRUE(extend(guard, 1min));
    ASSERT_TRUE(extend(guard, 10ms));
    EXPECT_GT(ttl_on_server(), 45'000);
    EXPECT_GT(guard.remaining(), 45s);
}

TEST_P(ServerContract, AKeyThatIsNotALockIsBusyAndIsExplained) {
    const AnyLock lock = make({}, {.max_wait = 30ms});
    for (const Words& words :
         {Words{"SET", key, "who\nelse"}, Words{"RPUSH", key, "x"}, Words{"ZADD", key, "1", "x"}}) {
        on_masters(words);
        EXPECT_FALSE(granted(lock.try_acquire()));
        EXPECT_TRUE(
            fails_with(Errc::timeout, [&] { (void)lock.acquire(); },
                       {words[0] == "SET" ? "who\\x0aelse" : "not a string", "never expires"}));
        EXPECT_FALSE(lock.holder()->ttl);
        EXPECT_EQ(static_cast<std::size_t>(copies()), masters().size());
        EXPECT_TRUE(lock.force_unlock());
    }
    Guard guard = lock.acquire();
    ASSERT_TRUE(eventually([&] { return static_cast<std::size_t>(copies()) == masters().size(); }));
    on_masters({"DEL", key});
    on_masters({"HSET", key, "field", "x"});
    EXPECT_FALSE(extend(guard, 1s));
    EXPECT_EQ(release(guard), Release::lost);
    EXPECT_EQ(lock.holder()->kind, redlock::Holder::Kind::other);
}

TEST_P(Contract, AHolderThatOutstaysItsTtlIsToldForGoodAndHarmsNobody) {
    EventLog log;
    const AnyLock other = rival();
    Guard stale = make({.ttl = 300ms, .renew = false, .on_event = log.sink()}).acquire();
    Guard next = other.acquire();
    EXPECT_FALSE(stale.valid());
    EXPECT_EQ(stale.remaining(), 0ms);
    EXPECT_TRUE(stale.lost_token().stop_requested());
    release(next);
    EXPECT_FALSE(extend(stale, 1min));
    EXPECT_TRUE(nothing_left());

    next = other.acquire();
    EXPECT_EQ(release(stale), Release::lost);
    EXPECT_EQ(release(next), Release::released);
    ASSERT_EQ(log.of(Event::Kind::lost).size(), 1U);
    EXPECT_EQ(log.of(Event::Kind::lost)[0].error, Errc::lost);
    EXPECT_TRUE(log.of(Event::Kind::released).empty());
}

TEST_P(Contract, TimeSpentWaitingIsNotChargedToTheLease) {
    const AnyLock lock = make({.ttl = 10s, .renew = false});
    const Guard held = rival({.ttl = 400ms, .renew = false}).acquire();
    const Stopwatch watch;
    const Guard guard = lock.acquire();
    // Counted from the start of the call, the two could not add up to the ttl.
    EXPECT_GT(guard.remaining() + watch.elapsed(), 9'900ms);
}

TEST_P(Contract, ForceUnlockEndsAHoldAndItsHolderFindsOut) {
    const AnyLock other = rival();
    Guard guard = make().acquire();
    const std::stop_token lost = guard.lost_token();
    EXPECT_TRUE(other.force_unlock());
    const Guard next = other.acquire();
    EXPECT_EQ(release(guard), Release::lost);
    EXPECT_TRUE(lost.stop_requested());
    EXPECT_EQ(other.holder()->token, next.token());
    EXPECT_TRUE(other.force_unlock());
    EXPECT_FALSE(other.force_unlock());
}

TEST_P(GuardContract, AStopRequestEndsAWaitAndLeavesNothing) {
    Guard held = rival().acquire();
    const AnyLock lock = make();
    const AnyLock another = make();
    std::stop_source stop;
    auto insisting = std::async([&] {
        return fails_with(Errc::cancelled, [&] { (void)lock.acquire_or_stop(stop.get_token()); });
    });
    auto trying = std::async([&] { return another.try_for_or_stop(1h, stop.get_token()); });
    EXPECT_EQ(trying.wait_for(100ms), std::future_status::timeout);
    stop.request_stop();
    EXPECT_TRUE(insisting.get());
    EXPECT_FALSE(granted(trying.get()));
    EXPECT_TRUE(eventually([&] { return queues() == 0; }, 500ms));
    release(held);
    EXPECT_FALSE(granted(lock.try_for_or_stop(1h, stop.get_token()))); // Not even a free one.
    EXPECT_TRUE(nothing_left());
}

TEST_P(GuardContract, OnlyOneAdopterTakesOverADetachedHold) {
    Guard first = make({.ttl = 1min}).acquire();
    const std::string token = first.detach();
    EXPECT_FALSE(first);
    EXPECT_FALSE(granted(rival().try_acquire()));

    const AnyLock lock = make({.ttl = 10s});
    EXPECT_FALSE(granted(lock.adopt("another token")));
    Guard adopted = lock.adopt(token);
    ASSERT_TRUE(adopted.valid());
    EXPECT_NE(adopted.token(), token);
    EXPECT_GT(ttl_on_server(), 45'000);
    EXPECT_FALSE(granted(make().adopt(token)));
    EXPECT_EQ(release(adopted), Release::released);
    EXPECT_TRUE(nothing_left());
}

TEST_P(FenceContract, FencesRiseFromHoldToHoldAndNeedAHold) {
    std::uint64_t last = 0;
    for (const AnyLock& lock : {rival(), make(), rival()}) {
        Guard guard = lock.acquire();
        EXPECT_GT(fence(guard), last);
        last = fence(guard);
        EXPECT_TRUE(lock.force_unlock());
        EXPECT_EQ(fence(guard), last);
    }
    Guard guard = make().acquire();
    EXPECT_TRUE(rival().force_unlock());
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)fence(guard); }, {key}));
    EXPECT_FALSE(guard.valid());
}

TEST_P(ServerFamily, FencesRiseByOneWhileTheServersClockIsBehindThem) {
    const std::string counter = key + redlock::detail::companion_suffix(key, "fence");
    on_masters({"SET", counter, "4000000000000001"});
    EXPECT_EQ(make().acquire().fence(), 4'000'000'000'000'002U);
    EXPECT_EQ(make().acquire().fence(), 4'000'000'000'000'003U);
    EXPECT_GT((*masters().back())({"PTTL", counter}).number, 0);
}

} // namespace suite
