// With default options, pollers get their turns among those who queue or raise barriers.

#include "suite/queue.hpp"

namespace suite {

class Turns : public Queue {
protected:
    /// Four threads that each call `hold` again and again, until they are destroyed.
    template <class Hold> std::vector<std::jthread> crowd(Hold hold) {
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) {
            thread = std::jthread{[this, hold](const std::stop_token& stop) {
                const Context own = redis.context();
                while (!stop.stop_requested()) {
                    const Guard guard = hold(own.get(), stop);
                    std::this_thread::sleep_for(10ms);
                    ++holds;
                }
            }};
        }
        EXPECT_TRUE(eventually([&] { return holds >= 8; }));
        return threads;
    }

    /// Whether `acquire` succeeds three times, and the crowd has its turns in between.
    template <class Acquire> bool gets_turns(Acquire acquire) {
        for (int turn = 0; turn < 3; ++turn) {
            const int before = holds;
            if (!eventually([&] { return holds >= before + 4; }) || !granted(acquire())) {
                return false;
            }
        }
        return true;
    }

    std::vector<std::jthread> queueing_crowd() {
        return crowd([client = Client{redis.url()}](redisContext*, const std::stop_token& stop) {
            return Mutex{client, "k"}.try_acquire_for(1min, stop);
        });
    }

    [[nodiscard]] Context plain_user() const {
        redis({"ACL", "SETUSER", "plain", "on", ">pw", "~k*", "+set", "+get", "+del", "+eval",
               "+evalsha"});
        Context plain = redis.context();
        command(plain.get(), {"AUTH", "plain", "pw"});
        return plain;
    }

    std::atomic<int> holds = 0;
};

TEST_F(Turns, AContextOfAnyKindGetsTurnsInAQueueThatNeverDrains) {
    auto threads = queueing_crowd();
    Mutex mutex{context.get(), "k"};
    redlock::SharedMutex shared{context.get(), "k"};
    redlock::Semaphore semaphore{context.get(), "k", 2};
    EXPECT_TRUE(gets_turns([&] { return mutex.try_acquire_for(5s); }));
    EXPECT_TRUE(gets_turns([&] { return shared.try_acquire_for(5s); }));
    EXPECT_TRUE(gets_turns([&] { return shared.try_acquire_shared_for(5s); }));
    EXPECT_TRUE(gets_turns([&] { return semaphore.try_acquire_for(5s); }));
    threads.clear();
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Turns, AContextThatHasJoinedTheQueueServesItWhenItReleases) {
    const auto threads = queueing_crowd();
    Guard guard = Mutex{context.get(), "k"}.try_acquire_for(5s);
    ASSERT_TRUE(guard.valid());
    ASSERT_TRUE(listening(4));
    Monitor monitor{redis};
    guard.release();
    EXPECT_NE(monitor.take(guard.token()).at(0).find(":redlock:queue:"), std::string::npos);
}

TEST_F(Turns, AContextThatIsToldToPollSendsOnlyThePlainSet) {
    const auto threads = queueing_crowd();
    Monitor monitor{redis};
    (void)Mutex{context.get(), "k", {.waiting = Waiting::poll, .owner = "polls"}}
        .try_acquire_for(200ms)
        .detach();
    const Words requests = monitor.take("polls");
    EXPECT_FALSE(requests.empty());
    for (const std::string& request : requests) {
        EXPECT_TRUE(request.starts_with("\"SET\"")) << request;
    }
    redis({"DEL", "k"});
}

TEST_F(Turns, AContextThatMeetsNoQueueIsRefusedNothingByThePlainAcl) {
    const auto threads = crowd([](redisContext* own, const std::stop_token& stop) {
        std::this_thread::sleep_for(30ms);
        return Mutex{own, "k"}.try_acquire_for(1min, stop);
    });
    const Context plain = plain_user();
    Mutex mutex{plain.get(), "k", redlock::FixedBackoff{.interval = 1ms}};
    EXPECT_TRUE(gets_turns([&] { return mutex.try_acquire_for(30s); }));
    EXPECT_EQ(redis({"ACL", "LOG"}).items.size(), 0U);
}

TEST_F(Turns, AContextThatMayNotJoinTheQueueGoesOnPolling) {
    auto threads = queueing_crowd();
    const Context plain = plain_user();
    Mutex mutex{plain.get(), "k"};
    auto waiter = waiting_for(mutex);
    EXPECT_TRUE(eventually([&] { return !redis({"ACL", "LOG"}).items.empty(); }));
    threads.clear();
    EXPECT_EQ(waiter.get().release(), Release::released);
    EXPECT_EQ(redlock::SharedMutex(plain.get(), "k").acquire().release(), Release::released);
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Turns, APollingReaderGetsTurnsAmongPollingWritersOnContexts) {
    auto threads = crowd([](redisContext* own, const std::stop_token& stop) {
        return redlock::SharedMutex{own, "k"}.try_acquire_for(1min, stop);
    });
    for (const Waiting waiting : {Waiting::automatic, Waiting::poll}) {
        redlock::SharedMutex shared{context.get(), "k", {.waiting = waiting}};
        EXPECT_TRUE(gets_turns([&] { return shared.try_acquire_shared_for(5s); }));
    }
    threads.clear();
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Turns, APollingReaderGetsTurnsAmongPollingWritersOnAQuorum) {
    const Redis second;
    const Redis third;
    const Words urls{redis.url(), second.url(), third.url()};
    const auto threads = crowd([&](redisContext*, const std::stop_token& stop) {
        thread_local const Client own = Client::quorum(urls);
        return redlock::SharedMutex{own, "k"}.try_acquire_for(1min, stop);
    });
    redlock::SharedMutex shared{Client::quorum(urls), "k"};
    EXPECT_TRUE(gets_turns([&] { return shared.try_acquire_shared_for(5s); }));
}

} // namespace suite
