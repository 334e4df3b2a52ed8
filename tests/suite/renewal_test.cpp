// A Client keeps its holds alive, and says so before it cannot.

#include "suite/common.hpp"

#include <fstream>
#include <latch>
#include <list>

#include <malloc.h>

namespace suite {

class Renewal : public OneServer {};

TEST_F(Renewal, AHoldOutlivesItsTtlWithARenewalEveryThird) {
    EventLog log;
    Guard guard =
        Mutex{Client{redis.url()}, "k", {.ttl = 1'500ms, .on_event = log.sink()}}.acquire();
    EXPECT_TRUE(throughout(3'200ms, [&] { return guard.valid() && exists(); }));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_GE(log.of(Event::Kind::renewed).size(), 3U);
    EXPECT_LE(log.of(Event::Kind::renewed).size(), 8U);
}

TEST_F(Renewal, ARenewalDoesNotShortenAnExtendedHold) {
    EventLog log;
    Guard guard = Mutex{Client{redis.url()}, "k", {.ttl = 1s, .on_event = log.sink()}}.acquire();
    ASSERT_TRUE(guard.extend(1min));
    ASSERT_TRUE(eventually([&] { return log.of(Event::Kind::renewed).size() >= 2; }));
    EXPECT_GT(redis({"PTTL", "k"}).number, 40'000);
    EXPECT_GT(guard.remaining(), 40s);
}

TEST_F(Renewal, StopsAtMaxHoldAndAfterADetach) {
    const Client client{redis.url()};
    const Stopwatch watch;
    const Guard guard = Mutex{client, "k", {.ttl = 1s, .max_hold = 1'200ms}}.acquire();
    const std::stop_token lost = guard.lost_token();
    (void)Mutex{client, "detached", {.ttl = 1s}}.acquire().detach();
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_GE(watch.ms(), 1'200);
    EXPECT_LT(watch.ms(), 2'200 + slack);
    EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }));
}

TEST_F(Renewal, ADeletionIsAnnouncedWithinOneRenewal) {
    EventLog log;
    Guard guard = Mutex{Client{redis.url()}, "k", {.ttl = 3s, .on_event = log.sink()}}.acquire();
    const std::stop_token lost = guard.lost_token();
    redis({"DEL", "k"});
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }, 2'500ms));
    EXPECT_FALSE(guard.valid() || exists());
    EXPECT_EQ(guard.release(), Release::lost);
    ASSERT_EQ(log.of(Event::Kind::lost).size(), 1U);
    EXPECT_TRUE(log.of(Event::Kind::lost)[0].message.starts_with("the key no longer"));
}

TEST_F(Renewal, OnASilentNetworkTheHolderIsToldBeforeAnyoneElseGetsIn) {
    // Requests are held up so that the key expires later than the holder must assume: that is the
    // margin for this test's own scheduling. Nothing is renewed, and no request times out.
    const Client cut_off{proxy().url()};
    proxy().delay(Direction::requests, 400ms);
    const Guard guard = Mutex{cut_off, "k", {.ttl = 3s, .io_timeout = 1h}}.acquire();
    proxy().set(Direction::both, Flow::drop);
    const std::stop_token lost = guard.lost_token();
    const Guard next = Mutex{Client{redis.url()}, "k"}.acquire();
    EXPECT_TRUE(lost.stop_requested());
    EXPECT_FALSE(guard.valid());
    proxy().set(Direction::both, Flow::pass);
    proxy().delay(Direction::requests, 0ms);
    proxy().cut();
}

TEST_F(Renewal, AReplyThatComesAfterTheLossDoesNotReviveTheHold) {
    Guard guard =
        Mutex{Client{proxy().url()}, "k", {.ttl = 800ms, .renew = false, .io_timeout = 1h}}
            .acquire();
    proxy().set(Direction::replies, Flow::stall);
    auto extended = std::async([&] { return guard.extend(1h); });
    EXPECT_TRUE(eventually([&] { return !guard.valid(); }));
    proxy().set(Direction::replies, Flow::pass);
    EXPECT_FALSE(extended.get() || guard.valid());
    EXPECT_EQ(guard.release(), Release::lost);
    EXPECT_FALSE(exists());
}

TEST_F(Renewal, ShortOutagesLoseNothingAndALongOneDoesNotSpoilLaterHolds) {
    EventLog log;
    Mutex mutex{Client{proxy().url()}, "k", {.ttl = 3s, .io_timeout = 10s, .on_event = log.sink()}};
    Guard guard = mutex.acquire();
    const auto renews_again = [&] {
        const std::size_t before = log.of(Event::Kind::renewed).size();
        return eventually([&] { return log.of(Event::Kind::renewed).size() > before; }, 5s) &&
               guard.valid();
    };
    proxy().on_request(guard.token(), Mishap::go_silent);
    EXPECT_TRUE(renews_again());
    proxy().refuse(true);
    proxy().cut();
    EXPECT_TRUE(eventually([&] { return log.of(Event::Kind::error).size() >= 3; }));
    proxy().refuse(false);
    EXPECT_TRUE(renews_again());

    proxy().refuse(true);
    proxy().cut();
    EXPECT_TRUE(eventually([&] { return !guard.valid(); }));
    proxy().refuse(false);
    guard = mutex.acquire();
    EXPECT_TRUE(renews_again());
}

TEST_F(Renewal, AReleaseThatRacesARenewalIsNoLossAndIsTheEnd) {
    EventLog log;
    Guard guard = Mutex{Client{proxy().url()}, "k", {.ttl = 3s, .on_event = log.sink()}}.acquire();
    Monitor monitor{redis};
    // The renewal is sent, and is still on its way when the release overtakes it.
    proxy().delay(Direction::requests, 300ms);
    proxy().on_request(guard.token(), Mishap::none);
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    proxy().delay(Direction::requests, 0ms);
    EXPECT_EQ(guard.release(), Release::released);
    std::size_t requests = 0; // Each has a follow-up, about the hold's age.
    EXPECT_TRUE(eventually([&] { return (requests += monitor.take(guard.token()).size()) == 4; }));
    EXPECT_TRUE(throughout(1'500ms, [&] { return monitor.take(guard.token()).empty(); }));
    EXPECT_FALSE(guard.lost_token().stop_requested() || exists());
    EXPECT_TRUE(log.of(Event::Kind::lost).empty());
}

TEST_F(Renewal, BlockedCallbacksDelayNeitherRenewalsNorOtherLosses) {
    const Client client{redis.url()};
    std::latch open{1};
    std::atomic<int> told = 0;
    const auto block = [&] {
        ++told;
        open.wait();
    };
    const Guard healthy = Mutex{client, "healthy", {.ttl = 1'500ms}}.acquire();
    std::vector<Guard> doomed;
    std::list<std::stop_callback<decltype(block)>> callbacks;
    for (const std::string key : {"a", "b", "c"}) {
        doomed.push_back(Mutex{client, key, {.ttl = 1s}}.acquire());
        callbacks.emplace_back(doomed.back().lost_token(), block);
    }
    redis({"DEL", "a", "b", "c"});
    EXPECT_TRUE(eventually([&] { return told == 3; }));
    EXPECT_TRUE(throughout(2s, [&] { return healthy.valid(); }));
    open.count_down();
}

TEST_F(Renewal, ALossCallbackMayReleaseTakeAnotherLockAndDestroyTheClient) {
    auto client = std::make_unique<Client>(redis.url());
    auto guard = std::make_unique<Guard>();
    std::promise<bool> outcome;
    std::latch armed{1};
    const auto on_event = [&](const Event& event) {
        if (event.kind == Event::Kind::lost) {
            armed.wait();
            const bool worked =
                guard->release() == Release::lost && granted(Mutex{*client, "other"}.acquire());
            guard.reset();
            client.reset();
            std::exchange(outcome, {}).set_value(worked);
        }
    };
    auto result = outcome.get_future();
    *guard = Mutex{*client, "k", {.ttl = 1s, .on_event = on_event}}.acquire();
    armed.count_down();
    redis({"DEL", "k"});
    EXPECT_TRUE(result.get());
    EXPECT_TRUE(eventually([&] { return connections() == 0; }));
}

TEST_F(Renewal, AReleaseWaitsForAnEventUnderWayButNotForEver) {
    auto stage = std::make_shared<std::atomic<int>>(0);
    const auto on_event = [stage](const Event& event) {
        if (event.kind == Event::Kind::renewed && stage->exchange(1) == 0) {
            (void)eventually([&] { return *stage == 2; });
        }
    };
    Guard guard =
        Mutex{Client{redis.url()}, "k", {.ttl = 2s, .io_timeout = 700ms, .on_event = on_event}}
            .acquire();
    ASSERT_TRUE(eventually([&] { return *stage == 1; }));
    const Stopwatch watch;
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_GE(watch.ms(), 690);
    EXPECT_LT(watch.ms(), 700 + slack);
    *stage = 2;
}

TEST_F(Renewal, ThousandsOfHoldsShareAFewThreads) {
    const Client client{redis.url()};
    (void)Mutex{Client{redis.url()}, "k"}.acquire(); // A sanitizer starts a thread of its own.
    const int before = count_entries("/proc/self/task");

#ifdef __SANITIZE_THREAD__
    std::vector<Guard> guards(300); // Under it a busy machine cannot renew more in time.
#else
    std::vector<Guard> guards(2'000);
#endif
    for (std::size_t index = 0; index < guards.size(); ++index) {
        guards[index] = Mutex{client, std::to_string(index), {.ttl = 4s}}.acquire();
    }
    EXPECT_TRUE(throughout(4'200ms, [&] { return guards.back().valid(); }));
    EXPECT_TRUE(std::all_of(guards.begin(), guards.end(), granted));
    EXPECT_LE(count_entries("/proc/self/task") - before, 2);
    EXPECT_EQ(connections(), 2);
}

TEST_F(Renewal, ReuseAndDistinctKeysLeaveNoRenewalMemoryOrKeyBehind) {
    const Client client{"unix://" + redis.socket()};
    Mutex reused{client, "k", {.ttl = 2s}};
    const auto churn = [&](int rounds) {
        for (int round = 0; round < rounds; ++round) {
            const std::lock_guard lock{reused};
            (void)Mutex{client, std::to_string(round), {.ttl = 1h}}.acquire();
        }
    };
    churn(10);
    const std::size_t before = ::mallinfo2().uordblks;
    churn(2'000);
    EXPECT_LT(::mallinfo2().uordblks, before + 50'000);
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
    Monitor monitor{redis};
    EXPECT_TRUE(throughout(1s, [&] { return monitor.take("\"k\"").empty(); }));
}

TEST_F(Renewal, AFrozenHolderWakesUpToItsLoss) {
    const Scratch scratch;
    Process holder{[&] {
        Guard guard = Mutex{Client{redis.url()}, "k", {.ttl = 1s}}.acquire();
        const std::stop_token lost = guard.lost_token();
        std::ofstream{scratch / "held"} << "yes";
        const bool told = eventually([&] { return lost.stop_requested(); });
        return told && !guard.extend(1min) && guard.release() == Release::lost ? 0 : 1;
    }};
    ASSERT_TRUE(eventually([&] { return !read_file(scratch / "held").empty(); }));
    holder.freeze();
    Guard next = Mutex{Client{redis.url()}, "k"}.acquire();
    holder.resume();
    EXPECT_EQ(holder.wait(), 0);
    EXPECT_EQ(next.release(), Release::released);
}

TEST_F(Renewal, AChildRenewsOnItsOwnAndLeavesItsParentsConnectionsAlone) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer aborts when a child's thread reuses the id of a parent's.";
#endif
    auto client = std::make_unique<Client>(redis.url());
    EventLog log;
    Guard guard = Mutex{*client, "k", {.ttl = 2s, .on_event = log.sink()}}.acquire();
    Process child{[&] {
        guard = {};
        Guard own = Mutex{*client, "child's", {.ttl = 1'500ms}}.acquire();
        const bool kept = throughout(2'500ms, [&] { return own.valid(); });
        own = {};
        client.reset();
        return kept ? 0 : 1;
    }};
    EXPECT_EQ(child.wait(), 0);
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(log.of(Event::Kind::error).empty());
}

TEST_F(Renewal, AnotherLocksShortTimeoutDoesNotCutOffARenewalOnASlowLink) {
    const Client client{proxy().url()};
    const Guard guard = Mutex{client, "k", {.ttl = 4s}}.acquire();
    proxy().delay(Direction::replies, 250ms);
    Mutex hasty{client, "hasty", {.io_timeout = 50ms}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)hasty.try_acquire(); }));
    EXPECT_TRUE(throughout(5s, [&] { return guard.valid(); }));
}

TEST_F(Renewal, ASecondReleaseAlsoWaitsForAnEventUnderWay) {
    Guard guard;
    std::atomic<int> stage{0};
    const auto on_event = [&](const Event& event) {
        if (event.kind == Event::Kind::lost) {
            guard.release();
            stage = 1;
            std::this_thread::sleep_for(300ms);
            stage = 2;
        }
    };
    guard = Mutex{Client{redis.url()}, "k", {.ttl = 1s, .io_timeout = 20s, .on_event = on_event}}
                .acquire();
    redis({"DEL", "k"});
    ASSERT_TRUE(eventually([&] { return stage > 0; }));
    EXPECT_EQ(guard.release(), Release::lost);
    EXPECT_EQ(stage, 2);
}

TEST_F(Renewal, TwoReleasesAtOnceBothEndWithTheLastEvent) {
    const auto dawdle = [](const Event&) { std::this_thread::sleep_for(5ms); };
    Mutex mutex{Client{redis.url()}, "k", {.io_timeout = 20s, .on_event = dawdle}};
    for (int round = 0; round < 100; ++round) {
        Guard guard = mutex.acquire();
        const Stopwatch watch;
        auto other = std::async(std::launch::async, [&] { return guard.release(); });
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_EQ(other.get(), Release::released);
        ASSERT_LT(watch.ms(), 10'000);
    }
}

} // namespace suite
