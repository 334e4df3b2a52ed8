// Sharing a key with the locks that people already have. docs/upgrading.md states the outcomes.

#include "suite/common.hpp"

#include <fstream>

namespace suite {

struct Recipe {
    const char* name;
    bool (*take)(const Redis&);
    void (*give_back)(const Redis&);
};

inline void PrintTo(const Recipe& recipe, std::ostream* out) { *out << recipe.name; }

namespace recipes {

void del(const Redis& redis) { redis({"DEL", "k"}); }

bool expire(const Redis& redis) { return redis({"EXPIRE", "k", "60"}).number == 1; }

bool setnx(const Redis& redis) { return redis({"SETNX", "k", "1"}).number == 1 && expire(redis); }

bool incr(const Redis& redis) { return redis({"INCR", "k"}).number == 1 && expire(redis); }

bool set_nx_ex(const Redis& redis) {
    return redis({"SET", "k", "1", "NX", "EX", "60"}).text == "OK";
}

bool reentrant(const Redis& redis) {
    const char* const script = R"lua(
        if redis.call('SETNX', KEYS[1], ARGV[1]) == 0 and redis.call('GET', KEYS[1]) ~= ARGV[1] then
            return 0
        end
        return redis.call('EXPIRE', KEYS[1], 60))lua";
    return redis({"EVAL", script, "1", "k", "host-7"}).number == 1;
}

void compare_and_del(const Redis& redis) {
    redis({"EVAL", "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])",
           "1", "k", "host-7"});
}

} // namespace recipes

class Interop : public OneServer, public testing::WithParamInterface<Recipe> {};

INSTANTIATE_TEST_SUITE_P(With, Interop,
                         testing::Values(Recipe{"SetnxThenExpire", recipes::setnx, recipes::del},
                                         Recipe{"IncrThenExpire", recipes::incr, recipes::del},
                                         Recipe{"SetNxEx", recipes::set_nx_ex, recipes::del},
                                         Recipe{"ReentrantLua", recipes::reentrant,
                                                recipes::compare_and_del}),
                         testing::PrintToStringParamName());

TEST_P(Interop, EachKeepsTheOtherOutAndAWaiterSeesTheRecipesRelease) {
    const Context context = redis.context();
    Mutex polling{context.get(), "k"};
    Mutex queued{Client{redis.url()}, "k"};
    for (Mutex<>* const mutex : {&polling, &queued}) {
        ASSERT_TRUE(GetParam().take(redis));
        EXPECT_FALSE(mutex->try_lock_for(30ms));
        std::future<Guard> waiter = waiting_for(*mutex);
        GetParam().give_back(redis);
        Guard guard = waiter.get();
        EXPECT_FALSE(GetParam().take(redis));
        EXPECT_EQ(value(), guard.token());
        EXPECT_EQ(guard.release(), Release::released);
    }
}

TEST_P(Interop, ReadersKeepTheRecipeOut) {
    const Guard reader = redlock::SharedMutex{Client{redis.url()}, "k"}.acquire_shared();
    EXPECT_FALSE(GetParam().take(redis));
}

TEST_P(Interop, ContendersOfBothKindsNeverOverlap) {
    int count = 0;
    std::atomic<int> inside{0};
    const auto work = [&] {
        EXPECT_EQ(++inside, 1);
        ++count;
        std::this_thread::sleep_for(200us);
        EXPECT_EQ(--inside, 0);
    };
    std::jthread other{[&] {
        for (int round = 0; round < 50; ++round) {
            ASSERT_TRUE(eventually([&] { return GetParam().take(redis); }));
            work();
            GetParam().give_back(redis);
        }
    }};
    Mutex mutex{Client{redis.url()}, "k", {.waiting = Waiting::poll}};
    for (int round = 0; round < 50; ++round) {
        const std::lock_guard lock{mutex};
        work();
    }
    other.join();
    EXPECT_EQ(count, 100);
}

using Interference = OneServer;

TEST_F(Interference, ABlindDelOrExpireEndsAHoldAndItsHolderIsTold) {
    Mutex mutex{Client{redis.url()}, "k", {.ttl = 3s}};
    for (const Words& blind : {Words{"DEL", "k"}, Words{"PEXPIRE", "k", "1"}}) {
        Guard guard = mutex.acquire();
        redis(blind);
        EXPECT_TRUE(eventually([&] { return guard.lost_token().stop_requested(); }));
        EXPECT_EQ(guard.release(), Release::lost);
    }
}

TEST_F(Interference, TheLockOfRedisPyAndOursNeverOverlap) {
    const Scratch scratch;
    std::ofstream{scratch / "count.py"} << R"(
import sys, time, redis
server = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]))
for _ in range(100):
    with server.lock("k", timeout=60, sleep=0.001):
        count = int(server.get("count") or 0)
        time.sleep(0.001)
        server.set("count", count + 1)
    time.sleep(0.001)
)";
    Process python{{REDLOCK_PYTHON, scratch / "count.py", std::to_string(redis.port())},
                   scratch / "log"};
    ASSERT_TRUE(eventually([&] { return exists("count"); })) << read_file(scratch / "log");
    Mutex mutex{Client{redis.url()}, "k"};
    for (int round = 0; round < 100; ++round) {
        std::this_thread::sleep_for(1ms);
        const std::lock_guard lock{mutex};
        const int count = std::stoi(value("count"));
        std::this_thread::sleep_for(1ms);
        redis({"SET", "count", std::to_string(count + 1)});
    }
    EXPECT_EQ(python.wait(), 0) << read_file(scratch / "log");
    EXPECT_EQ(value("count"), "200");
}

} // namespace suite
