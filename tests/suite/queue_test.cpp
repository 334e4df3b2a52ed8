// Order, wake-ups and their cost, among healthy waiters.

#include "suite/queue.hpp"

#include <numeric>

namespace suite {

TEST_F(Queue, WaitersOfClientsAndContextsAreServedInOrderOfArrival) {
    Guard held = first.acquire();
    const Client shared{redis.url()};
    std::vector<std::size_t> served;
    std::mutex served_mutex;
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < 9; ++index) {
        threads.emplace_back([&, index] {
            const Context own = redis.context();
            const std::vector<redlock::detail::Server> ways{shared, Client{redis.url()}, own.get()};
            const Guard guard = Mutex{ways[index % 3], "k", {.waiting = Waiting::queue}}.acquire();
            const std::lock_guard lock{served_mutex};
            served.push_back(index);
        });
        ASSERT_TRUE(eventually([&] { return waiters_of(first) == index + 1; }));
    }
    held.release();
    threads.clear();
    EXPECT_EQ(served, (std::vector<std::size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8}));
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Queue, ThreadsThatLockOneMutexAreServedInOrderToo) {
    Mutex mutex{Client{redis.url()}, "k"};
    std::vector<int> served;
    std::vector<std::jthread> threads;
    mutex.lock();
    for (int index = 0; index < 5; ++index) {
        std::atomic<pid_t> id = 0;
        threads.emplace_back([&, index] {
            id = ::gettid();
            const std::lock_guard lock{mutex};
            served.push_back(index);
        });
        ASSERT_TRUE(eventually([&] { return thread_sleeps(id); }));
    }
    mutex.unlock();
    threads.clear();
    EXPECT_EQ(served, (std::vector{0, 1, 2, 3, 4}));
}

TEST_F(Queue, AReleaseWakesOnlyTheFirstTwoWaitersAndNobodyCanCutIn) {
    Guard held = first.acquire();
    std::list<Process> waiters = waiting_processes(3);
    for (Process& waiter : waiters) {
        waiter.freeze();
    }
    const std::string head = entries().front();
    redis({"CONFIG", "RESETSTAT"});
    held.release();
    EXPECT_FALSE(first.try_lock());
    EXPECT_TRUE(head.ends_with(value().substr(std::string_view{"next "}.size())));
    const std::string published = redis.info("cmdstat_spublish") + redis.info("cmdstat_publish");
    EXPECT_TRUE(published.starts_with("calls=2,")) << published;
}

TEST_F(Queue, HandoversDoNotWaitForCheckIns) {
    const Client client{redis.url()};
    const Stopwatch watch;
    std::vector<std::jthread> threads(2);
    for (std::jthread& thread : threads) {
        thread = std::jthread{[&] {
            Mutex mutex{client, "k", never_polls};
            for (int round = 0; round < 40; ++round) {
                const Guard guard = mutex.acquire();
                (void)eventually([&] { return waiters_of(mutex) == 1; }, 20ms);
            }
        }};
    }
    threads.clear();
    EXPECT_LT(watch.ms(), 20'000); // By check-ins alone it would take over a minute.
}

TEST_F(Queue, ASubscribedWaiterSendsAtMostTwoRequestsASecond) {
    for (const std::chrono::milliseconds ttl : {30'000ms, 450ms}) {
        Guard held = Mutex{Client{redis.url()}, "k", {.ttl = ttl}}.acquire();
        Mutex mutex{Client{redis.url()}, "k", {.owner = "the waiter"}};
        auto waiter = waiting_for(mutex);
        ASSERT_TRUE(listening(1));
        Monitor monitor{redis};
        const Stopwatch watch;
        (void)waiter.wait_for(3s);
        const auto requests = static_cast<long>(monitor.take("the waiter").size());
        EXPECT_GE(requests, 1);
        EXPECT_LE(requests, watch.ms() / 500 + 1);
        held.release();
        EXPECT_TRUE(granted(waiter.get()));
    }
}

TEST_F(Queue, BehindAHolderThatWillNotHandOverOnlyTheFirstWaiterPolls) {
    const Client client{redis.url()};
    for (const bool foreign : {true, false}) {
        Guard poller = foreign ? Guard{} : Mutex{context.get(), "k"}.acquire();
        redis({"SET", "k", "another library", "NX"});
        const redlock::FixedBackoff pace{.interval = 10ms};
        Mutex head{client, "k", {.owner = "the head"}, pace};
        Mutex tail{client, "k", {.owner = "the tail"}, pace};
        std::stop_source stop;
        auto head_waits = std::async([&] { return head.try_acquire_for(1h, stop.get_token()); });
        ASSERT_TRUE(listening(1));
        auto tail_waits = waiting_for(tail);
        ASSERT_TRUE(listening(2));
        Monitor of_head{redis};
        Monitor of_tail{redis};
        std::size_t polls = 0;
        const Stopwatch watch;
        EXPECT_TRUE(
            eventually([&] { return (polls += of_head.take("the head").size()) >= 20; }, 10s));
        EXPECT_LE(static_cast<long>(of_tail.take("the tail").size()), watch.ms() / 500 + 1);

        stop.request_stop();
        EXPECT_FALSE(granted(head_waits.get()));
        polls = 0;
        EXPECT_TRUE(
            eventually([&] { return (polls += of_tail.take("the tail").size()) >= 20; }, 10s));
        foreign ? (void)redis({"DEL", "k"}) : (void)poller.release();
        EXPECT_TRUE(granted(tail_waits.get()));
    }
}

TEST_F(Queue, AWaiterWithoutAChannelChecksInWhateverItsPolicy) {
    Guard held = first.acquire();
    const Context own = redis.context();
    Mutex mutex{own.get(), "k", {.waiting = Waiting::queue}, never_polls};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return waiters_of(first) == 1; }));
    held.release();
    EXPECT_EQ(waiter.wait_for(5s), std::future_status::ready);
}

