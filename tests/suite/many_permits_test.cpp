// Holds of several permits, on every deployment that has semaphores.

#include "suite/contract.hpp"

namespace suite {

using redlock::Semaphore;

TEST_P(Permits, SeveralAreTakenAllOrNoneAndReleasedTogether) {
    Semaphore pool{server(), key, 5, tuned({.owner = "batch"})};
    Semaphore other{server(), key, 5, tuned()};
    Guard three = pool.acquire_many(3);
    EXPECT_EQ(pool.holder()->count, 3U);
    EXPECT_EQ(pool.holder()->token, three.token());
    EXPECT_FALSE(granted(other.try_acquire_many_for(3, 30ms)));
    EXPECT_EQ(pool.holder()->count, 3U);

    Guard two = other.try_acquire_many_for(2, 0ms);
    EXPECT_TRUE(two.valid());
    EXPECT_FALSE(granted(other.try_acquire()));
    EXPECT_EQ(three.release(), Release::released);
    EXPECT_EQ(pool.holder()->count, 2U);
    EXPECT_EQ(two.release(), Release::released);
    EXPECT_TRUE(nothing_left());
}

using AsyncPermits = OneServer;

TEST_F(AsyncPermits, SeveralAreTakenAllOrNone) {
    Semaphore pool{Client{redis.url()}, "k", 5};
    const Guard three = wait_for_result(pool.async_acquire_many(3));
    EXPECT_FALSE(granted(wait_for_result(pool.async_try_acquire_many_for(3, 30ms))));
    const Guard two = wait_for_result(pool.async_try_acquire_many_for(2, 30s));
    EXPECT_EQ(pool.holder()->count, 5U);
}

TEST_P(Permits, ANumberThatCanNeverBeGrantedIsRefusedAtOnce) {
    Semaphore pool{server(), key, 5, tuned()};
    EXPECT_TRUE(refused([&] { (void)pool.acquire_many(6); }, "limit of 5"));
    EXPECT_TRUE(refused([&] { (void)pool.try_acquire_many_for(0, 1h); }, "from 1"));
    Semaphore huge{server(), key, 1'000'000, tuned()};
    EXPECT_TRUE(refused([&] { (void)huge.acquire_many(10'001); }, "10,000"));
    EXPECT_TRUE(granted(huge.acquire_many(10'000)));
    EXPECT_TRUE(nothing_left());
}

TEST_P(Permits, AllOfAHoldsPermitsAreExtendedAdoptedAndExpireTogether) {
    Semaphore pool{server(), key, 4, tuned({.ttl = 600ms, .renew = false})};
    Guard three = pool.acquire_many(3);
    ASSERT_TRUE(three.extend(1h));
    (void)pool.acquire().detach();
    EXPECT_TRUE(eventually([&] { return pool.holder()->count == 3; }));

    Guard adopted = pool.adopt(three.detach());
    EXPECT_EQ(pool.holder()->count, 3U);
    EXPECT_EQ(adopted.release(), Release::released);
    EXPECT_FALSE(pool.holder());

    (void)pool.acquire_many(4).detach();
    EXPECT_TRUE(granted(pool.try_acquire_many_for(4, 20s)));
}

TEST_P(Permits, SmallRequestsThatComeLaterWaitBehindALargeOne) {
    for (const Waiting waiting : {tuned().waiting, Waiting::poll}) {
        Semaphore small{server(), key, 4, {.waiting = waiting}};
        Semaphore large{server(), key, 4, {.waiting = waiting}};
        Guard one = small.acquire();
        Guard another = small.acquire();
        auto waiter = std::async([&] { return large.try_acquire_many_for(3, 30s); });
        ASSERT_TRUE(eventually([&] { return waiters_of(small) == 1; }));
        EXPECT_FALSE(granted(small.try_acquire_for(50ms)));

        one.release();
        const Guard three = waiter.get();
        EXPECT_TRUE(three.valid());
        EXPECT_EQ(small.holder()->count, 4U);
    }
}

TEST_P(Permits, ALargeRequestThatGivesUpLetsThoseBehindItIn) {
    Semaphore small{server(), key, 4, tuned()};
    Semaphore large{server(), key, 4, tuned()};
    const Guard one = small.acquire();
    std::stop_source stop;
    auto first = std::async([&] { return large.try_acquire_many_for(4, 30s, stop.get_token()); });
    ASSERT_TRUE(eventually([&] { return waiters_of(small) == 1; }));
    auto second = waiting_for(small);
    stop.request_stop();
    EXPECT_FALSE(granted(first.get()));
    EXPECT_TRUE(granted(second.get()));
}

TEST_P(Permits, RequestsOfEverySizeNeverHaveMoreOutThanTheLimitAndAllAreServed) {
    std::atomic<int> out{0};
    std::vector<std::future<void>> workers;
    for (const int size : {1, 1, 2, 3, 4, 4}) {
        auto pool = std::make_shared<Semaphore<>>(server(), key, 4, tuned(),
                                                  redlock::ExponentialBackoff{1ms, 5ms, 60s});
        workers.push_back(std::async(std::launch::async, [&, pool, size] {
            for (int round = 0; round < 10; ++round) {
                const Guard guard = borrowed() || round % 2 == 0
                                        ? pool->acquire_many(size)
                                        : wait_for_result(pool->async_acquire_many(size));
                EXPECT_LE(out += size, 4);
                std::this_thread::sleep_for(1ms);
                out -= size;
            }
        }));
    }
    for (auto& worker : workers) {
        worker.get();
    }
    EXPECT_TRUE(nothing_left());
}

} // namespace suite
