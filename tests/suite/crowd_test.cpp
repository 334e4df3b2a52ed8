// Many callers of one Client, many keys in one call, and long queues.

#include "suite/common.hpp"

namespace suite {

class Crowd : public OneServer {
protected:
    /// Runs `body(index)` on that many threads.
    template <class Body> static void on_threads(int count, Body body) {
        std::vector<std::jthread> threads;
        threads.reserve(static_cast<std::size_t>(count));
        for (int index = 0; index < count; ++index) {
            threads.emplace_back(body, index);
        }
    }

    static Words numbered_keys(int count) {
        Words keys;
        for (int index = 0; index < count; ++index) {
            keys.push_back(std::to_string(100'000 + index));
        }
        return keys;
    }

    [[nodiscard]] long keys() const { return redis({"DBSIZE"}).number; }

    /// A Client whose round trips take that much longer.
    Client far_client(std::chrono::microseconds round_trip,
                      const redlock::ClientOptions& options = {}) {
        proxy().delay(Direction::both, round_trip / 2);
        return Client{proxy().url(), options};
    }

    const std::string queue = "k" + redlock::detail::companion_suffix("k", "queue");
};

TEST_F(Crowd, AWokenWaiterDoesNotQueueBehindFiveHundredCheckIns) {
    const Client client = far_client(20ms);
    std::stop_source stop;
    std::atomic<int> served = 0;
    on_threads(500, [&](int) {
        const Guard guard = Mutex{client, "k"}.try_acquire_for(20s, stop.get_token());
        if (guard && ++served == 100) {
            stop.request_stop();
        }
    });
    EXPECT_GE(served, 100); // At one reservation that runs out each second, it would be twenty.
}

TEST_F(Crowd, AReleaseAndAHandoverPassCheckInsThatAreStuck) {
    const Client client{proxy().url()};
    const Options patient{.ttl = 10min, .io_timeout = 1min};
    const Guard elsewhere = Mutex{client, "elsewhere", patient}.acquire();
    std::stop_source stop;
    auto stuck =
        started(Mutex{client, "elsewhere", patient}.async_try_acquire_for(1h, stop.get_token()));
    // Once it has joined and subscribed, it is left to routine.
    ASSERT_TRUE(eventually([&] { return last_waiter_can_be_woken(redis, "elsewhere"); }));
    proxy().on_request("elsewhere", Mishap::hold_up);
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));

    Guard held = wait_for_result(Mutex{client, "k", patient}.async_acquire());
    auto next = started(Mutex{client, "k", patient}.async_acquire());
    EXPECT_EQ(wait_for_result(held.async_release()), Release::released);
    proxy().let_through();
    EXPECT_TRUE(granted(next.get()));
    stop.request_stop();
    EXPECT_FALSE(granted(stuck.get()));
}

TEST_F(Crowd, AThousandThreadsOnASlowLinkShareTheConnectionsWithoutErrors) {
    const Client client = far_client(20ms);
    std::atomic<int> released = 0;
    on_threads(1'000, [&](int index) {
        Mutex mutex{client, std::to_string(index)};
        for (int round = 0; round < 3; ++round) {
            released += mutex.acquire().release() == Release::released ? 1 : 0;
        }
    });
    EXPECT_EQ(released, 3'000);
    EXPECT_LE(connections(), 8);
}

TEST_F(Crowd, TenThousandWaitersOnTheirOwnKeysAreAllServedAndDisturbNoOtherLock) {
    const Words names = numbered_keys(10'000);
    const Options lasting{.ttl = 10min, .io_timeout = 10s};
    std::vector<Guard> held = redlock::acquire_all(Client{redis.url()}, names, lasting);
    const Client client{redis.url()};
    const int threads = count_entries("/proc/self/task");
    std::atomic<std::size_t> served = 0;
    for (const std::string& key : names) {
        Mutex{client, key, lasting}.async_try_acquire_for(5min).start(
            [&](const std::exception_ptr&, const Guard& guard) { served += guard ? 1 : 0; });
    }
    Mutex other{client, "other"};
    EXPECT_TRUE(eventually(
        [&] {
            EXPECT_EQ(other.try_acquire().release(), Release::released);
            return redis.channels() == names.size();
        },
        2min));
    EXPECT_LE(count_entries("/proc/self/task") - threads, 4);
    held.clear();
    EXPECT_TRUE(eventually([&] { return client.stats().waiting == 0 && keys() == 0; }, 2min));
    EXPECT_EQ(served, names.size());
}

TEST_F(Crowd, ABurstThatTheServerCannotTakeInTimeIsCalledOverload) {
    const Client client{redis.url()};
    redis.freeze();
    std::vector<std::future<Guard>> calls;
    for (const std::string& key : numbered_keys(2'100)) {
        const bool last = calls.size() == 2'099;
        calls.push_back(started(
            Mutex{client, key, {.io_timeout = last ? 200ms : 1min}}.async_try_acquire_for(0s)));
    }
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)calls.back().get(); },
                           {redis.address(), "overloaded"}));
    redis.resume();
    calls.pop_back();
    EXPECT_TRUE(
        std::all_of(calls.begin(), calls.end(), [](auto& call) { return granted(call.get()); }));
}

