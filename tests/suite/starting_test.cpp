// A Client's first connection: servers that are not ready yet, and mistakes that it has to name.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

namespace suite {

class Starting : public OneServer {
protected:
    static std::function<void()> locking(const std::string& url,
                                         const redlock::ClientOptions& options = {}) {
        return [=] { Mutex{Client{url, options}, "k"}.lock(); };
    }

    /// Has the proxy answer each request that contains `text` with `reply`, for that long.
    void keep_answering(const std::string& text, const std::string& reply,
                        std::chrono::milliseconds span) {
        proxy().answer(text, reply, {}, span);
    }
};

TEST_F(Starting, TheConstructorWaitsForAServerThatIsLoading) {
    // A server that is loading answers after each 2 MB that it reads.
    Redis slow{{"key-load-delay 5000", "rdbcompression no"}};
    slow({"EVAL", "for n = 1, 200 do redis.call('SET', n, string.rep('x', 100000)) end", "0"});
    slow({"SAVE"});
    slow.kill();
    auto locker = std::async(std::launch::async, [&] {
        wait_for("loading", [&] { return slow.info("loading") == "1"; });
        locking(slow.url(), {.connect_timeout = 30s})();
    });
    slow.start();
    EXPECT_NO_THROW(locker.get());
}

TEST_F(Starting, TheConstructorNamesTheAnswerThatOutlastedItsTimeout) {
    keep_answering("PING", "-LOADING Redis is loading the dataset in memory\r\n", 1min);
    const Stopwatch watch;
    EXPECT_TRUE(fails_with(Errc::unreachable, locking(proxy().url(), {.connect_timeout = 700ms}),
                           {": LOADING"}));
    EXPECT_GE(watch.ms(), 500);
    EXPECT_LT(watch.ms(), 700 + slack);
}

TEST_F(Starting, TheConstructorDoesNotWaitForAPortThatRefuses) {
    redis.kill();
    const Stopwatch watch;
    EXPECT_TRUE(fails_with(Errc::unreachable, locking(redis.url(), {.connect_timeout = 1min}),
                           {"refused"}));
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] { (void)Client::quorum({redis.url()}, {.connect_timeout = 20s}); }));
    EXPECT_LT(watch.ms(), slack);
}

TEST_F(Starting, AWaiterRidesOutALoginServiceThatIsDown) {
    redis({"ACL", "SETUSER", "app", "on", ">token", "~*", "&*", "+@all"});
    Mutex mutex{Client{"redis://app:token@" + proxy().address(), {.lazy = true}}, "k"};
    keep_answering("AUTH", "-ERR IAM Authentication service is not available\r\n", 1s);
    const Stopwatch watch;
    EXPECT_TRUE(granted(mutex.try_acquire_for(1min)));
    EXPECT_GE(watch.ms(), 900);
    EXPECT_LT(std::stol(redis.info("total_connections_received")), 100);
}

TEST_F(Starting, OnlyARealRefusalOfALoginIsFinal) {
    const auto outcome = [&](Errc code, const std::string& error) {
        keep_answering("AUTH", '-' + error + "\r\n", 1min);
        const Client client{"redis://app:token@" + proxy().address(), {.lazy = true}};
        return fails_with(code,
                          [&] {
                              Mutex{client, "k", {.io_timeout = 300ms}}.try_acquire().release();
                          },
                          {error.substr(0, 16)});
    };
    for (const char* const error :
         {"WRONGPASS invalid username-password pair", "ERR invalid password",
          "ERR Invalid Password", "ERR invalid username-password pair",
          "ERR wrong number of arguments for 'auth' command", "ERR unknown command 'AUTH'"}) {
        EXPECT_TRUE(outcome(Errc::denied, error));
    }
    for (const char* const error :
         {"ERR Exceeded limit of IAM Authentication requests", "ERR_IAM_OTHER backend timed out"}) {
        EXPECT_TRUE(outcome(Errc::unreachable, error));
    }
}

TEST_F(Starting, ASentinelThatIsTakenForAServerIsNamed) {
    const auto one = sentinel_of(redis.port());
    const auto two = sentinel_of(redis.port());
    const Words words{one->address(), "a sentinel", "redis+sentinel://"};
    EXPECT_TRUE(fails_with(
        Errc::server, [&] { const Client client{one->url()}; }, words));
    EXPECT_TRUE(fails_with(Errc::server, locking(one->url(), {.lazy = true}), words));
    const Context context = one->context();
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               Mutex{context.get(), "k"}.lock();
                           },
                           {"a sentinel"}));
    EXPECT_TRUE(fails_with(Errc::server, locking(one->url(), {.direct = true}), words));
    EXPECT_TRUE(fails_with(Errc::server, locking(one->url() + ',' + two->address()), words));
    EXPECT_TRUE(fails_with(
        Errc::server,
        [&] {
            (void)Client::quorum({one->url(), two->url()});
        },
        words));
}

TEST_F(Starting, OtherServersOfTheWrongKindAreNamed) {
    EXPECT_TRUE(fails_with(Errc::server, locking(sentinel_url({redis.address()})),
                           {"not a sentinel", "redis://"}));
    const auto replica = replica_of(redis);
    EXPECT_TRUE(fails_with(Errc::server, locking(redis.url() + ',' + replica->address()),
                           {replica->address(), "only the primary"}));
    const Client quorum = Client::quorum({proxy().url()});
    proxy().answer("NX", "-MOVED 7629 127.0.0.1:1\r\n");
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               Mutex{quorum, "k"}.lock();
                           },
                           {"Cluster", "independent"}));
}

TEST_F(Starting, WhatClingsToARefusedPasswordIsNamed) {
    const Redis guarded{{"user app on >hunter2 ~* &* +@all"}, {.password = "hunter2"}};
    const std::string url = "redis://" + guarded.address();
    for (const auto& [password, word] : {std::pair{"hunter2\n", "line end"},
                                         {"hunter2\r", "line end"},
                                         {"hunter2 ", "space"},
                                         {"\"hunter2\"", "quotes"},
                                         {"${PASSWORD}", "variable"}}) {
        const auto outcome =
            fails_with(Errc::denied, locking(url, {.password = password}), {"WRONGPASS", word});
        EXPECT_TRUE(outcome);
        EXPECT_EQ(std::string{outcome.message()}.find("hunter2"), std::string::npos);
    }
    EXPECT_TRUE(fails_with(Errc::denied, locking(url, {.user = "app\n", .password = "hunter2"}),
                           {"user name", "line end"}));
    guarded({"ACL", "SETUSER", "app", ">ends\n", ">a%41"});
    EXPECT_NO_THROW(locking(url, {.user = "app", .password = "ends\n"})());
    EXPECT_TRUE(
        fails_with(Errc::denied, locking("redis://app:a%41@" + guarded.address()), {"%25"}));
    EXPECT_NO_THROW(locking('"' + guarded.url() + "\"\n")());
}

TEST_F(Starting, APasswordThatComesBeforeTheServersHasAFormThatWorksBeforeAndAfter) {
    for (const std::string password : {"pw", "password"}) { // The server's error has the second.
        EXPECT_TRUE(fails_with(Errc::denied,
                               locking("redis://:" + password + '@' + redis.address()),
                               {"no password", "default:"}));
    }
    const std::string url = "redis://default:pw@" + redis.address();
    EXPECT_NO_THROW(locking(url)());
    redis({"CONFIG", "SET", "requirepass", "pw"});
    EXPECT_NO_THROW(locking(url)());
}

} // namespace suite
