// What a service needs to run a Client: its start, its figures, its events and its shutdown.

#include "suite/common.hpp"

namespace suite {

using redlock::ConnectionEvent;

/// Collects a Client's connection events.
class ConnectionLog {
public:
    [[nodiscard]] std::function<void(const ConnectionEvent&)> sink() {
        return [this](const ConnectionEvent& event) {
            const std::lock_guard lock{mutex_};
            events_.push_back(event);
        };
    }

    /// Whether an event of that kind comes for `server`, with `word` in its message.
    [[nodiscard]] bool gets(ConnectionEvent::Kind kind, const Redis& server,
                            const std::string& word = {}) {
        return eventually([&] {
            const std::lock_guard lock{mutex_};
            return std::any_of(events_.begin(), events_.end(), [&](const ConnectionEvent& event) {
                return event.kind == kind && event.server == server.address() &&
                       event.message.find(word) != std::string::npos;
            });
        });
    }

private:
    std::mutex mutex_;
    std::vector<ConnectionEvent> events_;
};

class Operating : public OneServer {};

TEST_F(Operating, ALazyClientStartsBeforeItsServerAndReportsEachConnection) {
    redis.kill();
    ConnectionLog log;
    const Client client{redis.url(), {.lazy = true, .on_connection = log.sink()}};
    EXPECT_TRUE(refused([] { const Client bad{"redis://", {.lazy = true}}; }, "bad URL"));
    Mutex mutex{client, "k"};
    auto waiter = waiting_for(mutex);
    EXPECT_TRUE(log.gets(ConnectionEvent::Kind::refused, redis, "refused"));
    redis.start();
    EXPECT_TRUE(granted(waiter.get()) && log.gets(ConnectionEvent::Kind::made, redis));
    EXPECT_TRUE(
        eventually([&] { return static_cast<long>(client.stats().connections) == connections(); }));
    EXPECT_EQ(client.stats().reconnects, 0U);

    redis({"CLIENT", "KILL", "TYPE", "normal"});
    EXPECT_TRUE(granted(mutex.acquire()) && log.gets(ConnectionEvent::Kind::lost, redis, "closed"));
    EXPECT_EQ(client.stats().reconnects, 1U);
}

TEST(OperatingFailover, ANewMasterIsReported) {
    for (const Shape shape : {Shape::sentinel, Shape::cluster}) {
        const Deployment deployment{shape};
        const Redis& old_master = *deployment.masters_of("b").front(); // The first of a Cluster.
        const Redis& replica = *deployment.servers()[shape == Shape::sentinel ? 1 : 3];
        ConnectionLog log;
        const Guard guard =
            Mutex{client_of(deployment, {.on_connection = log.sink()}), "b", {.ttl = 1s}}.acquire();
        fail_over(replica,
                  {.sentinel = shape == Shape::cluster ? nullptr : deployment.sentinels()[0]});
        EXPECT_TRUE(log.gets(ConnectionEvent::Kind::master_changed, replica, old_master.address()));
    }
}

TEST_F(Operating, StatsCountHoldsWaitersLossesAndTimeWithoutAskingTheServer) {
    const Client client{redis.url()};
    Mutex mutex{client, "k"};
    Guard held = mutex.acquire();
    Guard reading = redlock::SharedMutex{client, "other"}.acquire_shared();
    EXPECT_FALSE(mutex.try_lock_for(30ms));
    auto blocking = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    auto async = started(mutex.async_acquire());
    redis.freeze();
    redlock::Stats stats = client.stats();
    redis.resume();
    EXPECT_EQ((std::vector{stats.held, stats.waiting}), (std::vector<std::size_t>{2, 2}));

    redis({"DEL", "other"});
    EXPECT_EQ(reading.release(), Release::lost);
    held.release();
    blocking.get().release();
    held = async.get();
    redis({"DEL", "k"});
    EXPECT_FALSE(held.extend(1s));
    redis({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }));
    stats = client.stats();
    EXPECT_EQ(stats.held + stats.waiting, 0U);
    EXPECT_EQ((std::vector{stats.holds, stats.gave_up, stats.failed, stats.losses}),
              (std::vector<std::uint64_t>{4, 1, 1, 2}));
    EXPECT_GE(stats.wait_time, 30ms);
    EXPECT_GE(stats.hold_time, 60ms);
}