TEST_F(Crowd, ACallerBehindAFullLineKeepsItsTurnAgainstOtherProcesses) {
    const Client crowded{redis.url()};
    Mutex mutex{crowded, "k", {.io_timeout = 20s}};
    Guard held = mutex.acquire();
    std::atomic<int> served = 0;
    for (int index = 0; index < 1'100; ++index) {
        mutex.async_try_acquire_for(5min).start(
            [&](const std::exception_ptr&, const Guard&) { ++served; });
    }
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1'024; }));
    // Tickets for a wait in the line are right to a round trip, so the rival comes much later.
    ASSERT_TRUE(throughout(1s, [&] { return served == 0; }));
    Mutex other{Client{redis.url()}, "k"};
    auto late = started(other.async_try_acquire_for(5min));
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1'025; }));
    held.release();
    const Guard guard = late.get();
    EXPECT_EQ(served, 1'100);
}

TEST(CrowdOnAQuorum, ThreadsOnOneKeyTakeTurnsAndDoNotAllPoll) {
    const Deployment quorum{Shape::quorum};
    const Client client = client_of(quorum);
    {
        std::vector<std::jthread> threads(64);
        for (std::jthread& thread : threads) {
            thread = std::jthread{[&] {
                for (int round = 0; round < 3; ++round) {
                    const Guard guard = Mutex{client, "k"}.acquire();
                    std::this_thread::sleep_for(3ms);
                }
            }};
        }
    }
    EXPECT_LT(quorum.servers()[0]->calls("set"), 2 * 64 * 3);
}

TEST(CrowdOnAQuorum, ASlowServerFindsAReleaseBehindThePollThatWon) {
    const std::array<Redis, 3> servers{Redis{}, Redis{}, Redis{}};
    Proxy slow{servers[2].port()};
    Mutex mutex{Client::quorum({servers[0].url(), servers[1].url(), slow.url()}),
                "k",
                {.ttl = 1h, .io_timeout = 1min}};
    (void)wait_for_result(mutex.async_acquire()).release();
    for (const Redis* const server : {&servers[0], &servers[1]}) {
        (*server)({"SET", "k", "someone"});
    }
    const long sets = servers[2].calls("set");
    auto waiter = started(mutex.async_acquire());
    ASSERT_TRUE(eventually([&] { return servers[2].calls("set") >= sets + 2; })); // It polls.
    slow.on_request("NX", Mishap::hold_up);
    for (const Redis* const server : {&servers[0], &servers[1]}) {
        (*server)({"DEL", "k"});
    }
    Guard guard = waiter.get();
    EXPECT_EQ(wait_for_result(guard.async_release()), Release::released);
    slow.let_through();
    const Stopwatch watch;
    EXPECT_TRUE(eventually(
        [&] {
            return watch.ms() > 300 && servers[2]({"EXISTS", "k"}).number == 0;
        },
        3s));
}

TEST_F(Crowd, ThousandsOfKeysAreTakenAndGivenBackTogether) {
    const Words names = numbered_keys(3'000);
    redis({"SET", names.back(), "someone"});
    const Client client = far_client(4ms);
    const Context context = support::connect(proxy().port());
    for (const auto& server : std::vector<redlock::detail::Server>{client, context.get()}) {
        // One after another, the keys would take twelve seconds each way.
        EXPECT_TRUE(fails_with(Errc::timeout,
                               [&] {
                                   (void)redlock::acquire_all(
                                       server, names, {.ttl = 1h, .io_timeout = 6s},
                                       redlock::FixedBackoff{.max_wait = 1s});
                               },
                               {names.back()}));
        EXPECT_EQ(keys(), 1);
    }
}

TEST_F(Crowd, KeysAfterABusyOneAreNotKeptDuringTheWaitForIt) {
    const Client client{redis.url()};
    Mutex middle{client, "b"};
    Guard held = middle.acquire();
    EventLog log;
    auto all =
        started(redlock::async_acquire_all(client, {"a", "b", "c"}, {.on_event = log.sink()}));
    ASSERT_TRUE(eventually([&] { return waiters_of(middle) == 1; }));
    EXPECT_TRUE(exists("a") && !exists("c"));
    held.release();
    const std::vector<Guard> guards = all.get();
    EXPECT_EQ(log.of(Event::Kind::acquired).size(), 3U);
    EXPECT_TRUE(log.of(Event::Kind::released).empty() && log.of(Event::Kind::gave_up).empty());
}

TEST_F(Crowd, TheGuardsOfOneCallWaitForAFrozenServerOnlyOnce) {
    const Client client{redis.url()};
    std::vector<Guard> guards =
        redlock::acquire_all(client, numbered_keys(10), {.ttl = 1h, .io_timeout = 700ms});
    redis.freeze();
    const Stopwatch watch;
    guards.clear();
    EXPECT_LT(watch.ms(), 700 + slack);
    redis.resume();
    EXPECT_TRUE(eventually([&] { return keys() == 0; }));
}

TEST_F(Crowd, NoScriptRemovesMoreThanAFewHundredDeadWaitersAndTheLivingKeepTheirOrder) {
    const Client client{redis.url()};
    Mutex mutex{client, "k", {.io_timeout = 20s}};
    const auto add_dead_waiters = [&](int count) {
        const std::string script = "for n = 1, ARGV[1] do redis.call('ZADD', KEYS[1], n, '1 1 x - "
                                   "' .. n, -n, 'at ' .. n) end";
        redis({"EVAL", script, "1", queue, std::to_string(count)});
    };
    Guard held = mutex.acquire();
    add_dead_waiters(100'000);
    EXPECT_EQ(held.release(), Release::released);
    EXPECT_GT(redis({"ZCARD", queue}).number, 2 * 99'000);
    redis({"DEL", queue});

    held = mutex.acquire();
    auto first = started(mutex.async_acquire());
    auto second = started(mutex.async_acquire());
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 2; }));
    add_dead_waiters(20'000);
    held.release();
    held = first.get();
    EXPECT_EQ(second.wait_for(0s), std::future_status::timeout);
    held.release();
    EXPECT_TRUE(granted(second.get()));
}

/// The parameter says whether the call is asynchronous, and whether it is already in the queue.
class CrowdStop : public OneServer, public testing::WithParamInterface<std::tuple<bool, bool>> {};

TEST_P(CrowdStop, AStopDoesNotWaitForAPausedServerAndLeavesNoKey) {
    const bool async = std::get<0>(GetParam());
    const bool queued = std::get<1>(GetParam());
    Guard held = queued ? Mutex{Client{redis.url()}, "k"}.acquire() : Guard{};
    {
        Mutex mutex{Client{proxy().url()}, "k", {.ttl = 1h, .io_timeout = 10s}};
        (void)wait_for_result(mutex.async_try_acquire_for(0s))
            .release(); // Both ways are connected.
        if (!queued) {
            redis.freeze();
        }
        proxy().on_request("3600000", Mishap::none);
        std::stop_source stop;
        auto call =
            async ? started(mutex.async_acquire(stop.get_token()))
                  : std::async(std::launch::async, [&] { return mutex.acquire(stop.get_token()); });
        ASSERT_TRUE(eventually([&] { return queued ? waiters_of(mutex) == 1 : proxy().sprung(); }));
        if (queued) {
            redis.freeze();
        }

        const Stopwatch watch;
        stop.request_stop();
        EXPECT_TRUE(fails_with(Errc::cancelled, [&] { (void)call.get(); }));
        EXPECT_LT(watch.ms(), 500 + slack);
    } // No Client is left to clean up: only what was written behind the request can.
    redis.resume();
    held.release();
    EXPECT_TRUE(eventually([&] { return redis({"DBSIZE"}).number == 0; }, 5s));
}

INSTANTIATE_TEST_SUITE_P(Crowd, CrowdStop, testing::Combine(testing::Bool(), testing::Bool()));

} // namespace suite
