// What is particular to recursive and shared locks and to semaphores, on every deployment.

#include "suite/contract.hpp"

#include <list>

namespace suite {

using redlock::RecursiveMutex;
using redlock::Semaphore;
using redlock::SharedMutex;

TEST_P(ServerFamily, ReentryCountsRenewsAndFindsOutAboutALoss) {
    RecursiveMutex mutex{server(), key, tuned({.ttl = 20s, .renew = false})};
    const AnyLock other = rival();
    mutex.lock();
    on_masters({"PEXPIRE", key, "5000"});
    ASSERT_TRUE(mutex.try_lock() && mutex.try_lock_for(1ms));
    EXPECT_GT(ttl_on_server(), 10'000);
    EXPECT_FALSE(std::async([&] { return mutex.try_lock(); }).get());
    mutex.unlock();
    mutex.unlock();
    EXPECT_FALSE(granted(other.try_acquire()));
    mutex.unlock();
    EXPECT_TRUE(nothing_left());

    mutex.lock();
    EXPECT_TRUE(other.force_unlock());
    EXPECT_TRUE(fails_with(Errc::lost, [&] { mutex.lock(); }));
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)mutex.try_lock(); }));
    mutex.unlock();
    EXPECT_TRUE(std::async([&] { return std::unique_lock{mutex, 5s}.owns_lock(); }).get());
}

TEST_P(Family, ReadersShareThroughTheStandardsLockTypes) {
    SharedMutex mutex{server(), key, tuned()};
    int value = 0; // Not atomic: the lock orders it.
    std::shared_lock reading{mutex};
    EXPECT_TRUE(mutex.guard().valid());
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { mutex.lock(); }));
    mutex.unlock(); // This thread is no writer.
    std::async([&] {
        const std::shared_lock too{mutex, 5s};
        EXPECT_EQ(mutex.holder()->count, 2U);
        EXPECT_EQ(mutex.holder()->kind, redlock::Holder::Kind::shared);
    }).get();
    auto writer = std::async([&] {
        const std::unique_lock writing{mutex};
        value = 1;
    });
    EXPECT_TRUE(throughout(50ms, [&] { return value == 0; }));
    reading.unlock();
    writer.get();
    EXPECT_TRUE(reading.try_lock_until(std::chrono::steady_clock::now() + 5s) && value == 1);
}

TEST_P(Family, EachReaderExpiresAlone) {
    const auto reader = [&](std::chrono::milliseconds ttl) {
        return SharedMutex{server(), key, tuned({.ttl = ttl})}.acquire_shared();
    };
    SharedMutex mutex{server(), key, tuned()};
    Guard lasting = reader(1h);
    const std::string brief = reader(400ms).detach(); // As if it had been killed.
    EXPECT_TRUE(eventually([&] { return mutex.holder()->count == 1; }));
    EXPECT_FALSE(granted(mutex.adopt_shared(brief)));
    EXPECT_FALSE(mutex.try_lock());

    (void)reader(400ms).detach();
    EXPECT_EQ(lasting.release(), Release::released);
    EXPECT_TRUE(granted(mutex.try_acquire_for(10s))); // Not after the hour.
}

TEST_P(Family, AWaitingWriterHoldsBackNewReadersUntilItLeaves) {
    SharedMutex readers{server(), key, tuned()};
    SharedMutex writers{server(), key, tuned()};
    Guard reading = readers.acquire_shared();
    for (const bool gives_up : {true, false}) {
        std::stop_source stop;
        auto writer = std::async([&] { return writers.try_acquire_for(1min, stop.get_token()); });
        EXPECT_TRUE(eventually([&] { return !granted(readers.try_acquire_shared()); }));
        gives_up ? (void)stop.request_stop() : (void)reading.release();
        EXPECT_EQ(granted(writer.get()), !gives_up);
        EXPECT_TRUE(granted(readers.try_acquire_shared()));
    }
}

TEST_P(Family, AWriterThatWaitsForAReaderOfItsOwnObjectHoldsBackOtherReadersToo) {
    SharedMutex mutex{server(), key, tuned()};
    SharedMutex elsewhere{server(), key, tuned()};
    std::shared_lock reading{mutex};
    auto writer = std::async(std::launch::async, [&] {
        return std::unique_lock{mutex, 30s}.owns_lock();
    });
    EXPECT_TRUE(eventually([&] { return !granted(elsewhere.try_acquire_shared()); }, 5s));
    reading.unlock();
    EXPECT_TRUE(writer.get());
}

TEST_P(Family, AWriterStaysOutWhileAReaderOfItsOwnObjectIsInsideALostHold) {
    SharedMutex mutex{server(), key, tuned()};
    const auto write_within = [&](std::chrono::milliseconds wait) {
        return std::async(std::launch::async, [&mutex, wait] {
            return std::unique_lock{mutex, wait}.owns_lock();
        });
    };
    std::shared_lock reading{mutex};
    EXPECT_TRUE(rival().force_unlock());
    EXPECT_FALSE(write_within(100ms).get());
    EXPECT_TRUE(nothing_left());
    auto writer = write_within(30s);
    reading.unlock();
    EXPECT_TRUE(writer.get());
}

TEST_P(Family, AStreamOfReadersDoesNotStarveAWriter) {
    SharedMutex readers{server(), key, tuned()};
    SharedMutex writers{server(), key, tuned()};
    Guard relay = readers.acquire_shared();
    auto writer = waiting_for(writers);
    // Each reader lets go only once it has asked for the next, so none but the writer frees it.
    while (writer.wait_for(2ms) == std::future_status::timeout) {
        relay = readers.try_acquire_shared();
    }
    EXPECT_TRUE(granted(writer.get()));
}

