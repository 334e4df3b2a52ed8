// The Mutex as C++ sees it: the standard's requirements, policies, guards and events.

#include "suite/common.hpp"

#include <type_traits>

namespace suite {

class MutexApi : public OneServer {
protected:
    Context context = redis.context();
};

static_assert(!std::is_move_constructible_v<Mutex<>>);
static_assert(std::is_nothrow_move_constructible_v<Guard> && !std::is_copy_constructible_v<Guard>);
static_assert(std::is_constructible_v<bool, Guard&> && !std::is_constructible_v<bool, Guard>);
static_assert(!redlock::RetryPolicy<Options>);

TEST_F(MutexApi, WorksWithTheStandardsLockTypes) {
    Mutex first{context.get(), "k"};
    Mutex<> second{context.get(), "other", {}};
    {
        const std::lock_guard lock{first};
        EXPECT_EQ(value(), first.guard().token());
    }
    {
        std::unique_lock lock{first, 1s};
        EXPECT_TRUE(lock.owns_lock());
        lock.unlock();
        EXPECT_TRUE(lock.try_lock_until(std::chrono::system_clock::time_point::min()));
    }
    {
        const std::scoped_lock both{first, second};
        EXPECT_TRUE(exists("k") && exists("other"));
    }
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(MutexApi, TheHolderCannotLockAgain) {
    Mutex mutex{context.get(), "k"};
    const std::lock_guard lock{mutex};
    EXPECT_FALSE(mutex.try_lock());
    EXPECT_FALSE(mutex.try_lock_for(1h));
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { mutex.lock(); }));
    EXPECT_TRUE(mutex.guard().valid());
}

TEST_F(MutexApi, ThePolicyAlsoBoundsAWaitForAnotherThread) {
    Mutex mutex{context.get(), "k", redlock::FixedBackoff{.max_wait = 50ms}};
    const std::lock_guard lock{mutex};
    EXPECT_TRUE(std::async([&] {
                    return fails_with(Errc::timeout, [&] { mutex.lock(); }, {"another thread"});
                }).get());
}

TEST_F(MutexApi, TheLongestWaitsReallyWait) {
    Mutex mutex{context.get(), "k", redlock::ExponentialBackoff{.max_wait = redlock::forever}};
    const auto after_a_holder = [&](auto take) {
        redis({"SET", "k", "someone", "PX", "60"});
        EXPECT_TRUE(granted(take()));
    };
    after_a_holder([&] { return mutex.acquire(); });
    after_a_holder([&] { return mutex.try_acquire_for(std::chrono::hours::max()); });
    after_a_holder([&] { return mutex.try_acquire_for(std::chrono::duration<double>::max()); });
    after_a_holder([&] { return mutex.try_acquire_until(std::chrono::sys_days::max()); });
    after_a_holder(
        [&] { return mutex.try_acquire_until(std::chrono::steady_clock::time_point::max()); });
}

TEST_F(MutexApi, MaxAttemptsIsTheNumberOfTries) {
    redis({"SET", "k", "someone"});
    EventLog log;
    Monitor monitor{redis};
    Mutex fixed{context.get(),
                "k",
                {.on_event = log.sink()},
                redlock::FixedBackoff{.interval = 1ms, .max_attempts = 4}};
    EXPECT_TRUE(fails_with(Errc::timeout, [&] { fixed.lock(); }));
    EXPECT_EQ(monitor.take("\"SET\" \"k\"").size(), 4U);
    EXPECT_EQ(log.of(Event::Kind::gave_up).at(0).attempts, 4);
    Mutex exponential{context.get(), "k", redlock::ExponentialBackoff{.max_attempts = 1}};
    EXPECT_TRUE(fails_with(Errc::timeout, [&] { exponential.lock(); }));
    EXPECT_EQ(monitor.take("\"SET\" \"k\"").size(), 1U);
}

struct Scripted {
    std::vector<int>* asked = nullptr;
    bool throws = false;

    [[nodiscard]] std::chrono::duration<double> delay(int attempt) const {
        asked->push_back(attempt);
        return throws && attempt == 2 ? throw std::domain_error{"policy"} : 20ms;
    }
    static bool gives_up(int attempt, std::chrono::milliseconds /*waited*/) { return attempt == 3; }
};

TEST_F(MutexApi, AUsersPolicyPacesAndBoundsBothWaysOfWaiting) {
    const Client client{redis.url()};
    const Guard held = Mutex{client, "k"}.acquire();
    for (const Waiting waiting : {Waiting::poll, Waiting::queue}) {
        std::vector<int> asked;
        Mutex mutex{client, "k", {.waiting = waiting}, Scripted{&asked}};
        const Stopwatch watch;
        EXPECT_TRUE(fails_with(Errc::timeout, [&] { mutex.lock(); }));
        EXPECT_GE(watch.ms(), 40);
        EXPECT_EQ(asked, (std::vector{1, 2}));
    }
}

