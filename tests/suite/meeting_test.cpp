// Where features meet: the order of a token's requests, the calls of one hold, the life cycle of a
// Client, and many watches.

#include "suite/common.hpp"
#include "support/monitor.hpp"

#include <redlock/async.hpp>

#include <filesystem>
#include <latch>

namespace suite {

/// A quorum of three whose last server gets its requests late.
class RequestOrder : public OneServer {
protected:
    RequestOrder() {
        (void)Mutex{client, "warm"}.acquire().release();
        (void)wait_for_result(Mutex{client, "warm"}.async_acquire()).release();
    }

    /// Lets the held-up request reach the server, and says whether the key is then gone there.
    [[nodiscard]] bool leaves_no_key() {
        std::this_thread::sleep_for(100ms); // A request that can overtake it has the time to.
        Monitor monitor{redis};
        proxy().let_through();
        return eventually([&] { return !monitor.take("\"k\"").empty(); }) &&
               eventually([&] { return !exists(); }, 3s);
    }

    Redis first;
    Redis second;
    const Client client = Client::quorum({first.url(), second.url(), proxy().url()});
};

TEST_F(RequestOrder, AnAsynchronousReleaseDoesNotOvertakeABlockingAcquire) {
    proxy().on_request("NX", Mishap::hold_up);
    Guard guard = Mutex{client, "k"}.acquire();
    EXPECT_EQ(wait_for_result(guard.async_release()), Release::released);
    EXPECT_TRUE(leaves_no_key());
}

TEST_F(RequestOrder, ABlockingReleaseDoesNotOvertakeAnAsynchronousAcquire) {
    proxy().on_request("NX", Mishap::hold_up);
    EXPECT_EQ(wait_for_result(Mutex{client, "k"}.async_acquire()).release(), Release::released);
    EXPECT_TRUE(leaves_no_key());
}

TEST_F(RequestOrder, AnAdopterAndItsReleaseStayBehindTheFirstAcquire) {
    proxy().on_request("NX", Mishap::hold_up);
    Mutex mutex{client, "k"};
    Guard adopted = mutex.adopt(wait_for_result(mutex.async_acquire()).detach());
    EXPECT_EQ(wait_for_result(adopted.async_release()), Release::released);
    EXPECT_TRUE(leaves_no_key());
}

class Undo : public OneServer {};

TEST_F(Undo, AnAbandonedAttemptThatHasNotLeftIsNeverSent) {
    Mutex mutex{Client{proxy().url(), {.lazy = true}}, "k", {.io_timeout = 1min}};
    proxy().on_request("CLUSTER", Mishap::hold_up);
    std::stop_source stop;
    auto call = started(mutex.async_acquire(stop.get_token()));
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    stop.request_stop();
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { (void)call.get(); }));
    proxy().let_through();
    ASSERT_TRUE(eventually([&] { return redis.calls("eval") > 0; }));
    EXPECT_EQ(redis.calls("set"), 0);
}