TEST_P(Family, EveryReaderBehindAWriterGetsIn) {
    Guard writing = SharedMutex{server(), key, tuned()}.acquire();
    const std::uint64_t fence = writing.fence();
    std::list<SharedMutex<>> locks;
    std::vector<std::future<Guard>> readers;
    while (readers.size() < 4) {
        auto& lock = locks.emplace_back(server(), key, tuned());
        readers.push_back(std::async([&lock] { return lock.acquire_shared(); }));
    }
    const AnyLock onlooker = make();
    EXPECT_TRUE(!queued() || eventually([&] { return waiters_of(onlooker) == 4; }));
    writing.release();
    EXPECT_TRUE(!queued() || onlooker.holder()->count == 4); // By the release itself.
    std::vector<Guard> together;
    for (auto& reader : readers) {
        EXPECT_GT(together.emplace_back(reader.get()).fence(), fence);
    }
}

TEST_P(Permits, NeverMoreAreOutThanTheLimitAndAllThatFitGetIn) {
    Semaphore permits{server(), key, 3, tuned()};
    std::vector<Guard> held(3);
    std::generate(held.begin(), held.end(), [&] { return permits.acquire(); });
    EXPECT_FALSE(granted(permits.try_acquire()));
    EXPECT_THROW((void)held[0].fence(), std::logic_error);
    std::list<Semaphore<>> others;
    std::vector<std::future<Guard>> waiters;
    while (waiters.size() < 5) {
        waiters.push_back(waiting_for(others.emplace_back(server(), key, 3, tuned())));
    }
    EXPECT_TRUE(!queued() || eventually([&] { return waiters_of(permits) == 5; }));
    const auto ready = [](const auto& waiter) {
        return waiter.wait_for(0s) == std::future_status::ready;
    };
    const auto served = [&] { return std::count_if(waiters.begin(), waiters.end(), ready); };

    EXPECT_TRUE(permits.force_unlock()); // All three come free at once.
    EXPECT_TRUE(!queued() || permits.holder()->count == 3);
    EXPECT_TRUE(eventually([&] { return served() == 3; }));
    EXPECT_TRUE(throughout(100ms, [&] { return served() == 3; }));
    // Chosen before any is released, since a release makes another waiter ready.
    waiters.erase(waiters.begin(), std::partition(waiters.begin(), waiters.end(), ready));
    EXPECT_TRUE(eventually([&] { return served() == 2; }));
}

TEST_P(Permits, ADeadHoldersPermitComesBackAndReleasingItAddsNone) {
    Semaphore permits{server(), key, 2, tuned()};
    const Guard lasting = permits.acquire();
    Guard expired = Semaphore{server(), key, 2, tuned({.ttl = 300ms, .renew = false})}.acquire();
    const Guard successor = permits.try_acquire_for(10s);
    EXPECT_TRUE(successor.valid());
    EXPECT_EQ(expired.release(), Release::lost);
    EXPECT_FALSE(granted(permits.try_acquire()));
    EXPECT_EQ(permits.holder()->count, 2U);
}

TEST_P(Permits, DifferentKindsAndLimitsOnOneKeyExcludeEachOther) {
    const std::vector<std::function<Guard()>> kinds{
        [&] {
            return Mutex{server(), key, tuned()}.try_acquire();
        },
        [&] {
            return SharedMutex{server(), key, tuned()}.try_acquire_shared();
        },
        [&] {
            return Semaphore{server(), key, 2, tuned()}.try_acquire();
        },
        [&] {
            return Semaphore{server(), key, 20, tuned()}.try_acquire();
        }};
    for (const auto& one : kinds) {
        const Guard held = one();
        ASSERT_TRUE(held.valid());
        for (const auto& other : kinds) {
            EXPECT_TRUE(&one == &other || !granted(other()));
        }
    }
    EXPECT_TRUE(refused([&] { const Semaphore none{server(), key, 0}; }, "at least 1"));
}

TEST(ClientsClock, AnHourOffMakesNoDifference) {
    const Redis redis;
    Semaphore permits{Client{redis.url()}, "k", 2};
    const Guard ours = permits.acquire();
    const Scratch scratch;
    for (const std::string offset : {"+1h", "-1h"}) {
        Process skewed{{"faketime", "-f", offset, REDLOCK_SKEWED_HOLDER, redis.socket()},
                       scratch / offset};
        ASSERT_EQ(skewed.wait(), 0) << read_file(scratch / offset);
        const long skew = std::stol(read_file(scratch / offset)) - std::time(nullptr);
        EXPECT_GT(std::abs(skew), 3'000);
        // It has neither expired ours nor made its own last longer or shorter than its 2 s.
        EXPECT_EQ(permits.holder()->count, 2U);
        EXPECT_TRUE(granted(permits.try_acquire_for(10s)));
    }
}

TEST(RecursiveCallback, MayUnlockDuringAReentry) {
    const Redis redis;
    std::optional<redlock::RecursiveMutex<>> mutex;
    mutex.emplace(Client{redis.url()}, "k", Options{.on_event = [&](const Event& event) {
                      if (event.kind == Event::Kind::renewed) {
                          mutex->unlock();
                      }
                  }});
    mutex->lock();
    mutex->lock();
    EXPECT_TRUE(mutex->guard().valid());
    mutex->unlock();
    EXPECT_EQ(redis({"EXISTS", "k"}).number, 0);
}

} // namespace suite