TEST_F(MutexApi, APolicyThatThrowsLeavesTheQueue) {
    const Client client{redis.url()};
    const Guard held = Mutex{client, "k"}.acquire();
    std::vector<int> asked;
    Mutex mutex{client, "k", Scripted{&asked, true}};
    EXPECT_THROW(mutex.lock(), std::domain_error);
    EXPECT_EQ(redis({"DBSIZE"}).number, 1);
}

TEST_F(MutexApi, OptionsOutOfRangeAreRefused) {
    const auto with = [&](const Options& options) {
        return [this, options] { const Mutex mutex{context.get(), "k", options}; };
    };
    EXPECT_TRUE(refused(with({.ttl = std::chrono::days{366}}), "year"));
    EXPECT_TRUE(refused(with({.max_hold = 0ms}), "max_hold"));
    EXPECT_TRUE(refused(with({.replicas = -1}), "replicas"));
    EXPECT_TRUE(refused(with({.io_timeout = 0ms}), "io_timeout"));
    EXPECT_TRUE(refused(with({.owner = std::string(1025, 'o')}), "owner"));
    const std::string huge((std::size_t{16} << 20U) + 1, 'k');
    EXPECT_TRUE(refused([&] { const Mutex mutex{context.get(), huge}; }, "16 MiB"));
    Mutex widest{
        context.get(), "k", {.ttl = std::chrono::days{365}, .io_timeout = redlock::forever}};
    EXPECT_EQ(widest.acquire().release(), Release::released);
}

TEST_F(MutexApi, AssigningToAGuardReleasesItsHoldAndAnEmptyGuardIsHarmless) {
    Guard guard = Mutex{context.get(), "k"}.acquire();
    guard = Mutex{context.get(), "other"}.acquire();
    EXPECT_FALSE(exists("k"));
    Guard& same = guard;
    guard = std::move(same);
    EXPECT_TRUE(exists("other") && guard.valid());

    Guard empty;
    EXPECT_FALSE(empty || empty.valid() || empty.extend(1s) || empty.lost_token().stop_possible());
    EXPECT_EQ(empty.key() + empty.token() + empty.detach(), "");
    EXPECT_EQ(empty.release(), Release::lost);
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)empty.fence(); }));
}

TEST_F(MutexApi, EventsTellOfTheWholeHold) {
    EventLog log;
    redis({"SET", "k", "someone", "PX", "400"});
    Mutex mutex{context.get(), "k", {.on_event = log.sink()}};
    EXPECT_FALSE(mutex.try_lock());
    EXPECT_EQ(log.of(Event::Kind::gave_up).at(0).error, Errc::timeout);
    Guard guard = mutex.acquire();
    const Event acquired = log.of(Event::Kind::acquired).at(0);
    EXPECT_EQ(acquired.key, "k");
    EXPECT_GT(acquired.attempts, 1);
    EXPECT_GT(acquired.waited, 0ms);
    EXPECT_FALSE(acquired.error);
    guard.extend(1min);
    EXPECT_EQ(log.of(Event::Kind::renewed).size(), 1U);
    EXPECT_TRUE(throughout(20ms, [&] { return guard.valid(); }));
    guard.release();
    EXPECT_GE(log.of(Event::Kind::released).at(0).held, 20ms);
}

TEST_F(MutexApi, ACallbackMayThrowLockAgainOrDestroyTheMutex) {
    std::unique_ptr<Mutex<>> mutex;
    int releases = 0;
    const auto on_event = [&](const Event& event) {
        if (event.kind == Event::Kind::acquired) {
            throw std::domain_error{"dropped"};
        }
        if (++releases == 1) {
            mutex->lock();
            mutex->unlock();
        } else {
            mutex.reset();
        }
    };
    mutex = std::make_unique<Mutex<>>(context.get(), "k", Options{.on_event = on_event});
    mutex->lock();
    mutex->unlock();
    EXPECT_EQ(releases, 2);
    EXPECT_FALSE(mutex || exists());
}

TEST_F(MutexApi, FencesLeaveOneKeyThatExpiresInAMinute) {
    Mutex mutex{context.get(), "k"};
    EXPECT_LT(mutex.acquire().fence(), std::uint64_t{1} << 53U);
    const Reply keys = redis({"KEYS", "*"});
    ASSERT_EQ(keys.items.size(), 1U);
    EXPECT_NEAR(static_cast<double>(redis({"PTTL", keys[0].text}).number), 55'000, 5'001);
}

} // namespace suite
