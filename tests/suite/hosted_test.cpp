// Servers as hosts and proxies present them: commands missing, limits reached, answers made up.

#include "suite/common.hpp"

#include <sys/socket.h>

namespace suite {

class Hosted : public OneServer {
protected:
    static Words without(const Words& commands) {
        Words settings;
        for (const std::string& name : commands) {
            settings.push_back("rename-command " + name + " \"\"");
        }
        return settings;
    }

    /// Delivers the request that the proxy answered by itself.
    void run_kept_request() {
        const Context context = redis.context();
        const std::string bytes = proxy().kept();
        char reply = 0;
        ASSERT_GT(::send(context->fd, bytes.data(), bytes.size(), 0), 0);
        ASSERT_EQ(::recv(context->fd, &reply, 1, 0), 1);
    }
};

TEST_F(Hosted, AKeyThatAProxySetsAfterItsErrorIsRemoved) {
    Mutex mutex{Client{proxy().url()}, "k", {.ttl = 1h}};
    for (const std::string error : {"-ERR Connection timed out\r\n", "-upstream failure\r\n"}) {
        proxy().answer("NX", error);
        EXPECT_EQ(mutex.try_acquire().release(), Release::released);
        run_kept_request();
        EXPECT_TRUE(eventually([&] { return !exists(); }, 8s)) << error;
    }
}

TEST_F(Hosted, AProxysErrorOnAContextIsUnreachableAndIsCleanedUp) {
    const Context context = connect(proxy().port());
    Monitor monitor{redis};
    proxy().answer("NX", "-ERR Connection timed out\r\n");
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               (void)Mutex{context.get(), "k"}.try_acquire();
                           },
                           {"Connection timed out", "proxy"}));
    EXPECT_FALSE(monitor.take("EVAL").empty());
}

TEST_F(Hosted, AReleaseThatAProxyMayHaveRunIsNeverAFalseLoss) {
    Guard guard = Mutex{Client{proxy().url()}, "k"}.acquire();
    redis({"DEL", "k"}); // As if the release had run.
    proxy().answer(guard.token(), "-ERR Connection reset by peer\r\n");
    EXPECT_EQ(guard.release(), Release::unknown);
    EXPECT_FALSE(guard.lost_token().stop_requested());
}

TEST_F(Hosted, AWaitAndAReleaseRideOutTooFewReplicas) {
    Mutex mutex{Client{redis.url()}, "k", {.ttl = 1h, .io_timeout = 200ms}};
    Guard guard = mutex.acquire();
    redis({"CONFIG", "SET", "min-replicas-to-write", "1"});
    auto waiter = waiting_for(mutex);
    EXPECT_NE(guard.release(), Release::lost); // Early versions of 6.2 let a script write anyway.
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); },
                           {"NOREPLICAS", "min-replicas-to-write"}));
    redis({"CONFIG", "SET", "min-replicas-to-write", "0"});
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(Hosted, LocksWorkWithoutPingOrEvalsha) {
    const Redis server{without({"PING", "EVALSHA"})};
    for (const Client& client : {Client{server.url()}, Client::quorum({server.url()})}) {
        Mutex mutex{client, "k"};
        Guard guard = mutex.acquire();
        auto waiter = waiting_for(mutex);
        EXPECT_TRUE(guard.extend(1min) && guard.extend(1min));
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_EQ(waiter.get().release(), Release::released);
    }
}

TEST_F(Hosted, WithoutTimeAMutexPollsAndTheRestNamesTheCommand) {
    const Redis server{without({"TIME"})};
    const Client client{server.url()};
    Mutex mutex{client, "k"};
    Guard guard = mutex.acquire();
    auto waiter = waiting_for(mutex);
    EXPECT_EQ(waiter.wait_for(200ms), std::future_status::timeout);
    EXPECT_TRUE(fails_with(Errc::server, [&] { (void)guard.fence(); }, {"TIME"}));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_EQ(waiter.get().release(), Release::released);
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               (void)redlock::Semaphore{client, "k", 2}.try_acquire();
                           },
                           {"TIME"}));
}

