// Options::local_handover: a release passes the hold to the Client's next caller.

#include "suite/queue.hpp"

namespace suite {

class LocalHandover : public Queue {
protected:
    static Options lasting(std::chrono::milliseconds run, std::chrono::milliseconds ttl = 10min) {
        return {.ttl = ttl, .local_handover = run};
    }

    /// Starts an asynchronous call, and waits until it is in line.
    std::future<Guard> line_up(const Options& options, const std::stop_token& stop = {}) {
        auto result = started(Mutex{client, "k", options}.async_try_acquire_for(30s, stop));
        // Calls take their first steps in order, so this one is in line once a later one has ended.
        std::promise<void> later;
        Mutex{client, "other"}.async_try_acquire_for(0s).start(
            [&](const std::exception_ptr&, Guard guard) {
                guard.release();
                later.set_value();
            });
        later.get_future().wait();
        return result;
    }

    Client client{redis.url()};
    Mutex<> mutex{client, "k", lasting(1min)};
};

TEST_F(LocalHandover, AHoldGoesDownTheLineInOrderWithNoRequest) {
    Guard held = mutex.acquire();
    const std::string token = held.token();
    Monitor monitor{redis};
    std::list<std::future<Guard>> line;
    while (line.size() < 5) {
        line.push_back(line_up(lasting(1min)));
    }
    for (std::future<Guard>& waiter : line) {
        const auto remaining = held.remaining();
        EXPECT_EQ(waiter.wait_for(0s), std::future_status::timeout);
        EXPECT_EQ(held.release(), Release::released);
        EXPECT_FALSE(held.valid());
        held = waiter.get();
        EXPECT_TRUE(held.valid());
        EXPECT_LE(held.remaining(), remaining);
    }
    EXPECT_EQ(monitor.take("\"k\""), Words{});
    EXPECT_EQ(value(), token);
    EXPECT_EQ(held.release(), Release::released);
    EXPECT_FALSE(exists());
}

TEST_F(LocalHandover, EachHoldHasItsOwnEventsAndAHigherFence) {
    EventLog log;
    Options options = lasting(1min);
    options.on_event = log.sink();
    Guard held = Mutex{client, "k", options}.try_acquire();
    const std::uint64_t fence = held.fence();
    auto waiter = line_up(options);
    held.release();
    Guard next = waiter.get();
    EXPECT_EQ(next.token(), held.token());
    EXPECT_GT(next.fence(), fence);
    next.release();
    EXPECT_EQ(log.of(Event::Kind::acquired).size(), 2U);
    EXPECT_EQ(log.of(Event::Kind::released).size(), 2U);
    EXPECT_EQ(client.stats().held, 0U);
}

TEST_F(LocalHandover, AGuardThatHasPassedItsHoldOnCanAffectNothing) {
    Guard held = mutex.acquire();
    auto waiter = line_up(lasting(1min));
    held.release();
    const Guard next = waiter.get();
    Monitor monitor{redis};
    EXPECT_FALSE(held.extend(1h));
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)held.fence(); }));
    EXPECT_EQ(held.release(), Release::released);
    EXPECT_EQ(held.detach(), "");
    EXPECT_EQ(monitor.take("\"k\""), Words{});
    EXPECT_TRUE(next.valid());
}

TEST_F(LocalHandover, TheDestructorOfAnAsynchronousGuardPassesItOn) {
    Guard held = line_up(lasting(1min)).get();
    const std::string token = held.token();
    auto waiter = line_up(lasting(1min));
    held = {};
    EXPECT_EQ(waiter.get().token(), token);
}

