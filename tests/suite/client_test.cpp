// A Client's connections: URLs, the pool, reconnects, and requests whose replies are lost.

#include "suite/common.hpp"

#include <filesystem>

#include <fcntl.h>

namespace suite {

class ClientTest : public OneServer {
protected:
    /// Each of its connections begins with a login, which the proxy can hold up.
    Client client_that_logs_in() {
        redis({"ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all"});
        return Client{"redis://app:pw@" + proxy().address(), {.connect_timeout = 10s}};
    }
};

TEST_F(ClientTest, EveryFormOfUrlReachesItsDatabaseAsItsUser) {
    const Redis server{
        {"bind 127.0.0.1 ::1", "user default off", "user app on >p@ss/w:rd ~* &* +@all"}};
    const Context admin = server.context();
    command(admin.get(), {"AUTH", "app", "p@ss/w:rd"});
    command(admin.get(), {"SELECT", "2"});
    const std::string port = std::to_string(server.port());
    for (const std::string& url : {"redis://app:p%40ss%2Fw%3Ard@127.0.0.1:" + port + "/2",
                                   " REDIS://app:p@ss/w:rd@LocalHost:" + port + "/2/ \n",
                                   "redis://app:p%40ss%2fw%3ard@[::1]:" + port + "?db=2",
                                   "unix://app:p%40ss%2Fw%3Ard@" + server.socket() + "?db=2"}) {
        const Guard guard = Mutex{Client{url}, "k"}.acquire();
        EXPECT_EQ(command(admin.get(), {"GET", "k"}).text, guard.token()) << url;
    }
    const Client client{server.url(), {.user = "app", .password = "p@ss/w:rd"}};
    EXPECT_TRUE(granted(Mutex{client, "k"}.acquire()));
}

TEST_F(ClientTest, TheConstructorSaysWhichServerFailedAndWhyButNoPassword) {
    const Port unused;
    const std::string nowhere = "127.0.0.1:" + std::to_string(unused.number());
    const auto connect_to = [](const std::string& url) {
        return [url] { const Client client{url, {.connect_timeout = 700ms}}; };
    };
    EXPECT_TRUE(
        fails_with(Errc::unreachable, connect_to("redis://" + nowhere), {nowhere, "refused"}));
    EXPECT_TRUE(fails_with(Errc::unreachable, connect_to("unix://" + redis.socket() + ".no"),
                           {"socket.no", "No such file"}));
    EXPECT_TRUE(fails_with(Errc::server, connect_to(redis.url() + "/99"), {"database 99"}));
    EXPECT_TRUE(fails_with(Errc::server, connect_to(redis.url() + ',' + proxy().address()),
                           {"Client::quorum"}));
    EXPECT_TRUE(refused(connect_to("rediss://" + redis.address()), "<redlock/tls.hpp>"));
    EXPECT_TRUE(refused(connect_to("redis://hunter2@" + redis.address()), "no password"));
    EXPECT_TRUE(refused(
        [&] {
            const Client client{redis.url(), {.max_connections = 0}};
        },
        "max_conn"));

    const Redis guarded{{}, {.password = "right"}};
    EXPECT_TRUE(fails_with(Errc::denied, connect_to("redis://" + guarded.address()), {"NOAUTH"}));
    const Redis without_auth{{"rename-command AUTH \"\""}};
    for (const Redis* const server : {&guarded, &without_auth}) {
        const auto outcome =
            fails_with(Errc::denied, connect_to("redis://:hunter2@" + server->address()));
        EXPECT_TRUE(outcome);
        EXPECT_EQ(std::string{outcome.message()}.find("hunter2"), std::string::npos);
    }

    redis.freeze();
    const Stopwatch watch;
    EXPECT_TRUE(
        fails_with(Errc::unreachable, connect_to(redis.url()), {redis.address(), "in time"}));
    EXPECT_LT(watch.ms(), 700 + slack);
}

TEST_F(ClientTest, AFreeLockOfEveryKindCostsTwoRequests) {
    const Client client{redis.url()};
    const Context context = redis.context();
    Monitor monitor{redis};
    for (const redlock::detail::Server& server :
         std::vector<redlock::detail::Server>{client, context.get()}) {
        for (int round = 0; round < 2; ++round) {
            (void)Mutex{server, "k"}.acquire();
            redlock::RecursiveMutex{server, "k"}.lock();
            (void)redlock::SharedMutex{server, "k"}.acquire();
            (void)redlock::SharedMutex{server, "k"}.acquire_shared();
            (void)redlock::Semaphore{server, "k", 3}.acquire();
            (void)redlock::acquire_all(server, {"k"});
            EXPECT_EQ(monitor.take().size(), 12U);
        }
    }
}

TEST_F(ClientTest, ManyThreadsShareABoundedPool) {
    const Client client{redis.url(), {.max_connections = 3}};
    const long before = std::stol(redis.info("total_connections_received"));
    std::vector<std::jthread> threads;
    threads.reserve(24);
    for (int index = 0; index < 24; ++index) {
        threads.emplace_back([client, index] {
            Mutex mutex{client, std::to_string(index), {.io_timeout = 20s}};
            for (int round = 0; round < 40; ++round) {
                EXPECT_EQ(mutex.acquire().release(), Release::released);
            }
        });
    }
    threads.clear();
    EXPECT_LE(std::stol(redis.info("total_connections_received")) - before, 3 + 1);
}

TEST_F(ClientTest, KilledConnectionsAreRestoredWhetherIdleHoldingOrWaiting) {
    const Redis server{{}, {.password = "secret"}};
    const Client client{server.url() + "/5"};
    const auto kill_all = [&] {
        server({"CLIENT", "KILL", "TYPE", "normal"});
        server({"CLIENT", "KILL", "TYPE", "pubsub"});
    };
    Mutex mutex{client, "k", {.ttl = 2s}};
    kill_all();
    Guard guard = mutex.try_acquire();
    auto waiter = waiting_for(mutex);
    EXPECT_TRUE(throughout(2'200ms, [&] {
        kill_all();
        return throughout(100ms, [&] { return guard.valid(); });
    }));
    EXPECT_TRUE(server.info("db5").starts_with("keys=") && server.info("db0").empty());
    kill_all();
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(ClientTest, ALoginThatTakesLongerThanARequestMayIsStillCompleted) {
    const Client client = client_that_logs_in();
    proxy().delay_openings(500ms);
    proxy().cut();
    EventLog log;
    Mutex mutex{client, "k", {.ttl = 9s, .io_timeout = 150ms, .on_event = log.sink()}};
    const Guard guard = mutex.try_acquire_for(15s);
    ASSERT_TRUE(guard.valid());
    // The renewer has a connection of its own to make.
    EXPECT_TRUE(eventually([&] { return !log.of(Event::Kind::renewed).empty(); }));
}

TEST_F(ClientTest, AConnectionIsKeptWhenItsLoginLeftTooLittleTimeForARequest) {
    const Client client = client_that_logs_in();
    proxy().delay(Proxy::Direction::replies, 600ms);
    proxy().cut();
    Mutex mutex{client, "k", {.io_timeout = 1s}};
    const auto ask = [&] { (void)mutex.holder(); };
    EXPECT_TRUE(fails_with(Errc::unreachable, ask));
    EXPECT_TRUE(eventually([&] { return !fails_with(Errc::unreachable, ask); }));
    EXPECT_NO_THROW(ask());
}

TEST_F(ClientTest, ANewConnectionThatStaysSilentIsNotKeptForLong) {
    const Client client = client_that_logs_in();
    proxy().delay_openings(1h);
    proxy().cut();
    const auto ask = [&](std::chrono::milliseconds io_timeout) {
        (void)Mutex{client, "k", {.io_timeout = io_timeout}}.holder();
    };
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { ask(300ms); }));
    proxy().delay_openings(0s);
    proxy().on_request("EVAL", Mishap::go_silent);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { ask(500ms); }));
    ASSERT_TRUE(proxy().sprung());
    std::this_thread::sleep_for(2s); // This is the "long" of the test's name.
    EXPECT_NO_THROW(ask(2s));
}

