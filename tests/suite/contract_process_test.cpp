// What every lock does amid signals, forks and threads.

#include "suite/contract.hpp"

#include <csignal>
#include <fstream>

#include <pthread.h>

namespace suite {

TEST_P(Contract, AStreamOfSignalsCausesNoFailureAndMovesNoDeadline) {
    struct sigaction action {}; // Without SA_RESTART.
    action.sa_handler = [](int) {};
    ::sigaction(SIGUSR1, &action, nullptr);
    const AnyLock other = rival();
    const AnyLock lock = make({.io_timeout = 700ms});
    const std::jthread storm{[target = ::pthread_self()](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
            ::pthread_kill(target, SIGUSR1);
        }
    }};
    for (int round = 0; round < 30; ++round) {
        ASSERT_EQ(lock.acquire().release(), Release::released);
    }
    Guard held = other.acquire();
    Stopwatch watch;
    EXPECT_FALSE(granted(lock.try_acquire_for(100ms)));
    EXPECT_GE(watch.ms(), 100);
    EXPECT_LT(watch.ms(), 100 + slack);

    freeze();
    watch = {};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)lock.try_acquire(); }));
    EXPECT_GE(watch.ms(), 600);
    EXPECT_LT(watch.ms(), 700 + slack);
    resume();
}

TEST_P(ServerContract, AForkedChildNeitherHoldsNorReleasesAndMakesItsOwnTokens) {
    const Scratch scratch;
    const AnyLock lock = make();
    Guard guard = lock.acquire();
    Process bystander{[&] {
        const bool inert = !guard.valid() && !extend(guard, 1h);
        guard = {};
        return inert ? 0 : 1;
    }};
    EXPECT_EQ(bystander.wait(), 0);
    EXPECT_LT(ttl_on_server(), 31'000);
    EXPECT_EQ(release(guard), Release::released);

    Process user{[&] {
        Guard own = lock.acquire();
        std::ofstream{scratch / "token"} << own.token();
        return release(own) == Release::released ? 0 : 1;
    }};
    EXPECT_EQ(user.wait(), 0);
    const std::string childs = read_file(scratch / "token");
    EXPECT_TRUE(childs.ends_with(':' + std::to_string(user.id())));
    EXPECT_NE(lock.acquire().token().substr(0, 32), childs.substr(0, 32));
}

TEST_P(LockContract, AChildsUnlockDoesNotReleaseItsParentsLock) {
    const AnyLock lock = make();
    lock.lock();
    Process child{[&] {
        const bool inert = !lock.guard().valid() && !lock.try_lock();
        lock.unlock();
        return inert ? 0 : 1;
    }};
    EXPECT_EQ(child.wait(), 0);
    EXPECT_EQ(lock.guard().release(), Release::released);
    lock.unlock();
}

TEST_P(LockContract, ThreadsThatShareALockExcludeEachOtherEvenAfterALoss) {
    const AnyLock lock = make();
    int counter = 0; // Not atomic: the lock orders it.
    lock.lock();
    EXPECT_TRUE(rival().force_unlock());
    EXPECT_FALSE(lock.guard().extend(1s));
    {
        std::atomic<int> outside = 0;
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) {
            thread = std::jthread{[&] {
                EXPECT_FALSE(lock.try_lock());
                EXPECT_FALSE(lock.guard());
                lock.unlock(); // Not the holder.
                ++outside;
                for (int round = 0; round < 10; ++round) {
                    lock.lock();
                    ++counter;
                    EXPECT_EQ(lock.guard().release(), Release::released);
                    lock.unlock();
                }
            }};
        }
        EXPECT_TRUE(eventually([&] { return outside == 4; }));
        EXPECT_TRUE(throughout(50ms, [&] { return counter == 0; }));
        lock.unlock();
    }
    EXPECT_EQ(counter, 40);
    EXPECT_TRUE(nothing_left());
}

} // namespace suite