TEST_F(Undo, NoneGoesToASlowServerOnceAQuorumHasGrantedTheLock) {
    const Redis second;
    const Redis third;
    Mutex mutex{Client::quorum({proxy().url(), second.url(), third.url()}),
                "k",
                {.ttl = 1h, .io_timeout = 1s}};
    proxy().on_request("NX", Mishap::lose_replies);
    const Guard guard = mutex.acquire();
    ASSERT_TRUE(eventually([&] { return exists(); }));
    EXPECT_TRUE(throughout(1'500ms, [&] { return exists(); }));
}

TEST_F(Undo, AQuorumDoesNotHoldATokenWhoseUndoIsOnItsWay) {
    const std::array<Redis, 3> servers{Redis{}, Redis{}, Redis{}};
    Process holder{[&] {
        Mutex mutex{Client::quorum({servers[0].url(), servers[1].url(), servers[2].url()}),
                    "k",
                    {.ttl = 1h, .io_timeout = 2s}};
        (void)mutex.acquire().release();
        const Context context = redis.context();
        command(context.get(), {"BLPOP", "go", "0"});
        const Guard guard = mutex.acquire();
        command(context.get(), {"SET", "k", guard.token()});
        return ::pause();
    }};
    ASSERT_TRUE(eventually([&] { return redis.info("blocked_clients") == "1"; }));
    for (const Redis& server : servers) {
        ASSERT_TRUE(eventually([&] { return server.calls("del") == 1; }));
        server({"CLIENT", "PAUSE", "60000", "WRITE"});
    }
    redis({"RPUSH", "go", ""});
    ASSERT_TRUE(eventually([&] { return servers[2].info("blocked_clients") == "1"; }));

    // Two of the three grants arrive while the holder is frozen past the vote's deadline.
    holder.freeze();
    servers[1]({"CLIENT", "UNPAUSE"});
    servers[2]({"CLIENT", "UNPAUSE"});
    std::string late;
    ASSERT_TRUE(eventually([&] { return !(late = servers[2]({"GET", "k"}).text).empty(); }));
    std::this_thread::sleep_for(2s);
    holder.resume();
    ASSERT_TRUE(eventually([&] { return exists(); }));
    EXPECT_NE(value(), late);
}

class OwnRelease : public OneServer {};

TEST_F(OwnRelease, ATryStraightAfterAnAsynchronousReleaseIsNotBusy) {
    Mutex mutex{Client{proxy().url()}, "k"};
    Guard guard = mutex.acquire();
    proxy().on_request("EVAL", Mishap::hold_up);
    std::future<Release> released = started(guard.async_release());
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    auto tried = std::async(std::launch::async, [&] { return mutex.try_acquire(); });
    EXPECT_EQ(tried.wait_for(100ms), std::future_status::timeout);
    proxy().let_through();
    EXPECT_TRUE(granted(tried.get()));
    EXPECT_EQ(released.get(), Release::released);
}

TEST_F(OwnRelease, AHoldWithACallInFlightIsNotPassedOnUnderTheSameToken) {
    const Client client{proxy().url()};
    Mutex mutex{client, "k", {.local_handover = 10s}};
    Guard guard = mutex.acquire();
    const std::string token = guard.token();
    auto next = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return client.stats().waiting == 1; }));
    proxy().on_request("3600000", Mishap::hold_up);
    std::future<bool> extended = started(guard.async_extend(1h));
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));

    EXPECT_EQ(guard.release(), Release::released);
    proxy().let_through();
    const Guard second = next.get();
    extended.wait();
    EXPECT_NE(second.token(), token);
    EXPECT_LE(redis({"PTTL", "k"}).number, 30'000);
}

class LifeCycle : public OneServer {
protected:
    static long threads() { return count_entries("/proc/self/task"); }

    const Client client{redis.url()};
};

TEST_F(LifeCycle, ShutdownReturnsAfterTheHandlerOfAnAcquireAllThatHadSomeKeys) {
    redis({"SET", "z", "theirs"});
    EventLog log;
    std::future<std::vector<Guard>> all = started(redlock::async_acquire_all(
        client, {"a", "b", "c", "d", "e", "z"}, {.on_event = log.sink()}));
    ASSERT_TRUE(eventually([&] { return exists("e"); }));

    client.shutdown(0s);
    ASSERT_EQ(all.wait_for(0s), std::future_status::ready);
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { all.get(); }));
    EXPECT_FALSE(exists("a") || exists("e"));
}

TEST_F(LifeCycle, ASecondReleaseThatAShutdownCutsShortSaysThatTheHoldWasLost) {
    const Client far{proxy().url()};
    Guard guard = Mutex{far, "k", {.ttl = 1s, .renew = false, .io_timeout = 1min}}.acquire();
    ASSERT_TRUE(eventually([&] { return !guard.valid(); }));
    proxy().on_request("EVAL", Mishap::hold_up);
    auto first = std::async(std::launch::async, [&] { return guard.release(); });
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    std::future<Release> second = started(guard.async_release());
    far.shutdown(0s);
    EXPECT_EQ(second.get(), Release::lost);
    proxy().let_through();
    EXPECT_EQ(first.get(), Release::lost);
}