TEST_F(Hosted, WaitersAreWokenByWhicheverPublishCommandThereIs) {
    const bool sharded = redis({"SPUBLISH", "a", "b"}).type != Reply::Type::error;
    const Words shard = sharded ? Words{"SPUBLISH"} : Words{};
    Words both = shard;
    both.emplace_back("PUBLISH");
    for (const Words& missing : {shard, both}) {
        const Redis server{without(missing)};
        Mutex mutex{Client{server.url()}, "k"};
        Guard guard = mutex.acquire();
        const Stopwatch watch;
        for (int round = 0; round < 10; ++round) {
            auto waiter = waiting_for(mutex);
            ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
            // It has found a channel that works, or found that none does.
            ASSERT_TRUE(eventually([&] {
                return missing == both ? server.calls("unsubscribe") > 0
                                       : last_waiter_can_be_woken(server, "k");
            }));
            guard.release();
            guard = waiter.get();
        }
        EXPECT_LT(watch.ms(), 5'000); // A waiter that nobody wakes takes 900 ms.
        EXPECT_EQ(server.info("cmdstat_publish").empty(), missing == both);
    }
}

TEST_F(Hosted, WithoutScriptsNoLockIsTaken) {
    const Redis server{without({"EVAL", "EVALSHA"})};
    for (const Client& client : {Client{server.url()}, Client{server.url(), {.lazy = true}},
                                 Client::quorum({server.url()})}) {
        EXPECT_TRUE(fails_with(Errc::server,
                               [&] {
                                   Mutex{client, "k"}.lock();
                               },
                               {"scripts", "EVAL"}));
        EXPECT_EQ(server({"DBSIZE"}).number, 0);
    }
    // A context sends nothing but the recipe, so there it is the release that finds out.
    const Context context = server.context();
    EventLog log;
    Mutex mutex{context.get(), "k", {.on_event = log.sink()}};
    EXPECT_EQ(mutex.acquire().release(), Release::unknown);
    EXPECT_NE(log.of(Event::Kind::error).at(0).message.find("scripts"), std::string::npos);
}

TEST_F(Hosted, LocksResumeOnceScriptsDo) {
    proxy().answer("EVAL", "-ERR This instance has Lua scripting support disabled\r\n");
    Mutex mutex{Client{proxy().url()}, "k"};
    ASSERT_TRUE(proxy().sprung());
    EXPECT_EQ(mutex.acquire().release(), Release::released);
}

TEST_F(Hosted, AHoldIsRenewedWhenNoFurtherConnectionCanBeMade) {
    for (const Words& change : {Words{"CONFIG", "SET", "requirepass", "rotated"},
                                Words{"CONFIG", "SET", "maxclients", "1"}}) {
        const Redis server{{}, {.password = "first"}};
        const Context admin = server.context();
        Mutex mutex{Client{server.url()}, "k", {.ttl = 1'200ms}};
        Guard guard = mutex.acquire();
        ASSERT_EQ(command(admin.get(), change).text, "OK");
        EXPECT_TRUE(throughout(1'500ms, [&] { return guard.valid(); })) << change[2];
        EXPECT_NO_THROW(EXPECT_TRUE(mutex.holder()));
        EXPECT_EQ(guard.release(), Release::released);
    }
}

TEST_F(Hosted, AnAsynchronousWaiterNeedsNoFurtherConnection) {
    const Redis server{{}, {.password = "first"}};
    const Context admin = server.context();
    const Client client{server.url(), {.lazy = true}};
    const auto acquiring = [&](const std::string& key) {
        const auto promise = std::make_shared<std::promise<Guard>>();
        Mutex{client, key}.async_acquire().start([promise](const std::exception_ptr&, Guard guard) {
            promise->set_value(std::move(guard));
        });
        return promise->get_future();
    };
    const Guard first = acquiring("first").get();
    command(admin.get(), {"SET", "k", "foreign", "PX", "500"});
    command(admin.get(), {"CONFIG", "SET", "requirepass", "rotated"});
    auto waiter = acquiring("k");
    EXPECT_EQ(waiter.wait_for(10s), std::future_status::ready);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(Hosted, ABusyCallerSharesTheOnlyConnectionWithTheRenewals) {
    const Redis server{{}, {.password = "first"}};
    Proxy far{server.port()};
    far.delay(Direction::both, 20ms); // So that the connection is hardly ever idle.
    const Client client{"redis://:first@" + far.address()};
    const Guard guard = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
    server({"CONFIG", "SET", "requirepass", "rotated"});
    Mutex mutex{client, "other", {.io_timeout = 10s}};
    for (const Stopwatch watch; watch.elapsed() < 2'500ms;) {
        EXPECT_EQ(mutex.try_acquire().release(), Release::released);
    }
    EXPECT_TRUE(guard.valid());
}

TEST_F(Hosted, AReleaseThatAFullDiskRefusesIsRepeated) {
    Guard guard = Mutex{Client{proxy().url()}, "k", {.ttl = 1h}}.acquire();
    proxy().answer(guard.token(), "-MISCONF Errors writing to the AOF file\r\n");
    EXPECT_EQ(guard.release(), Release::unknown);
    EXPECT_TRUE(eventually([&] { return !exists(); }, 5s));
}

TEST_F(Hosted, AnEndlessReplyIsRefused) {
    const std::string bytes(std::size_t{1} << 20U, 'x');
    std::string numbers;
    while (numbers.size() < bytes.size()) {
        numbers += ":1\r\n";
    }
    Mutex mutex{Client{proxy().url()}, "k", {.io_timeout = 20s}};
    for (const auto& [start, filler] :
         {std::pair<std::string, std::string>{"$2000000000\r\n", bytes},
          {"+", bytes},
          {"*500000\r\n", "*1000\r\n" + numbers.substr(0, 4'000)},
          {"*2000000000\r\n", numbers}}) {
        proxy().answer("NX", start, filler);
        const Stopwatch watch;
        EXPECT_TRUE(fails_with(Errc::server, [&] { (void)mutex.try_acquire(); }, {"MiB"})) << start;
        EXPECT_LT(watch.ms(), 10'000) << start;
    }
    EXPECT_TRUE(granted(mutex.try_acquire()));
}

} // namespace suite