TEST_F(LocalHandover, WhenTheTimeIsUpOtherProcessesGoFirst) {
    Guard held = Mutex{client, "k", lasting(300ms)}.acquire();
    auto outsider = waiting_for(first);
    ASSERT_TRUE(eventually([&] { return entries().size() == 1; }));
    auto waiter = line_up(lasting(300ms));
    // It does not wait for a slow holder's release to get its place on the server.
    ASSERT_TRUE(eventually([&] { return entries().size() == 2; }));
    held.release();
    held = outsider.get();
    EXPECT_TRUE(held.valid());
    EXPECT_EQ(waiter.wait_for(0s), std::future_status::timeout);
    held.release();
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(LocalHandover, ALossOrADetachEndsTheRun) {
    for (const bool detaches : {false, true}) {
        Guard held = mutex.acquire();
        const std::string token = held.token();
        auto waiter = line_up(lasting(1min));
        redis({"DEL", "k"});
        EXPECT_TRUE(detaches ? held.detach() == token : !held.extend(1s));
        ASSERT_EQ(waiter.wait_for(10s), std::future_status::ready);
        Guard next = waiter.get();
        EXPECT_NE(next.token(), token);
        EXPECT_EQ(next.release(), Release::released);
    }
}

TEST_F(LocalHandover, AGuardWhoseReleaseHasBegunGivesNoTokenToAdopt) {
    Guard held = mutex.acquire();
    auto waiter = line_up(lasting(1min));
    auto released = started(held.async_release());
    EXPECT_EQ(held.detach(), "");
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(LocalHandover, AHoldThatIsWornOrExtendedIsReleasedOnTheServer) {
    for (const bool worn : {true, false}) {
        Options options = lasting(1min, 1'500ms);
        options.renew = false;
        Guard held = Mutex{client, "k", options}.acquire();
        auto waiter = line_up(options);
        EXPECT_TRUE(worn ? eventually([&] { return held.remaining() < 900ms; }) : held.extend(1h));
        held.release();
        Guard next = waiter.get();
        EXPECT_NE(next.token(), held.token());
        EXPECT_LE(redis({"PTTL", "k"}).number, 1'500);
        next.release();
    }
}

TEST_F(LocalHandover, AHoldThatWasPassedOnIsRenewed) {
    Guard held = Mutex{client, "k", lasting(1min, 1'500ms)}.acquire();
    auto waiter = line_up(lasting(1min, 1'500ms));
    held.release();
    const Guard next = waiter.get();
    EXPECT_TRUE(throughout(1'800ms, [&] { return next.valid() && value() == next.token(); }));
}

TEST_F(LocalHandover, ACallerWithOtherSettingsGoesThroughTheServer) {
    for (const Options& options :
         {lasting(0ms), lasting(1min, 5min),
          Options{.ttl = 10min, .owner = "else", .local_handover = 1min}}) {
        Guard held = mutex.acquire();
        auto waiter = line_up(options);
        held.release();
        Guard next = waiter.get();
        EXPECT_NE(next.token(), held.token());
        EXPECT_EQ(next.release(), Release::released);
    }
}

TEST_F(LocalHandover, ACallerThatHasBeenStoppedIsPassedBy) {
    Guard held = mutex.acquire();
    std::stop_source stop;
    auto leaver = line_up(lasting(1min), stop.get_token());
    auto stayer = line_up(lasting(1min));
    stop.request_stop();
    held.release();
    EXPECT_FALSE(granted(leaver.get()));
    EXPECT_EQ(stayer.get().token(), held.token());
}

TEST_F(LocalHandover, ThreadsExcludeEachOtherWhetherOrNotTheyShareAMutex) {
    for (const Waiting waiting : {Waiting::queue, Waiting::poll}) {
        const Options options{.waiting = waiting, .local_handover = 1min};
        Mutex shared{client, "k", options};
        Monitor monitor{redis};
        std::atomic<int> count = 0;
        std::list<std::jthread> threads;
        for (int index = 0; index < 8; ++index) {
            threads.emplace_back([&, index] {
                Mutex own{client, "k", options};
                for (int round = 0; round < 50; ++round) {
                    const std::lock_guard lock{index < 6 ? shared : own};
                    const int seen = count;
                    std::this_thread::sleep_for(200us);
                    count = seen + 1;
                }
            });
        }
        threads.clear();
        EXPECT_EQ(count, 400);
        EXPECT_LT(monitor.take().size(), 200U); // Through the server it would take 800 or more.
        EXPECT_EQ(redis({"DBSIZE"}).number, 0);
    }
}

TEST_F(LocalHandover, ShortDeadlinesRacingHandoversNeverStrandTheLock) {
    std::atomic<int> inside = 0;
    std::vector<std::jthread> threads(6);
    for (std::jthread& thread : threads) {
        thread = std::jthread{[&] {
            Mutex own{client, "k", lasting(2ms)};
            for (int round = 0; round < 300; ++round) {
                if (const Guard guard = own.try_acquire_for(round % 10 * 100us)) {
                    EXPECT_EQ(++inside, 1);
                    std::this_thread::sleep_for(100us);
                    --inside;
                }
            }
        }};
    }
    threads.clear();
    EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }));
}

TEST_F(LocalHandover, ANegativeTimeIsRefusedAndAContextIgnoresTheOption) {
    EXPECT_TRUE(refused([&] { (void)Mutex{client, "k", lasting(-1ms)}; }, "local_handover"));
    EXPECT_EQ(Mutex(context.get(), "k", lasting(1min)).acquire().release(), Release::released);
    EXPECT_FALSE(exists());
}

} // namespace suite