TEST_F(LifeCycle, ACallAfterAShutdownDoesNotWaitForAQuorumsSlowServer) {
    const Redis first;
    const Redis second;
    const Client quorum = Client::quorum({first.url(), second.url(), redis.url()});
    std::vector<Guard> guards = redlock::acquire_all(
        quorum, {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}, {.io_timeout = 1min});
    quorum.shutdown(0s);
    redis({"CLIENT", "PAUSE", "60000", "WRITE"});
    long waited = 0;
    for (Guard& guard : guards) {
        const Stopwatch watch;
        guard.release();
        waited += watch.ms();
        std::this_thread::sleep_for(230ms); // The I/O thread starts to close its connections.
    }
    EXPECT_LT(waited, 2'000); // Each that waited for that would take over 300 ms.
}

TEST_F(LifeCycle, SpareThreadsDoNotQueueUpBehindASlowThreadLocalDestructor) {
    struct Slow {
        ~Slow() { may_end->wait(); }
        std::shared_ptr<std::latch> may_end;
    };
    const auto may_end = std::make_shared<std::latch>(1);
    Mutex{client, "blocks"}.async_acquire().start(
        [may_end](const std::exception_ptr&, const Guard&) { may_end->wait(); });
    std::atomic<int> handled = 0;
    const long before = threads();
    for (int round = 0; round < 20; ++round) {
        Mutex{client, "k"}.async_acquire().start(
            [&, round](const std::exception_ptr&, const Guard&) {
                if (round == 0) {
                    thread_local const Slow slow{may_end};
                }
                ++handled;
            });
        ASSERT_TRUE(eventually([&] { return handled > round; }));
    }
    EXPECT_TRUE(eventually([&] { return threads() < before + 5; }, 3s)) << threads();
    may_end->count_down();
}

TEST_F(LifeCycle, GuardsFromAnAsyncNeverWaitAfterAShutdown) {
    std::vector<Guard> guards =
        wait_for_result(redlock::async_acquire_all(client, {"a", "b", "c"}));
    client.shutdown(0s);
    redis.freeze();
    const Stopwatch watch;
    guards.clear();
    EXPECT_LT(watch.ms(), slack);
    redis.resume();
    EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }));
}

TEST_F(LifeCycle, ManyCallsAfterAShutdownAndOnEmptyGuardsShareAFewThreads) {
    constexpr int count = 600;
    Words keys;
    for (int index = 0; index < count; ++index) {
        keys.push_back(std::to_string(index));
    }
    std::vector<Guard> guards = redlock::acquire_all(client, keys);
    client.shutdown(0s);
    const long before = threads();

    redis.freeze();
    std::latch go_on{1};
    std::atomic<int> answers = 0;
    for (Guard& guard : guards) {
        guard.async_release().start([&](const std::exception_ptr&, Release) { ++answers; });
        Guard{}.async_release().start([&](const std::exception_ptr&, Release) {
            go_on.wait();
            ++answers;
        });
    }
    EXPECT_LT(threads() - before, 40);
    go_on.count_down();
    redis.resume();
    ASSERT_TRUE(eventually([&] { return answers == 2 * count; }));
    EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }));
}

class ManyWatches : public OneServer {};

TEST_F(ManyWatches, ThoseOfOneKeyShareTheirReads) {
    constexpr int count = 500;
    Mutex mutex{Client{redis.url()}, "k"};
    std::atomic<int> free = 0;
    std::atomic<int> held = 0;
    std::vector<redlock::Watch> watches(count);
    for (redlock::Watch& watch : watches) {
        watch = mutex.watch([&](const auto& holder) { ++(holder ? held : free); });
    }
    ASSERT_TRUE(eventually([&] { return free == count; }));

    Monitor monitor{redis};
    redis({"SET", "k", "theirs"});
    ASSERT_TRUE(eventually([&] { return held == count; }));
    EXPECT_LT(monitor.take("\"k\"").size(), 30U);
}

TEST_F(ManyWatches, IdleOnesOnAClusterStayWithinAThousandReadsASecond) {
    constexpr int count = 3'000;
    const std::unique_ptr<Redis> node = whole_cluster();
    const Client client{node->url()};
    std::atomic<int> told = 0;
    std::vector<redlock::Watch> watches(count);
    for (std::size_t index = 0; index < watches.size(); ++index) {
        watches[index] = Mutex{client, std::to_string(index)}.watch([&](const auto&) { ++told; });
    }
    ASSERT_TRUE(eventually([&] { return told == count; }));

    // Each read of a free key is one script, and the first round of them is not routine.
    const auto reads = [&] { return node->calls("evalsha"); };
    const Stopwatch watch;
    const long before = reads();
    std::this_thread::sleep_for(3s);
    EXPECT_LT(reads() - before, count + watch.ms());
}

class Demoted : public OneServer {};

TEST_F(Demoted, AWaitWithALimitRidesOutAPrimaryThatHasBeenDemoted) {
    redis({"REPLICAOF", "127.0.0.1", std::to_string(proxy().port())});
    proxy().refuse(true);
    Mutex mutex{Client{redis.url()}, "k"};
    EXPECT_TRUE(fails_with(Errc::server, [&] { (void)mutex.try_acquire(); }, {"READONLY"}));
    EXPECT_TRUE(fails_with(Errc::server, [&] { (void)mutex.try_acquire_for(50ms); }, {"READONLY"}));

    auto waiter = waiting_for(mutex);
    EXPECT_EQ(waiter.wait_for(300ms), std::future_status::timeout);
    redis({"REPLICAOF", "NO", "ONE"});
    EXPECT_TRUE(granted(waiter.get()));
}

} // namespace suite