TEST_F(Operating, TheClientsObserverHearsEveryLockBesideTheLocksOwn) {
    EventLog all;
    EventLog own;
    const Client client{redis.url(), {.on_event = all.sink()}};
    const auto throwing = [sink = own.sink()](const Event& event) {
        sink(event);
        throw std::domain_error{"dropped"};
    };
    Mutex mutex{client, "k", {.on_event = throwing}};
    (void)mutex.acquire();
    (void)redlock::Semaphore{client, "other", 2}.acquire();
    (void)wait_for_result(mutex.async_acquire()); // Released in the background.
    EXPECT_TRUE(eventually([&] { return all.of(Event::Kind::released).size() == 3; }));
    EXPECT_EQ(own.of(Event::Kind::acquired).size(), 2U);
    EXPECT_EQ(own.of(Event::Kind::released).size(), 1U);
    const Event acquired = all.of(Event::Kind::acquired).at(1);
    EXPECT_EQ(acquired.key, "other");
    EXPECT_GT(acquired.wait_time, acquired.waited);
    EXPECT_GT(all.of(Event::Kind::released).at(2).hold_time, 0ns);
}

TEST_F(Operating, TheClientSaysWhatAutomaticWaitingMeans) {
    const Client client{redis.url(), {.waiting = Waiting::poll}};
    EXPECT_EQ(Mutex(client, "k").acquire().token().at(32), ':');
    EXPECT_EQ(Mutex(client, "k", {.waiting = Waiting::queue}).acquire().token().at(32), '+');
    EXPECT_TRUE(refused([&] { (void)Client::quorum({redis.url()}, {.waiting = Waiting::queue}); },
                        "quorum"));
}

TEST_F(Operating, HolderNamesTheOwnerAndTheFirstHundredWaiters) {
    const Client client{redis.url()};
    Mutex mutex{client, "k", {.owner = "the holder"}};
    const Guard held = mutex.acquire();
    std::stop_source stop;
    std::vector<std::future<Guard>> waiters;
    while (waiters.size() < 120) {
        Mutex waiter{client, "k", {.owner = "waiter " + std::to_string(waiters.size())}};
        waiters.push_back(started(waiter.async_try_acquire_for(1min, stop.get_token())));
    }
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 120; }));
    redlock::Holder holder = *mutex.holder();
    EXPECT_EQ(holder.owner, "the holder");
    EXPECT_FALSE(holder.reserved);
    ASSERT_EQ(holder.waiting.size(), 100U);
    EXPECT_EQ(holder.waiting.front() + ", " + holder.waiting.back(), "waiter 0, waiter 99");
    stop.request_stop();

    redis({"SET", "k", "next " + held.token()});
    holder = *mutex.holder();
    EXPECT_TRUE(holder.reserved && holder.owner == "the holder");
    redis({"SET", "k", "next week"});
    holder = *mutex.holder();
    EXPECT_TRUE(!holder.reserved && holder.owner.empty());
}

TEST_F(Operating, HolderNamesAReaderThatAReservationOutlasts) {
    redlock::SharedMutex mutex{Client{redis.url()}, "k", {.owner = "the reader"}};
    const Guard held = mutex.acquire_shared();
    redis({"ZADD", "k", "99999999999999", "next " + std::string(32, 'a') + "+a waiter"});
    const redlock::Holder holder = *mutex.holder();
    EXPECT_FALSE(holder.reserved);
    EXPECT_EQ(holder.token, held.token());
    EXPECT_EQ(holder.owner, "the reader");
}

TEST_F(Operating, AShutdownCancelsCallsAndThenEndsTheHoldsThatRemain) {
    (void)Mutex{Client{redis.url()}, "k"}.acquire(); // A sanitizer starts a thread of its own.
    const int threads = count_entries("/proc/self/task");
    EventLog log;
    const Client client{redis.url(), {.on_event = log.sink()}};
    Mutex mutex{client, "k", {.ttl = 1min}};
    mutex.lock();
    const std::stop_token lost = mutex.guard().lost_token();
    const auto cancelled = [](auto call) {
        return fails_with(Errc::cancelled, call, {"shut down"});
    };
    {
        auto in_lock =
            std::async(std::launch::async, [&] { return cancelled([&] { mutex.lock(); }); });
        auto trying = waiting_for(mutex);
        auto async = started(mutex.async_acquire());
        ASSERT_TRUE(
            eventually([&] { return waiters_of(mutex) == 2 && client.stats().waiting == 3; }));
        const Stopwatch watch;
        client.shutdown(300ms);
        EXPECT_GE(watch.ms(), 300);
        EXPECT_TRUE(lost.stop_requested());
        EXPECT_EQ(async.wait_for(0s), std::future_status::ready);
        EXPECT_TRUE(in_lock.get() && cancelled([&] { (void)trying.get(); }) &&
                    cancelled([&] { (void)async.get(); }));
    }
    EXPECT_TRUE(eventually([&] { return count_entries("/proc/self/task") <= threads; }, 1s));
    EXPECT_EQ(redis({"DBSIZE"}).number, 1);
    EXPECT_EQ(log.of(Event::Kind::lost).at(0).message, "the Client has been shut down");

    Mutex other{client, "other"};
    EXPECT_TRUE(cancelled([&] { (void)other.try_lock(); }));
    EXPECT_TRUE(cancelled([&] { (void)other.holder(); }));
    EXPECT_TRUE(cancelled([&] { (void)wait_for_result(other.async_acquire()); }));
    mutex.unlock();
    EXPECT_FALSE(exists());
    client.shutdown(1h);
}