TEST_F(ClientTest, ARequestThatTimesOutBehindALoginIsNeverSent) {
    const Client client = client_that_logs_in();
    proxy().delay_openings(1h);
    proxy().cut();
    const auto attempt = [&](const std::string& key, std::chrono::milliseconds io_timeout) {
        return granted(Mutex{client, key, {.io_timeout = io_timeout}}.try_acquire());
    };
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { attempt("k", 500ms); }));
    proxy().delay_openings(3s); // Longer than a connection is kept when nobody waits for it.
    proxy().on_request("AUTH", Mishap::none);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { attempt("k", 200ms); }));
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    proxy().delay_openings(1h); // Only the connection that is under way can succeed.
    Mutex other{client, "other", {.io_timeout = 10s}};
    const Guard guard = other.try_acquire();
    proxy().delay_openings(0s);
    EXPECT_TRUE(guard.valid());
    EXPECT_FALSE(exists());
}

TEST_F(ClientTest, AnAcquireWhoseReplyIsCutOffGetsTheLockItWon) {
    const Client client{proxy().url()};
    Monitor monitor{redis};
    for (const Waiting waiting : {Waiting::poll, Waiting::queue}) {
        proxy().on_request("NX", Mishap::cut_after);
        Guard guard = Mutex{client, "k", {.waiting = waiting}}.try_acquire();
        ASSERT_TRUE(proxy().sprung() && guard.valid());
        EXPECT_EQ(monitor.take(R"("SET" "k" ")" + guard.token()).size(), 1U);
        EXPECT_EQ(guard.release(), Release::released);
    }
    proxy().on_request("s1", Mishap::cut_after);
    redlock::Semaphore permits{client, "k", 10};
    const Guard permit = permits.try_acquire();
    EXPECT_EQ(permits.holder()->count, 1U);
}

TEST_F(ClientTest, AnAcquireIsNotKeptOutByItsOwnUnansweredRequest) {
    const Client client{proxy().url()};
    for (const Mishap mishap : {Mishap::lose_replies, Mishap::go_silent}) {
        proxy().on_request("NX", mishap);
        Guard guard = Mutex{client, "k", {.ttl = 1h, .io_timeout = 500ms}}.try_acquire_for(10s);
        ASSERT_TRUE(proxy().sprung() && guard.valid());
        EXPECT_EQ(value(), guard.token());
    }
}

TEST_F(ClientTest, AKeyThatAFailedCallCouldNotRemoveIsRemovedInTheBackground) {
    const Client client{proxy().url()};
    Mutex mutex{client, "k", {.ttl = 1h, .io_timeout = 500ms}};
    proxy().on_request("NX", Mishap::go_silent);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_lock(); }));
    EXPECT_TRUE(eventually([&] { return !exists(); }));

    Guard guard = mutex.acquire();
    proxy().refuse(true);
    proxy().cut();
    EXPECT_EQ(guard.release(), Release::unknown);
    EXPECT_TRUE(exists());
    proxy().refuse(false);
    EXPECT_TRUE(eventually([&] { return !exists(); }));
}

