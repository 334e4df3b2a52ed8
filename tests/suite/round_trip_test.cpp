// `Options::fenced` and `Options::background_release`, which make a lock one round trip.

#include "suite/contract.hpp"
#include "support/monitor.hpp"

namespace suite {

TEST_P(Family, FencesThatComeWithTheLockRiseAmongThoseThatAreAskedFor) {
    Mutex fenced{server(), key, tuned({.fenced = true})};
    Mutex plain{server(), key, tuned()};
    const std::uint64_t first = fenced.acquire().fence();
    Guard guard = plain.acquire();
    const std::uint64_t second = guard.fence();
    auto waiter = waiting_for(fenced);
    std::this_thread::sleep_for(20ms);
    guard.release();
    EXPECT_LT(first, second);
    EXPECT_LT(second, waiter.get().fence());
}

class OneRoundTrip : public OneServer {};

TEST_F(OneRoundTrip, TheFenceIsAskedForWithoutWaitingForTheLocksReplyAndNotAgain) {
    Mutex mutex{Client{proxy().url()}, "k", {.fenced = true}};
    const std::uint64_t earlier = mutex.acquire().fence();
    Monitor monitor{redis};
    proxy().set(Direction::replies, Flow::stall);
    auto waiter = waiting_for(mutex);
    EXPECT_TRUE(eventually([&] { return !monitor.take(":fence:").empty(); }, 1500ms));
    proxy().set(Direction::replies, Flow::pass);

    Guard guard = waiter.get();
    (void)monitor.take();
    EXPECT_GT(guard.fence(), earlier);
    EXPECT_EQ(monitor.take("\"k\""), Words{});
}

TEST_F(OneRoundTrip, AnAcquireThatCannotDrawItsFenceFailsAndLeavesNoKey) {
    redis({"ACL", "SETUSER", "default", "-time"});
    Mutex mutex{Client{redis.url()}, "k", {.fenced = true}};
    EXPECT_TRUE(fails_with(Errc::denied, [&] { (void)mutex.acquire(); }));
    EXPECT_FALSE(exists());
}

TEST_F(OneRoundTrip, UnlockDoesNotWaitAndTheClientHearsHowTheReleaseWent) {
    EventLog log;
    Mutex mutex{Client{redis.url(), {.on_event = log.sink()}},
                "k",
                {.io_timeout = 20s, .background_release = true}};
    mutex.lock();
    redis.freeze();
    const Stopwatch watch;
    mutex.unlock();
    EXPECT_LT(watch.ms(), slack);
    redis.resume();
    EXPECT_TRUE(eventually([&] { return log.of(Event::Kind::released).size() == 1; }));
    EXPECT_FALSE(exists());
}

TEST_F(OneRoundTrip, ALoopOnOneKeyNeverFindsItsOwnReleaseInTheWay) {
    Mutex mutex{Client{redis.url()}, "k", {.background_release = true, .fenced = true}};
    std::uint64_t last = 0;
    for (int cycle = 0; cycle < 500; ++cycle) {
        Guard guard = mutex.try_acquire();
        ASSERT_TRUE(guard.valid()) << cycle;
        ASSERT_LT(std::exchange(last, guard.fence()), guard.fence());
    }
}

TEST_F(OneRoundTrip, AProcessThatExitsWithItsClientAliveStillReleases) {
    Process child{[&] {
        Mutex mutex{Client{redis.url()}, "k", {.background_release = true}};
        mutex.lock();
        redis({"INCR", "was held"});
        redis({"CLIENT", "PAUSE", "200"});
        mutex.unlock();
        std::exit(0); // NOLINT(concurrency-mt-unsafe): this is what the test is about.
        return 1;
    }};
    EXPECT_EQ(child.wait(), 0);
    EXPECT_TRUE(exists("was held") && !exists());
}

} // namespace suite
