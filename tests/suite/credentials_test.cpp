// ClientOptions::credentials: passwords that rotate, and callbacks that are slow or fail.

#include "suite/common.hpp"

#include <redlock/detail/os/helper_threads.hpp>

namespace suite {

/// A user whose only password can be replaced, as a cloud's short-lived token is.
class RotatingCredentials : public OneServer {
protected:
    RotatingCredentials() { rotate(redis); }

    void rotate(const Redis& server) {
        server({"ACL", "SETUSER", "app", "reset", "on", '>' + token(), "~*", "&*", "+@all"});
    }

    [[nodiscard]] std::string token() const { return "hunter" + std::to_string(generation); }

    [[nodiscard]] redlock::ClientOptions asking(const std::function<void()>& first = [] {}) {
        return {.credentials = [this, first] {
            ++calls;
            first();
            return redlock::Credentials{"app", token()};
        }};
    }

    static void disconnect(const Redis& server) { server({"CLIENT", "KILL", "USER", "app"}); }

    std::atomic<int> generation{2};
    std::atomic<int> calls{0};
};

TEST_F(RotatingCredentials, AHoldAndAWaitSurviveRotationsFollowedByDisconnects) {
    Mutex mutex{Client{"redis://other:stale@" + redis.address(), asking()}, "k", {.ttl = 1'500ms}};
    Guard guard = mutex.acquire();
    auto waiter = waiting_for(mutex);
    for (int round = 0; round < 3; ++round) {
        ASSERT_TRUE(eventually([&] { return redis.channels() == 1; }));
        ++generation;
        rotate(redis);
        disconnect(redis);
        EXPECT_TRUE(throughout(600ms, [&] { return guard.valid(); }));
    }
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(RotatingCredentials, EveryDeploymentAsksAndSentinelsKeepTheirOwnPassword) {
    for (const Shape shape : {Shape::cluster, Shape::sentinel, Shape::quorum}) {
        const Deployment deployment{shape, {.password = "admin"}};
        const auto rotate_all = [&] {
            ++generation;
            for (const Redis* const server : deployment.servers()) {
                rotate(*server);
                disconnect(*server);
            }
        };
        rotate_all();
        Guard guard = Mutex{client_of(deployment, asking()), "k"}.acquire();
        rotate_all();
        const int before = calls;
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_GT(calls, before);
    }
}

TEST_F(RotatingCredentials, ASlowCallbackDelaysOnlyItsOwnLogin) {
    std::atomic<bool> slow{false};
    std::atomic<bool> stuck{false};
    const Client client{redis.url(), asking([&] {
                            if (slow.exchange(false)) {
                                stuck = true;
                                wait_for("the test to end", [&] { return !stuck; });
                            }
                        })};
    Mutex mutex{client, "k", {.ttl = 1'800ms, .io_timeout = 300ms}};
    slow = true;
    const Guard guard = mutex.acquire();
    EXPECT_TRUE(eventually([&] { return stuck.load(); })); // The first renewal has to log in.
    EXPECT_TRUE(throughout(1'600ms, [&] {
        return guard.valid() && granted(Mutex{client, "other"}.try_acquire());
    }));
    stuck = false;
}

TEST_F(RotatingCredentials, AThrowingCallbackFailsOnlyItsOwnLoginAndIsNotQuoted) {
    std::atomic<int> failures{1'000'000};
    const auto options = asking([&] {
        if (failures-- > 0) {
            throw std::runtime_error{"could not refresh " + token()};
        }
    });
    const auto outcome = fails_with(Errc::unreachable,
                                    [&] {
                                        const Client client{redis.url(), options};
                                    },
                                    {"ClientOptions::credentials threw"});
    EXPECT_TRUE(outcome);
    EXPECT_EQ(std::string{outcome.message()}.find("hunter"), std::string::npos);

    failures = 0;
    const Client client{redis.url(), options};
    const Guard guard = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
    failures = 2;
    disconnect(redis);
    EXPECT_TRUE(granted(Mutex{client, "other"}.try_acquire_for(10s)));
    failures = 1;
    disconnect(redis);
    EXPECT_TRUE(throughout(1'700ms, [&] { return guard.valid(); }));
}

TEST_F(RotatingCredentials, ALoginThatExpiresOnAnOpenConnectionIsMadeAgain) {
    Mutex mutex{Client{proxy().url(), asking()}, "k"};
    proxy().answer("NX", "-NOAUTH Authentication required.\r\n");
    EXPECT_TRUE(granted(mutex.try_acquire()));
    EXPECT_EQ(calls, 2);
}

TEST_F(RotatingCredentials, NoRefusalRepeatsTheSecret) {
    const auto keeps_secret = [&](const std::string& url, Errc code, const std::string& words) {
        redlock::ClientOptions options = asking();
        options.connect_timeout = 1s;
        const auto outcome = fails_with(code, [&] { const Client client{url, options}; }, {words});
        EXPECT_TRUE(outcome);
        EXPECT_EQ(std::string{outcome.message()}.find("hunte"), std::string::npos);
    };
    proxy().answer("AUTH", "-ERR no such token as " + token() + "\r\n", {}, 1min);
    keeps_secret(proxy().url(), Errc::unreachable, "login");
    proxy().answer("AUTH", "-WRONGPASS " + std::string(285, ' ') + token() + "\r\n");
    keeps_secret(proxy().url(), Errc::denied, "ClientOptions::credentials");
    ++generation; // The server itself refuses the next token.
    keeps_secret(redis.url(), Errc::denied, "ClientOptions::credentials");
}

TEST_F(RotatingCredentials, NoThreadOrCaptureOutlivesTheClient) {
    (void)Mutex{Client{redis.url(), asking()}, "k"}.acquire(); // A sanitizer starts a thread.
    const int threads = count_entries("/proc/self/task");
    std::atomic<int> running{0};
    auto capture = std::make_shared<int>();
    const std::weak_ptr<int> captured = capture;
    redlock::ClientOptions options = asking([&running, capture = std::move(capture)] {
        ++running;
        std::this_thread::sleep_for(400ms);
        --running;
    });
    options.connect_timeout = 100ms;
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               const Client client{redis.url(), options};
                           },
                           {"ClientOptions::credentials", "in time"}));
    options = {};
    EXPECT_EQ(running, 0);
    EXPECT_TRUE(captured.expired());
    EXPECT_TRUE(eventually([&] { return count_entries("/proc/self/task") <= threads; }));
}

TEST_F(RotatingCredentials, AThreadLocalThatIsSlowToDieDoesNotHoldUpRenewals) {
    struct SlowToDie {
        const std::atomic<bool>& may_die;
        ~SlowToDie() {
            (void)eventually([this] { return may_die.load(); }, 10s);
        }
    };
    std::atomic<bool> may_die{false};
    const Client client{redis.url(),
                        asking([&] { thread_local const SlowToDie left_behind{may_die}; })};
    const Guard guard = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
    for (int round = 0; round < 3; ++round) {
        EXPECT_TRUE(throughout(1'000ms, [&] { return guard.valid(); }));
        disconnect(redis);
    }
    EXPECT_EQ(value(), guard.token());
    EXPECT_GE(calls, 3);
    may_die = true;
}

TEST_F(RotatingCredentials, AThreadLocalMayHoldTheLastReferenceToTheClient) {
    struct Keeper {
        std::optional<Client> client;
        const std::atomic<bool>& may_drop;
        std::atomic<bool>& dropped;
        ~Keeper() {
            (void)eventually([this] { return may_drop.load(); });
            client.reset();
            dropped = true;
        }
    };
    // The helper is detached in the end, so what it touches must outlast the test.
    static std::atomic<bool> may_drop;
    static std::atomic<bool> dropped;
    may_drop = dropped = false;
    std::optional<Client> client;
    client.emplace(redis.url(), asking([&] {
                       if (calls == 2) {
                           thread_local const Keeper keeper{client, may_drop, dropped};
                       }
                   }));
    for (int round = 0; round < 2; ++round) { // The third helper waits to join the second.
        disconnect(redis);
        EXPECT_FALSE(Mutex(*client, "k").holder());
    }
    client.reset();
    may_drop = true;
    EXPECT_TRUE(eventually([] { return dropped.load(); }));
}

TEST_F(RotatingCredentials, AReleaseKeepsItsBoundWhileShutdownWaitsForASlowCallback) {
    std::atomic<bool> slow{false};
    std::atomic<bool> stuck{false};
    Client client{redis.url(), asking([&] {
                      if (slow.exchange(false)) {
                          stuck = true;
                          (void)eventually([&] { return !stuck; }, 6s);
                      }
                  })};
    Mutex mutex{client, "k", {.ttl = 60s, .io_timeout = 300ms}};
    Guard guard = mutex.acquire();
    slow = true;
    disconnect(redis);
    auto looking = std::async(std::launch::async, [&] { (void)mutex.holder(); });
    ASSERT_TRUE(eventually([&] { return stuck.load(); }));
    looking.wait();
    auto shutdown = std::async(std::launch::async, [&] { client.shutdown(0s); });
    ASSERT_TRUE(eventually([&] { return !guard.valid(); }));
    ASSERT_EQ(shutdown.wait_for(1s), std::future_status::timeout);

    disconnect(redis);
    const Stopwatch watch;
    (void)guard.release();
    EXPECT_LT(watch.ms(), 300 + slack);
    EXPECT_FALSE(exists());
    stuck = false;
}

TEST(HelperThreads, EachJoinWaitsForTheHelpersStartedSinceTheLast) {
    struct Nap final : redlock::detail::BlockingCall {
        void run() noexcept override { std::this_thread::sleep_for(50ms); }
    };
    redlock::detail::HelperThreads helpers;
    for (int round = 0; round < 3; ++round) {
        const std::vector naps{std::make_shared<Nap>(), std::make_shared<Nap>()};
        for (const auto& nap : naps) {
            helpers.start(nap);
        }
        helpers.join();
        for (const auto& nap : naps) {
            EXPECT_TRUE(nap->done());
            EXPECT_EQ(nap.use_count(), 1);
        }
    }
}

} // namespace suite