TEST_F(ClientTest, AClientThatEndsJustAfterAFailedCallStillRemovesItsKey) {
    {
        Mutex mutex{client_that_logs_in(), "k", {.ttl = 1h, .io_timeout = 500ms}};
        proxy().delay(Direction::replies, 20ms); // The clean-up has to log in first.
        proxy().on_request("NX", Mishap::go_silent);
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_lock(); }));
    }
    EXPECT_TRUE(eventually([&] { return !exists(); }));
}

TEST_F(ClientTest, AReleaseWhoseReplyIsLostIsNeverAFalseLoss) {
    Mutex mutex{Client{proxy().url()}, "k", {.io_timeout = 700ms}};
    for (const auto& [mishap, answer] : {std::pair{Mishap::cut_before, Release::released},
                                         std::pair{Mishap::cut_after, Release::unknown},
                                         std::pair{Mishap::lose_replies, Release::unknown}}) {
        Guard guard = mutex.acquire();
        proxy().on_request(guard.token(), mishap);
        EXPECT_EQ(guard.release(), answer);
        EXPECT_FALSE(guard.lost_token().stop_requested() || exists());
    }
}

TEST_F(ClientTest, AForcedUnlockWhoseReplyIsLostIsNotRepeated) {
    const Client direct{redis.url()};
    Mutex next{direct, "k"};
    Guard held = next.acquire();
    auto waiter = waiting_for(next);
    ASSERT_TRUE(eventually([&] { return waiters_of(next) == 1; }));
    Mutex operators{Client{proxy().url()}, "k"};
    proxy().on_request("existed", Mishap::cut_after);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { operators.force_unlock(); }, {"may have"}));
    EXPECT_EQ(waiter.get().release(), Release::released);
}

