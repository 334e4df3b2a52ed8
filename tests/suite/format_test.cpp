// Version 1 of docs/internals/format.md, written out by hand. Releases share keys, so these may
// only grow.

#include "suite/common.hpp"

#include <gmock/gmock.h>

#include <iterator>
#include <sstream>

namespace suite {

class Format : public OneServer {
protected:
    static constexpr const char* queue = "k:redlock:queue:021466";
    static constexpr const char* fence = "k:redlock:fence:020666";
    const std::string other = std::string(32, 'a') + "+elsewhere";

    [[nodiscard]] long long now_ms() const {
        const Reply time = redis({"TIME"});
        return std::stoll(time[0].text) * 1000 + std::stoll(time[1].text) / 1000;
    }

    [[nodiscard]] Reply members(const std::string& key) const {
        return redis({"ZRANGE", key, "0", "-1", "WITHSCORES"});
    }

    /// Makes `user` by the manual's own line.
    static void make_user(const Redis& server, const std::string& user) {
        const std::string page = read_file(REDLOCK_SOURCE "/docs/reference.md");
        const std::size_t start = page.find("ACL SETUSER " + user);
        std::istringstream line{page.substr(start, page.find('\n', start) - start)};
        EXPECT_EQ(server(Words{std::istream_iterator<std::string>{line}, {}}).text, "OK");
    }

    /// The same on this test's server. Returns the user's URL.
    [[nodiscard]] std::string documented(const std::string& user) const {
        make_user(redis, user);
        return "redis://" + user + ":secret@" + redis.address();
    }

    static bool matches(const std::string& text, const std::string& pattern) {
        return testing::Value(text, testing::MatchesRegex(pattern));
    }