TEST_F(Operating, AShutdownRenewsHoldsDuringItsGraceAndEndsWithTheLastRelease) {
    const Client client{redis.url()};
    std::optional guard = wait_for_result(Mutex{client, "k", {.ttl = 1s}}.async_acquire());
    auto shutdown = std::async(std::launch::async, [&] { client.shutdown(1h); });
    EXPECT_TRUE(throughout(1'500ms, [&] { return guard->valid(); }));
    EXPECT_EQ(shutdown.wait_for(0s), std::future_status::timeout);
    guard.reset();
    shutdown.get();
    EXPECT_FALSE(exists());
}

TEST_F(Operating, AShutdownTellsAHolderThatIsBlockingTheCallbackThread) {
    const Client client{redis.url()};
    std::atomic<int> stage = 0;
    Mutex{client, "k"}.async_acquire().start([&](const std::exception_ptr&, const Guard& guard) {
        const std::stop_token lost = guard.lost_token();
        stage = 1;
        stage = eventually([&] { return lost.stop_requested(); }, 5s) ? 2 : 3;
    });
    ASSERT_TRUE(eventually([&] { return stage == 1; }));
    client.shutdown(10ms);
    ASSERT_TRUE(eventually([&] { return stage > 1; }));
    EXPECT_EQ(stage, 2);
}

TEST_F(Operating, AShutdownsGraceCoversAReleaseThatIsUnderWay) {
    const Client client{proxy().url()};
    std::optional guard = wait_for_result(Mutex{client, "k", {.io_timeout = 20s}}.async_acquire());
    proxy().delay(Direction::requests, 1s);
    guard.reset();
    client.shutdown(20s);
    EXPECT_FALSE(exists());
}

TEST_F(Operating, TwoShutdownsAtOnceLoseNoHandler) {
    for (int round = 0; round < 4; ++round) {
        const Client client{redis.url()};
        Guard guard = Mutex{client, std::to_string(round), {.io_timeout = 1min}}.acquire();
        redis.freeze();
        std::atomic<int> handled = 0;
        for (int call = 0; call < 300; ++call) {
            guard.async_extend(1min).start([&](const std::exception_ptr&, bool) { ++handled; });
        }
        std::jthread{[&] {
            const std::jthread other{[&] { client.shutdown(0s); }};
            client.shutdown(0s);
        }}.join();
        EXPECT_TRUE(eventually([&] { return handled == 300; }, 5s));
        redis.resume();
    }
}

TEST_F(Operating, AShutdownIsBoundedWhenTheServerIsFrozenAndMayComeFromACallback) {
    const Client client{redis.url()};
    const Options patient{.io_timeout = 1min};
    Guard guard = Mutex{client, "k", patient}.acquire();
    redis.freeze();
    auto extend = started(guard.async_extend(1h));
    auto acquire = started(Mutex{client, "other", patient}.async_acquire());
    std::stop_source stopped;
    stopped.request_stop();
    std::promise<void> done;
    auto finished = done.get_future();
    Mutex{client, "third"}
        .async_acquire(stopped.get_token())
        .start([client, done = std::move(done)](const std::exception_ptr&, const Guard&) mutable {
            client.shutdown(0s);
            done.set_value();
        });
    EXPECT_EQ(finished.wait_for(10s), std::future_status::ready);
    EXPECT_FALSE(extend.get());
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { (void)acquire.get(); }));
    redis.resume();
}

} // namespace suite