TEST_F(ClientTest, AWaitRidesOutARestartButNotAChangedPassword) {
    Mutex mutex{Client{redis.url()}, "k"};
    redis.kill();
    auto waiter = waiting_for(mutex);
    EXPECT_EQ(waiter.wait_for(300ms), std::future_status::timeout);
    redis.start();
    EXPECT_TRUE(granted(waiter.get()));

    const Context admin = redis.context();
    command(admin.get(), {"CONFIG", "SET", "requirepass", "new"});
    command(admin.get(), {"CLIENT", "KILL", "TYPE", "normal"});
    const Stopwatch watch;
    EXPECT_TRUE(fails_with(Errc::denied, [&] { mutex.lock(); }));
    EXPECT_LT(watch.ms(), 10'000);
}

TEST_F(ClientTest, AStopRequestEndsAWaitForADeadServer) {
    Mutex mutex{Client{redis.url()}, "k", {.io_timeout = 1h}};
    redis.kill();
    std::stop_source stop;
    auto waiter = std::async([&] {
        return fails_with(Errc::cancelled, [&] { (void)mutex.acquire(stop.get_token()); });
    });
    EXPECT_EQ(waiter.wait_for(200ms), std::future_status::timeout);
    stop.request_stop();
    EXPECT_TRUE(waiter.get());
}

TEST_F(ClientTest, ACallDoesNotWaitForAConnectionThatAnotherIsStuckOn) {
    const Client client{proxy().url(), {.max_connections = 1}};
    Mutex stuck{client, "stuck", {.io_timeout = 1min}};
    proxy().on_request("stuck", Mishap::hold_up);
    auto waiter = waiting_for(stuck);
    ASSERT_TRUE(eventually([&] { return proxy().sprung(); }));
    EXPECT_EQ(Mutex(client, "k").try_acquire().release(), Release::released);
    proxy().let_through();
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(ClientTest, AReplicaIsNamedAtOnce) {
    const Redis replica{{"replicaof 127.0.0.1 " + std::to_string(redis.port())}};
    Mutex mutex{Client{replica.url()}, "k"};
    EXPECT_TRUE(fails_with(Errc::server, [&] { mutex.lock(); }, {replica.address(), "READONLY"}));
}

TEST_F(ClientTest, NoDescriptorSurvivesExec) {
    const auto inheritable = [] {
        int count = 0;
        for (int descriptor = 0; descriptor < 1024; ++descriptor) {
            count += ::fcntl(descriptor, F_GETFD) == 0 ? 1 : 0;
        }
        return count;
    };
    const int before = inheritable();
    Mutex mutex{Client{redis.url()}, "k", {.ttl = 600ms}};
    const Guard guard = mutex.acquire();
    auto waiter = std::async([&] { return mutex.try_lock_for(400ms); });
    EXPECT_TRUE(eventually([&] { return connections() >= 3; }));
    EXPECT_EQ(inheritable(), before);
}

TEST_F(ClientTest, TenThousandClientsLeaveNoThreadDescriptorOrKey) {
    const auto in_use = [] {
        return std::pair{count_entries("/proc/self/task"), count_entries("/proc/self/fd")};
    };
    (void)Mutex{Client{redis.url()}, "k"}.acquire(); // A sanitizer starts a thread of its own.
    const auto before = in_use();
    for (int index = 0; index < 10'000; ++index) {
        const Client client{"unix://" + redis.socket()};
        if (index % 10 == 0) {
            ASSERT_EQ(Mutex(client, "k").acquire().release(), Release::released);
        }
    }
    EXPECT_TRUE(eventually(
        [&] { return in_use().first <= before.first && in_use().second <= before.second; }));
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(ClientTest, ALateSetIsUndoneUnderAnAclForTheKeyAlone) {
    redis({"ACL", "SETUSER", "app", "on", ">pw", "~k", "+@all"});
    {
        Mutex mutex{Client{"redis://app:pw@" + redis.address()}, "k", {.io_timeout = 200ms}};
        redis.freeze();
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); }));
    }
    redis.resume();
    ASSERT_TRUE(eventually([&] { return !redis.info("cmdstat_set").empty(); }));
    EXPECT_TRUE(eventually([&] { return !exists(); }, 5s));
}

} // namespace suite