    Client client{redis.url()};
};

TEST_F(Format, ATokenIsRandomDigitsAMarkAndTheOwner) {
    const Guard queued = Mutex{client, "k", {.owner = "me"}}.acquire();
    const Guard polled = Mutex{client, "p", {.waiting = Waiting::poll, .owner = "me"}}.acquire();
    EXPECT_TRUE(matches(value("k"), "[0-9a-f]{32}\\+me")) << value("k");
    EXPECT_TRUE(matches(value("p"), "[0-9a-f]{32}:me")) << value("p");
}

TEST_F(Format, AWaiterIsTwoMembersAndAChannel) {
    redis({"SET", "k", other});
    Mutex mutex{client, "k", {.owner = "me"}};
    std::future<Guard> waiter = waiting_for(mutex);
    const std::string entry = "1 [0-9]{13} x s[0-9]+:redlock:wake:[0-9a-f]{16}:[0-7]{6} ";
    Reply stored;
    EXPECT_TRUE(eventually([&] {
        stored = members(queue);
        std::string text = stored[2].text;
        std::replace(text.begin(), text.end(), 'p', 's'); // Before Redis 7 the channel is plain.
        return matches(text, entry + "[0-9a-f]{32}\\+me");
    })) << stored[2].text;
    EXPECT_TRUE(stored[2].text.ends_with(stored[0].text.substr(2))) << stored[0].text;
    EXPECT_TRUE(stored[0].text.starts_with("at "));
    EXPECT_EQ(stored[1].text, '-' + stored[3].text);
    EXPECT_NEAR(std::stod(stored[3].text) / 1000, static_cast<double>(now_ms()), 30'000);
    EXPECT_GT(redis({"PTTL", queue}).number, 0);
    mutex.force_unlock();
    EXPECT_TRUE(granted(waiter.get()));
}

TEST_F(Format, AStoredWaiterIsCountedAndGetsAReservationAndItsMessage) {
    Mutex mutex{client, "k"};
    Guard guard = mutex.acquire();
    const Context listener = redis.context();
    command(listener.get(), {"SUBSCRIBE", "k:bell"});
    const std::string due = std::to_string(now_ms() + 60'000);
    redis({"ZADD", queue, "5", "2 an entry of another version", "7",
           "1 " + due + " x p42:bell " + other, "-7", "at " + other});
    EXPECT_EQ(waiters_of(mutex), 1U);

    guard.release();
    EXPECT_EQ(value(), "next " + other);
    EXPECT_LE(redis({"PTTL", "k"}).number, 1000);
    EXPECT_FALSE(exists(queue));
    EXPECT_EQ(command(listener.get(), {"PING"})[2].text, "42");
}

TEST_F(Format, ReadersAndPermitsAreScoredByTheirEnds) {
    const std::string end = std::to_string(now_ms() + 60'000);
    redis({"ZADD", "k", "0", "redlock 1 s2", end, other});
    redlock::Semaphore semaphore{client, "k", 2};
    const Guard permit = semaphore.try_acquire();
    EXPECT_FALSE(granted(semaphore.try_acquire()));
    EXPECT_EQ(members("k")[2].text, permit.token());
    EXPECT_NEAR(std::stod(members("k")[3].text), static_cast<double>(now_ms() + 30'000), 10'000);

    const Guard reader = redlock::SharedMutex{client, "r"}.acquire_shared();
    EXPECT_EQ(members("r")[0].text, "redlock 1 r");
    EXPECT_EQ(members("r")[1].text, "0");
    EXPECT_EQ(members("r")[2].text, reader.token());
}

TEST_F(Format, AStoredBarrierHoldsBackReaders) {
    redis({"ZADD", queue, "7", "1 " + std::to_string(now_ms() + 60'000) + " b - writer " + other,
           "-7", "at writer " + other});
    EXPECT_FALSE(redlock::SharedMutex(client, "k").try_lock_shared());
    EXPECT_FALSE(exists());
}

TEST_F(Format, AFenceGoesOnFromTheStoredOne) {
    redis({"SET", fence, "9000000000000000"});
    EXPECT_EQ(Mutex(client, "k").acquire().fence(), 9'000'000'000'000'001U);
    EXPECT_EQ(value(fence), "9000000000000001");
}

TEST_F(Format, TheManualsFirstUserCanLockAndUnlock) {
    Mutex mutex{Client{documented("plain")}, "locks:k", {.renew = false, .waiting = Waiting::poll}};
    Guard guard = mutex.acquire();
    EXPECT_FALSE(granted(mutex.try_acquire_for(20ms)));
    EXPECT_TRUE(fails_with(Errc::denied, [&] { guard.extend(1s); }));
    EXPECT_EQ(guard.release(), Release::released);
}

TEST_F(Format, TheManualsSecondUserIsRefusedNothing) {
    const Client full{documented("full") + "/1"};
    redlock::SharedMutex mutex{full, "locks:k"};
    Guard writer = mutex.adopt(mutex.acquire().detach());
    EXPECT_GT(writer.fence(), 0U);
    auto reader = std::async(std::launch::async, [&] { return mutex.acquire_shared(); });
    EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == 1 && redis.channels() == 1; }));
    EXPECT_TRUE(writer.extend(1min));
    EXPECT_EQ(writer.release(), Release::released);
    EXPECT_TRUE(reader.get().extend(1min));
    EXPECT_TRUE(granted(redlock::Semaphore{full, "locks:s", 2}.acquire()));
    EXPECT_FALSE(mutex.force_unlock());
    EXPECT_TRUE(fails_with(Errc::not_replicated, [&] {
        (void)Mutex{full, "locks:k", {.replicas = 1, .io_timeout = 1s}}.acquire();
    }));
    EXPECT_TRUE(granted(Mutex{Client::quorum({documented("full")}), "locks:q"}.acquire()));
    EXPECT_TRUE(eventually([&] { return redis.channels() == 0; }));
    const redlock::Watch watch = mutex.watch([](const auto&) {});
    EXPECT_TRUE(eventually([&] { return redis.info("tracking_total_keys") == "1"; }));
    EXPECT_EQ(redis({"ACL", "LOG"}).items.size(), 0U) << redis({"ACL", "LOG"})[0][7].text;
}

TEST_F(Format, TheManualsSentinelUserIsRefusedNothing) {
    const Deployment group{Shape::sentinel};
    for (const Redis* const sentinel : group.sentinels()) {
        make_user(*sentinel, "watcher");
    }
    const Client watcher{group.urls()[0],
                         {.sentinel_user = "watcher", .sentinel_password = "secret"}};
    EXPECT_TRUE(granted(Mutex{watcher, "k"}.acquire()));
    for (const Redis* const sentinel : group.sentinels()) {
        EXPECT_EQ((*sentinel)({"ACL", "LOG"}).items.size(), 0U);
    }
}

} // namespace suite
