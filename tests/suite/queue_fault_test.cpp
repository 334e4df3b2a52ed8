// The queue when holders and waiters die, freeze, give up or cannot hear.

#include "suite/queue.hpp"

namespace suite {

class QueueFault : public Queue {};

TEST_F(QueueFault, AReleaseBeforeTheSubscriptionIsNotMissed) {
    Guard held = first.acquire();
    Mutex mutex{Client{proxy().url()}, "k", never_polls};
    proxy().on_request("subscribe", Mishap::hold_up);
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return proxy().sprung() && entries().size() == 1; }));
    held.release();
    EXPECT_FALSE(first.try_lock()); // It was reserved although nobody could be told.
    proxy().let_through();
    EXPECT_EQ(waiter.wait_for(3s), std::future_status::ready);
}

TEST_F(QueueFault, AfterAKilledHolderTheNextHasTheLockJustAfterTheTtl) {
    Process holder{[&] {
        const Guard guard = Mutex{Client{redis.url()}, "k", {.ttl = 1'200ms}}.acquire();
        return ::pause();
    }};
    ASSERT_TRUE(eventually([&] { return exists(); }));
    Mutex mutex{Client{redis.url()}, "k", never_polls};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(1));
    holder.kill();
    const long left = redis({"PTTL", "k"}).number;
    const Stopwatch watch;
    EXPECT_TRUE(granted(waiter.get()));
    EXPECT_LT(watch.ms(), left + slack);
}

TEST_F(QueueFault, AWaiterLooksWhenTheTtlEndsNotAtItsNextCheckIn) {
    // Each of these holders is gone in 100 ms. At one check-in each they would take nine seconds.
    Mutex mutex{Client{redis.url()}, "k", never_polls};
    const Stopwatch watch;
    for (int round = 0; round < 10; ++round) {
        (void)Mutex{context.get(), "k", {.ttl = 100ms, .waiting = Waiting::queue}}
            .acquire()
            .detach();
        EXPECT_TRUE(granted(mutex.acquire()));
    }
    EXPECT_LT(watch.ms(), 1'000 + slack);
}

TEST_F(QueueFault, TwentyKilledWaitersAreSkippedByTheReleaseItself) {
    Guard held = first.acquire();
    std::list<Process> dead = waiting_processes(20);
    Mutex mutex{Client{redis.url()}, "k", {.owner = "alive"}};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(21));
    const Context eavesdropper = redis.context();
    command(eavesdropper.get(), {"PSUBSCRIBE", "*"}); // It inflates what PUBLISH counts.
    dead.clear();
    ASSERT_TRUE(eventually([&] { return redis.channels() == 1; }));
    held.release();
    EXPECT_TRUE(value().ends_with("alive"));
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(QueueFault, TwentyFrozenWaitersCostOneBoundedDelayAndAreServedLater) {
    Guard held = first.acquire();
    std::list<Process> frozen = waiting_processes(20);
    Mutex mutex{Client{redis.url()}, "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(21));
    for (Process& process : frozen) {
        process.freeze();
    }
    const Stopwatch watch;
    held.release();
    Guard guard = waiter.get();
    EXPECT_LT(watch.ms(), 3'000 + slack);
    for (Process& process : frozen) {
        process.resume();
    }
    EXPECT_TRUE(listening(20));
    EXPECT_EQ(guard.release(), Release::released);
    for (Process& process : frozen) {
        EXPECT_EQ(process.wait(), 0);
    }
}

TEST_F(QueueFault, AWaiterThatWasTakenForDeadGetsItsPlaceBack) {
    Guard held = first.acquire();
    std::list<Process> early = waiting_processes(1);
    Mutex mutex{Client{redis.url()}, "k", {.owner = "later"}};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(2));
    early.front().freeze();
    ASSERT_TRUE(listening(1));
    early.front().resume();
    ASSERT_TRUE(listening(2));
    EXPECT_TRUE(entries().back().ends_with("later"));
    held.release();
}

TEST_F(QueueFault, AWaiterThatGivesUpAsItIsGrantedPassesItsReservationOn) {
    Guard held = first.acquire();
    Mutex leaver{Client{proxy().url()}, "k", {.owner = "leaver"}};
    std::stop_source stop;
    auto leaving = std::async([&] { return leaver.try_acquire_for(1h, stop.get_token()); });
    ASSERT_TRUE(listening(1));
    Mutex stayer{Client{redis.url()}, "k", {.owner = "stayer"}};
    auto staying = waiting_for(stayer);
    ASSERT_TRUE(listening(2));
    proxy().silence("subscribe"); // The leaver will not hear of its reservation.
    held.release();
    stop.request_stop();
    leaving.get().release();
    EXPECT_TRUE(value().ends_with("stayer"));
    EXPECT_TRUE(granted(staying.get()));
}

TEST_F(QueueFault, ShortDeadlinesRacingHandoversNeverStrandTheLock) {
    const Client client{redis.url()};
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
        thread = std::jthread{[&] {
            Mutex mutex{client, "k"};
            for (int round = 0; round < 150; ++round) {
                if (const Guard guard = mutex.try_acquire_for(round % 10 * 150us)) {
                    std::this_thread::sleep_for(300us);
                }
            }
        }};
    }
    threads.clear();
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(QueueFault, AReleaseWhileTheSubscriptionIsCutOrSilentIsFoundByACheckIn) {
    for (const bool silent : {false, true}) {
        Guard held = first.acquire();
        Mutex mutex{Client{proxy().url()}, "k", never_polls};
        auto waiter = waiting_for(mutex);
        ASSERT_TRUE(listening(1));
        proxy().silence("subscribe");
        if (!silent) {
            redis({"CLIENT", "KILL", "TYPE", "pubsub"});
        }
        held.release();
        EXPECT_EQ(waiter.wait_for(1'000ms + std::chrono::milliseconds{slack}),
                  std::future_status::ready);
    }
}

TEST_F(QueueFault, ACutSubscriptionIsMadeAgain) {
    Guard held = first.acquire();
    Mutex mutex{Client{redis.url()}, "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(listening(1));
    EXPECT_EQ(redis({"CLIENT", "KILL", "TYPE", "pubsub"}).number, 1);
    EXPECT_TRUE(eventually([&] { return redis.channels() == 1; }));
    held.release();
}

TEST_F(QueueFault, ACheckInWhoseReplyIsLostKeepsOnePlace) {
    const Client client{proxy().url()};
    for (const Mishap mishap : {Mishap::cut_after, Mishap::go_silent}) {
        Guard held = first.acquire();
        Mutex mutex{client, "k", {.io_timeout = 500ms}};
        proxy().on_request(":redlock:queue:", mishap);
        auto waiter = waiting_for(mutex);
        EXPECT_TRUE(listening(1) && proxy().sprung());
        held.release();
        EXPECT_TRUE(granted(waiter.get()));
        EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }));
    }
}

TEST_F(QueueFault, NarrowAclsStillLockWaitAndRelease) {
    const std::vector<Words> acls{{"~k*", "&k*", "+@all"},
                                  {"~k*", "+@all"},
                                  {"~k*", "&k*", "+@all", "-@pubsub"},
                                  {"~k", "+@all"}};
    for (const Words& rules : acls) {
        Words words{"ACL", "SETUSER", "app", "reset", "resetchannels", "on", ">pw"};
        words.insert(words.end(), rules.begin(), rules.end());
        ASSERT_EQ(redis(words).text, "OK");
        Mutex narrow{Client{redis.url(), {.user = "app", .password = "pw"}}, "k"};
        Mutex wide{Client{redis.url()}, "k"};
        Guard held = narrow.acquire();
        for (Mutex<>* const next : {&wide, &narrow}) {
            auto waiter = waiting_for(*next);
            EXPECT_EQ(waiter.wait_for(150ms), std::future_status::timeout);
            EXPECT_EQ(narrow.holder()->token, held.token());
            const bool hands_over = rules.front() == "~k*";
            EXPECT_TRUE(!hands_over || eventually([&] { return entries().size() == 1; }));
            EXPECT_EQ(held.release(), Release::released);
            EXPECT_TRUE(!hands_over || exists()); // Reserved, even if the publish was denied.
            held = waiter.get();
            EXPECT_TRUE(held.valid());
        }
    }
}

TEST_F(QueueFault, AFullServerStillHandsOver) {
    Guard held = first.acquire();
    std::list<Process> waiters = waiting_processes(1);
    waiters.front().freeze();
    redis({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_EQ(held.release(), Release::released);
    redis({"CONFIG", "SET", "maxmemory", "0"});
    waiters.front().resume();
    EXPECT_EQ(waiters.front().wait(), 0);
}

TEST_F(Queue, AWaiterThatIsStuckInItsPolicyDoesNotHoldUpTheMessagesOfOthers) {
    struct Sticks {
        [[nodiscard]] std::chrono::milliseconds delay(int /*attempt*/) const {
            if (int wanted = 1; state->compare_exchange_strong(wanted, 2)) {
                wait_for("the test to end", [this] { return *state == 3; });
            }
            return 1ms;
        }
        static bool gives_up(int /*attempt*/, std::chrono::milliseconds /*waited*/) {
            return false;
        }
        std::atomic<int>* state;
    };
    std::atomic<int> state = 0;
    const Client client{redis.url()};
    Mutex slow{client, "k", {}, Sticks{&state}};
    Mutex quick{client, "k", {}, never_polls};
    Guard held = first.acquire();
    auto stuck = waiting_for(slow);
    ASSERT_TRUE(listening(1));
    state = 1;
    ASSERT_TRUE(eventually([&] { return state == 2; }));
    redis({"DEL", "k" + redlock::detail::companion_suffix("k", "queue")}); // As if it were overdue.
    const Stopwatch watch;
    for (int round = 0; round < 60; ++round) {
        auto next = waiting_for(quick);
        ASSERT_TRUE(listening(1));
        held.release();
        held = next.get();
    }
    EXPECT_LT(watch.ms(), 4'000); // A message that waits for the stuck one takes 100 ms.
    state = 3;
    held.release();
    EXPECT_TRUE(granted(stuck.get()));
}

} // namespace suite
