// How the library treats the program that it is a part of: its threads, signals and objects.

#include "suite/common.hpp"

#include <csignal>

#include <unistd.h>

namespace suite {

class Guest : public OneServer {};

TEST_F(Guest, ASlowDestructorOfWhatACallbackCapturedDelaysNoRenewal) {
    struct Capture {
        std::thread::id maker = std::this_thread::get_id();
        ~Capture() { std::this_thread::sleep_for(maker == std::this_thread::get_id() ? 0s : 2s); }
    };
    const Client client{redis.url()};
    const Guard unrelated = Mutex{client, "unrelated", {.ttl = 1'500ms}}.acquire();
    std::vector<std::jthread> threads(8);
    for (std::size_t index = 0; index < threads.size(); ++index) {
        threads[index] = std::jthread{[&client, index](const std::stop_token& stop) {
            for (int round = 0; !stop.stop_requested(); ++round) {
                const auto on_event = [capture = std::make_shared<Capture>()](const Event&) {};
                Mutex mutex{client, std::to_string(index), {.ttl = 15ms, .on_event = on_event}};
                (void)fails_with(Errc::timeout, [&] {
                    const Guard guard = mutex.try_acquire();
                    std::this_thread::sleep_for(4'500us + round % 10 * 100us); // Near its renewal.
                });
            }
        }};
    }
    EXPECT_TRUE(throughout(3s, [&] { return unrelated.valid(); }));
}

TEST_F(Guest, ACrashInACallbackReachesTheProgramsHandlerAndOtherSignalsStayBlocked) {
    Process child{[&] {
        (void)std::signal(SIGSEGV, [](int) {
            sigset_t mask;
            ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
            ::_exit(sigismember(&mask, SIGTERM) == 1 ? 42 : 43);
        });
        const auto crash = [](const Event& event) {
            if (event.kind == Event::Kind::renewed) {
                (void)std::raise(SIGSEGV);
            }
        };
        const Guard guard =
            Mutex{Client{redis.url()}, "k", {.ttl = 900ms, .on_event = crash}}.acquire();
        std::this_thread::sleep_for(5s);
        return 0;
    }};
    EXPECT_EQ(child.wait(), 42);
}

TEST_F(Guest, AGuardThatIsPutIntoAnUnlockedMutexShowsNowhereElse) {
    const Client client{redis.url()};
    Mutex other{client, "other"};
    {
        Mutex mutex{client, "k"};
        mutex.guard() = mutex.acquire();
        EXPECT_TRUE(mutex.guard().valid());
        EXPECT_FALSE(other.guard().valid());
        EXPECT_FALSE(std::async(std::launch::async, [&] { return mutex.guard().valid(); }).get());
    }
    EXPECT_FALSE(exists());
}

TEST_F(Guest, ANewThreadDoesNotInheritTheHoldOfOneThatHasEnded) {
    redlock::RecursiveMutex mutex{Client{redis.url()}, "k"};
    std::thread{[&] { mutex.lock(); }}.join();
    for (int round = 0; round < 5; ++round) { // The C library gives these the same pthread_t.
        std::thread{[&] { EXPECT_FALSE(mutex.try_lock() || mutex.guard()); }}.join();
    }
}

TEST_F(Guest, AnUnlockOnAnotherThreadHasNoEffectAndSaysSo) {
    EventLog log;
    Mutex mutex{Client{redis.url()}, "k", {.on_event = log.sink()}};
    const std::lock_guard lock{mutex};
    std::thread{[&] { mutex.unlock(); }}.join();
    EXPECT_TRUE(exists() && mutex.guard().valid());
    ASSERT_EQ(log.of(Event::Kind::error).size(), 1U);
    EXPECT_TRUE(log.of(Event::Kind::error)[0].message.starts_with("unlock() had no effect"));
}

} // namespace suite
