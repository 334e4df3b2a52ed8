// Each kind of lock, and the sharing of keys with Linux processes.

#include "common.hpp"

#include <redlock/testing.hpp>

#include <atomic>
#include <mutex>

namespace windows {

class Sharing : public OneServer {
protected:
    /// Adds to a counter as two Linux processes do, until they have had 50 turns in between ours.
    void count_with_linux(Mutex<>& mutex, const std::string& their_waiting) {
        redis({"SET", "count", "0"});
        host("count " + their_waiting);
        host("count " + their_waiting);
        int turns = 0;
        std::uint64_t fence = 0;
        for (int alternations = 0, written = 0; alternations < 50; ++turns) {
            std::this_thread::sleep_for(2ms);
            Guard guard = mutex.try_acquire_for(30s);
            ASSERT_TRUE(guard.valid());
            const int seen = std::stoi(redis({"GET", "count"}));
            EXPECT_LT(std::exchange(fence, guard.fence()), guard.fence());
            alternations += seen != written ? 1 : 0;
            written = seen + 1;
            redis({"SET", "count", std::to_string(written)});
            ASSERT_EQ(guard.release(), Release::released);
        }
        redis({"SET", "stop", "1"});
        EXPECT_EQ(host("join"), Words{"0"});
        EXPECT_EQ(std::stoi(redis({"GET", "count"})), turns + std::stoi(redis({"GET", "turns"})));
    }
};

TEST_F(Sharing, AContextThatPollsExcludesLinuxProcesses) {
    const Context context{port};
    Mutex mutex{context.get(), "k", {.waiting = redlock::Waiting::poll}};
    count_with_linux(mutex, "poll");
}

TEST_F(Sharing, AContextThatQueuesExcludesLinuxProcesses) {
    const Context context{port};
    Mutex mutex{context.get(), "k", {.waiting = redlock::Waiting::queue}};
    count_with_linux(mutex, "queue");
}

TEST_F(Sharing, AClientExcludesLinuxProcesses) {
    Mutex mutex{Client{url}, "k"};
    count_with_linux(mutex, "queue");
}

TEST_F(Sharing, WindowsAndLinuxWaitersAreServedInOrderOfArrival) {
    Mutex mutex{Client{url}, "k"};
    Guard first = mutex.acquire();
    std::vector<std::future<void>> ours;
    for (std::size_t round = 0; round < 2; ++round) {
        host("queue linux" + std::to_string(round));
        ASSERT_TRUE(has_waiters(mutex, 2 * round + 1));
        ours.push_back(std::async(std::launch::async, [this, round] {
            const Guard guard = Mutex{Client{url}, "k"}.try_acquire_for(60s);
            Context{port}({"APPEND", "order", "windows" + std::to_string(round) + ' '});
        }));
        ASSERT_TRUE(has_waiters(mutex, 2 * round + 2));
    }
    first.release();
    ours.clear();
    EXPECT_EQ(host("join"), Words{"0"});
    EXPECT_EQ(redis({"GET", "order"}), "linux0 windows0 linux1 windows1 ");
}

TEST_F(Sharing, ThreadsThatOutnumberTheConnectionsTakeTurns) {
    const Client client{url, {.max_connections = 2}};
    std::atomic<int> inside = 0;
    std::atomic<int> alone = 0;
    std::vector<std::future<void>> threads;
    while (threads.size() < 8) {
        threads.push_back(std::async(std::launch::async, [&] {
            Mutex mutex{client, "k"};
            for (int turn = 0; turn < 20; ++turn) {
                const std::lock_guard lock{mutex};
                ++inside;
                std::this_thread::sleep_for(1ms);
                alone += inside-- == 1 ? 1 : 0;
            }
        }));
    }
    threads.clear();
    EXPECT_EQ(alone, 8 * 20);
}

TEST_F(Sharing, ReadersPermitsAndSetsOfKeysKeepTheirLimitsAndAreListed) {
    const Client client{url};
    redlock::SharedMutex shared{client, "a"};
    const Guard reader = shared.downgrade(shared.acquire());
    EXPECT_TRUE(shared.try_acquire_shared().valid());
    EXPECT_FALSE(shared.try_acquire().valid());

    redlock::Semaphore semaphore{client, "b", 3};
    const Guard permits = semaphore.acquire_many(2);
    EXPECT_FALSE(semaphore.try_acquire_many_for(2, 0s).valid());
    EXPECT_TRUE(semaphore.try_acquire().valid());

    redlock::RecursiveMutex recursive{client, "c"};
    const std::lock_guard outer{recursive};
    const std::lock_guard inner{recursive};
    EXPECT_FALSE(std::async(std::launch::async, [&] { return recursive.try_lock(); }).get());

    const std::vector<Guard> guards = redlock::acquire_all(client, {"d", "e"});
    std::string keys;
    for (const redlock::ListedLock& lock : client.list()) {
        keys += lock.key;
    }
    EXPECT_EQ(keys, "abcde");
}

TEST_F(Sharing, AWatchSeesAHolderComeAndGo) {
    std::atomic<int> held = -1;
    Mutex mutex{Client{url}, "k"};
    const redlock::Watch watch =
        mutex.watch([&](const std::optional<redlock::Holder>& holder) { held = holder ? 1 : 0; });
    EXPECT_TRUE(eventually([&] { return held == 0; }));
    redis({"SET", "k", "another"});
    EXPECT_TRUE(eventually([&] { return held == 1; }));
    redis({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return held == 0; }));
}

TEST_F(Sharing, CheckFindsAServerThatMayEvictLocks) {
    redis({"CONFIG", "SET", "maxmemory", "100mb"});
    redis({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
    EXPECT_TRUE(mentions(Client{url}.check().at(0).problem, "allkeys-lru"));
}

TEST(Fake, ItsClientsExcludeEachOtherAndCanLoseALock) {
    const redlock::testing::Fake fake;
    const Guard guard = Mutex{fake.client(), "k"}.acquire();
    Mutex rival{fake.client(), "k"};
    EXPECT_FALSE(rival.try_acquire_for(50ms).valid());
    fake.lose("k");
    EXPECT_TRUE(guard.lost_token().stop_requested());
    EXPECT_TRUE(rival.try_acquire().valid());
}

} // namespace windows