TEST_F(Queue, AReservationBecomesAHoldOfExactlyTheWaitersTtl) {
    for (const std::chrono::milliseconds ttl : {400ms, 60'000ms}) {
        Guard held = first.acquire();
        Mutex mutex{Client{redis.url()}, "k", {.ttl = ttl, .renew = false}};
        auto waiter = waiting_for(mutex);
        ASSERT_TRUE(listening(1));
        held.release();
        const Guard guard = waiter.get();
        const long left = redis({"PTTL", "k"}).number;
        EXPECT_LE(left, ttl.count());
        EXPECT_GE(left, guard.remaining().count() - 5);
    }
}

TEST_F(Queue, LateAndRepeatedMessagesGrantNothing) {
    Guard held = first.acquire();
    Mutex mutex{Client{redis.url()}, "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(1));
    const bool sharded = !redis({"PUBSUB", "SHARDCHANNELS"}).items.empty();
    const std::string channel = redis({"PUBSUB", sharded ? "SHARDCHANNELS" : "CHANNELS"})[0].text;
    for (const std::string message : {"1", "1", "1", "2", "", "-1", "granted"}) {
        EXPECT_EQ(redis({sharded ? "SPUBLISH" : "PUBLISH", channel, message}).number, 1);
    }
    EXPECT_EQ(waiter.wait_for(300ms), std::future_status::timeout);
    EXPECT_EQ(entries().size(), 1U);
    EXPECT_EQ(held.release(), Release::released);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(Queue, ForceUnlockServesTheNextWaiter) {
    redis({"SET", "k", "stuck"});
    std::list<Process> waiters = waiting_processes(1);
    waiters.front().freeze();
    EXPECT_TRUE(Mutex(context.get(), "k").force_unlock());
    EXPECT_TRUE(value().ends_with(':' + std::to_string(waiters.front().id())));
    waiters.front().resume();
    EXPECT_EQ(waiters.front().wait(), 0);
}

TEST_F(Queue, ManyThreadsOfOneClientShareOneKeyAndOneChannel) {
    const Client client{redis.url(), {.max_connections = 2}};
    Guard held = first.acquire();
    std::atomic<int> inside = 0;
    std::vector<std::jthread> threads(32);
    for (std::jthread& thread : threads) {
        thread = std::jthread{[&] {
            Mutex mutex{client, "k", {.io_timeout = 20s}};
            for (int round = 0; round < 10; ++round) {
                const std::lock_guard lock{mutex};
                EXPECT_EQ(++inside, 1);
                --inside;
            }
        }};
    }
    EXPECT_TRUE(listening(32));
    EXPECT_EQ(redis.channels(), 1U);
    held.release();
    threads.clear();
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Queue, OneClientWaitsOnAThousandKeysWithAFewConnectionsAndLeavesNoChannel) {
    const Client holder{redis.url()};
    const Client client{redis.url(), {.max_connections = 4}};
    std::vector<Guard> held;
    std::vector<std::jthread> threads;
    std::atomic<int> served = 0;
    for (int index = 0; index < 1'000; ++index) {
        const std::string key = std::to_string(index);
        held.push_back(
            Mutex{holder, key, {.ttl = 10min, .renew = false, .io_timeout = 1min}}.acquire());
        threads.emplace_back([&, key] {
            Mutex mutex{client, key, {.ttl = 10min, .io_timeout = 1min}, never_polls};
            served += granted(mutex.try_acquire_for(5min)) ? 1 : 0;
        });
    }
    EXPECT_TRUE(eventually([&] { return redis.channels() == 1'000; }, 2min));
    EXPECT_LE(connections(), 4 + 1 + 2); // The subscriber; the holder's and the fixture's.
    held.clear();
    threads.clear();
    EXPECT_EQ(served, 1'000);
    EXPECT_TRUE(eventually([&] { return redis.channels() == 0; }));
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

} // namespace suite
