// What every lock does when its servers refuse, forget, freeze or die.

#include "suite/contract.hpp"

namespace suite {

TEST_P(ServerContract, ARefusalNamesItsCauseAndIsNeverBusy) {
    const AnyLock lock = make();
    for (const bool busy : {false, true}) {
        const Guard held = busy ? rival().acquire() : Guard{};
        on_masters({"ACL", "SETUSER", "default", "-set", "-eval", "-evalsha"});
        const Stopwatch watch;
        EXPECT_TRUE(
            fails_with(Errc::denied, [&] { (void)lock.acquire(); }, {key, "127.0.0.1:", "NOPERM"}));
        EXPECT_LT(watch.ms(), 10'000); // Not after the policy's minute.
        on_masters({"ACL", "SETUSER", "default", "+@all"});

        on_masters({"CONFIG", "SET", "maxmemory", "1"});
        EXPECT_TRUE(fails_with(Errc::server, [&] { (void)lock.try_acquire(); }, {"OOM"}));
        on_masters({"CONFIG", "SET", "maxmemory", "0"});
    }
    EXPECT_TRUE(nothing_left());
}

TEST_P(ServerContract, AHoldCanBeKeptAndReleasedOnAFullServer) {
    Guard guard = make().acquire();
    ASSERT_TRUE(eventually([&] { return static_cast<std::size_t>(copies()) == masters().size(); }));
    on_masters({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_NO_THROW(EXPECT_TRUE(extend(guard, 1min)));
    EXPECT_EQ(release(guard), Release::released);
    on_masters({"CONFIG", "SET", "maxmemory", "0"});
}

TEST_P(ServerContract, FlushedScriptsAreSentAgainAtEveryStep) {
    const AnyLock lock = make();
    const AnyLock other = rival();
    for (int round = 0; round < 2; ++round) {
        on_masters({"SCRIPT", "FLUSH"});
        Guard guard = lock.acquire();
        on_masters({"SCRIPT", "FLUSH"});
        EXPECT_FALSE(granted(other.try_acquire_for(10ms)));
        on_masters({"SCRIPT", "FLUSH"});
        EXPECT_TRUE(extend(guard, 1min));
        on_masters({"SCRIPT", "FLUSH"});
        EXPECT_TRUE(lock.holder());
        on_masters({"SCRIPT", "FLUSH"});
        EXPECT_EQ(release(guard), Release::released);
        EXPECT_TRUE(nothing_left());
    }
}

TEST_P(ServerContract, AGuardEndsInTimeWhenItsServerIsKilledAndARestartWorks) {
    EventLog log;
    const AnyLock lock = make({.io_timeout = 700ms, .on_event = log.sink()});
    Guard survivor = make().acquire();
    const bool fenced = GetParam().form != Form::permit;
    const std::uint64_t before = fenced ? fence(survivor) : 0;
    EXPECT_TRUE(lock.force_unlock());
    Guard guard = lock.acquire();
    for (Redis* const master : masters()) {
        master->kill();
    }
    const Stopwatch watch;
    EXPECT_EQ(release(guard), Release::unknown);
    EXPECT_LT(watch.ms(), 700 + slack);
    ASSERT_EQ(log.of(Event::Kind::error).size(), 1U);
    EXPECT_EQ(log.of(Event::Kind::error)[0].error, Errc::unreachable);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lock.try_acquire(); }, {"127.0.0.1:"}));

    deployment().heal();
    Guard after = borrowed() ? make().acquire() : lock.acquire();
    EXPECT_TRUE(!fenced || fence(after) > before);
    EXPECT_TRUE(borrowed() || !extend(survivor, 1s));
    EXPECT_EQ(release(after), Release::released);
}

TEST_P(ServerContract, AGuardUnwindsInTimeWhenItsServerIsFrozen) {
    EventLog log;
    const AnyLock lock = make({.io_timeout = 500ms, .on_event = log.sink()});
    Stopwatch watch;
    const auto failing_work = [&] {
        const Guard guard = lock.acquire();
        freeze();
        watch = {};
        throw std::domain_error{"the work failed"};
    };
    EXPECT_THROW(failing_work(), std::domain_error);
    EXPECT_LT(watch.ms(), 500 + slack);
    // A release in the background is not reported to the lock's own observer.
    EXPECT_EQ(log.of(Event::Kind::error).size(), GetParam().async ? 0U : 1U);
}

TEST_P(ServerContract, AnAcquireThatAFrozenServerRunsLateLeavesNoKey) {
    {
        const AnyLock lock = make({.io_timeout = 500ms});
        freeze();
        const Stopwatch watch;
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lock.try_acquire_for(50ms); }));
        EXPECT_LT(watch.ms(), 50 + 500 + slack);
    } // No Client is left to clean up: only what was written behind the request can.
    resume();
    on_masters({"PING"});
    EXPECT_TRUE(nothing_left());
}

TEST_P(ServerContract, ALateReplyIsNeverTakenForAnotherRequests) {
    const AnyLock other = rival();
    const AnyLock lock = make({.io_timeout = 500ms});
    freeze();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lock.try_acquire(); }));
    resume(); // The grant for that request is now on its way.
    const Guard held = other.acquire();
    if (borrowed()) {
        EXPECT_TRUE(
            fails_with(Errc::unreachable, [&] { (void)lock.try_acquire(); }, {"has failed"}));
    } else {
        EXPECT_FALSE(granted(lock.try_acquire()));
    }
}

TEST_P(ServerContract, AGrantThatComesAfterItsTtlIsNotAHold) {
    const AnyLock lock = make({.ttl = 100ms, .io_timeout = 20s});
    EXPECT_FALSE(lock.holder()); // Connects, so that the request leaves before the thaw.
    if (GetParam().async) {
        Guard connecting = lock.try_acquire_for(10s);
        release(connecting);
    }
    freeze();
    auto attempt = std::async(
        [&] { return fails_with(Errc::timeout, [&] { (void)lock.try_acquire(); }, {"too late"}); });
    EXPECT_EQ(attempt.wait_for(500ms), std::future_status::timeout);
    resume();
    EXPECT_TRUE(attempt.get());
    EXPECT_TRUE(lock.try_acquire_for(10s).token().size() > 32);
}

TEST_P(ServerContract, APeerThatClosesDuringALargeWriteIsAnErrorNotASignal) {
    key.assign(std::size_t{6} << 20U, 'k');
    const AnyLock lock = make({.io_timeout = 300ms});
    on_masters({"CONFIG", "SET", "client-query-buffer-limit", "1mb"});
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lock.try_acquire(); }));
    for (const Redis* const server : deployment().servers()) {
        (*server)({"CONFIG", "SET", "client-query-buffer-limit", "1gb"});
    }
}

} // namespace suite
