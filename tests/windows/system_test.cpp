// What the Windows form of os/ provides, and what it refuses.

#include "common.hpp"

#include <redlock/detail/os/descriptor.hpp>

#include <set>

#include <process.h>
#include <windows.h>

namespace windows {

using System = OneServer;

TEST_F(System, AUnixSocketIsRefusedWithAdvice) {
    for (const std::string& path : {host("socket").at(0), std::string{"redis.sock"}}) {
        try {
            const Client client{"unix://" + path, {.lazy = true}};
            ADD_FAILURE() << path << " was accepted";
        } catch (const std::invalid_argument& refusal) {
            EXPECT_TRUE(mentions(refusal.what(), "not supported on Windows; use redis://"));
        }
    }
}

TEST_F(System, ANameIsLookedUpAndCredentialsAreAskedOnHelperThreads) {
    redis({"ACL", "SETUSER", "worker", "on", ">secret", "~*", "&*", "+@all"});
    const Client client{"redis://localhost:" + std::to_string(port),
                        {.connect_timeout = 10s, .credentials = [] {
                             return redlock::Credentials{"worker", "secret"};
                         }}};
    EXPECT_TRUE(Mutex(client, "k").try_acquire_for(10s).valid());
    EXPECT_TRUE(mentions(redis({"CLIENT", "LIST"}), "user=worker"));
}

TEST_F(System, TokensDifferAndEndInTheProcessId) {
    Mutex mutex{redis.get(), "k"};
    std::set<std::string> tokens;
    for (int hold = 0; hold < 100; ++hold) {
        tokens.insert(mutex.acquire().token());
    }
    EXPECT_EQ(tokens.size(), 100U);
    EXPECT_TRUE(tokens.begin()->ends_with(':' + std::to_string(::GetCurrentProcessId())));
}

TEST_F(System, AContextStillBlocksAfterALockHasUsedIt) {
    EXPECT_TRUE(Mutex(redis.get(), "k").try_acquire().valid());
    const Stopwatch watch;
    EXPECT_EQ(redis({"BLPOP", "nothing", "0.3"}), "");
    EXPECT_GE(watch.ms(), 250);
}

TEST_F(System, AKeyThatIsLargerThanTheSocketsBuffersCanBeLocked) {
    const std::string key(std::size_t{8} << 20U, 'k');
    Guard guard = Mutex{Client{url}, key, {.io_timeout = 20s}}.acquire();
    EXPECT_EQ(redis({"GET", key}), guard.token());
    EXPECT_EQ(guard.release(), Release::released);
}

TEST_F(System, AnotherProgramWaitsInheritsNoConnectionAndReleasesAfterMain) {
    Mutex mutex{Client{url}, "k"};
    Guard guard = mutex.acquire();
    std::optional<Client> other{"redis://127.0.0.1:" + std::to_string(port) + "/7"};
    const std::intptr_t job = ::_spawnl(_P_NOWAIT, "job.exe", "job.exe", url.c_str(), nullptr);
    ASSERT_NE(job, -1);
    EXPECT_TRUE(has_waiters(mutex, 1));

    EXPECT_TRUE(mentions(redis({"CLIENT", "LIST"}), " db=7 "));
    other.reset();
    EXPECT_TRUE(eventually([&] { return !mentions(redis({"CLIENT", "LIST"}), " db=7 "); }));

    guard.release();
    int status = -1;
    ::_cwait(&status, job, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(redis({"EXISTS", "k"}), "0");
}

TEST_F(System, ClientsLeaveNoConnectionBehind) {
    for (int round = 0; round < 20; ++round) {
        EXPECT_TRUE(Mutex(Client{url}, "k").try_acquire().valid());
    }
    EXPECT_TRUE(eventually([&] { return mentions(redis({"INFO"}), "connected_clients:1\r"); }));
}

TEST_F(System, TheClockKeepsPaceWithTheServers) {
    const Guard guard = Mutex{redis.get(), "k", {.ttl = 60s}}.acquire();
    std::this_thread::sleep_for(3s);
    const long long on_the_server = std::stoll(redis({"PTTL", "k"}));
    EXPECT_LT(guard.remaining().count(), on_the_server);
    EXPECT_GT(guard.remaining().count(), on_the_server - 650 - slack);
}

TEST(PollEvent, ItEndsAPollFromAnotherThreadAndIsQuietOnceReset) {
    using namespace redlock::detail;
    const PollEvent event;
    const auto fires_within = [&](Duration span) {
        Polled polled{event.descriptor(), poll_in, 0};
        poll_until(&polled, 1, Clock::now() + span);
        return polled.revents != 0;
    };
    EXPECT_FALSE(fires_within(50ms));
    auto waiting = std::async(std::launch::async, fires_within, 30s);
    event.set();
    EXPECT_TRUE(waiting.get());

    for (int wake_up = 0; wake_up < 5'000; ++wake_up) { // More than the socket can store.
        event.set();
    }
    event.reset();
    EXPECT_FALSE(fires_within(50ms));
    event.set();
    EXPECT_TRUE(fires_within(30s));
}

} // namespace windows
