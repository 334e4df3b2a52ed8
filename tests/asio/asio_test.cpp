// Asynchronous calls with Asio's completion tokens, executors and cancellation.

#include "suite/common.hpp"

#include <redlock/asio.hpp>

#include <array>

namespace suite {

#ifdef REDLOCK_BOOST_ASIO
namespace asio = boost::asio;
#endif
using redlock::async_run;

class Asio : public OneServer {
protected:
    /// A call that cannot be launched.
    redlock::Async<Guard> used_up() {
        auto call = mutex.async_acquire();
        const auto taken = std::move(call);
        return call; // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
    }

    /// A handler that counts its calls, each of which must have failed, or must not have.
    static auto count_in(int& calls, bool fails = false) {
        return [&calls, fails](const std::exception_ptr& error, const Guard&) {
            EXPECT_EQ(error != nullptr, fails);
            ++calls;
        };
    }

    /// Calls `start`, and returns when the server has its request and is holding it back.
    template <class Start> void hold_back(Start start) {
        redis({"CLIENT", "PAUSE", "60000", "WRITE"});
        start();
        ASSERT_TRUE(eventually([&] { return redis.info("blocked_clients") == "1"; }));
    }

    Client client{redis.url()};
    Mutex<> mutex{client, "k"};
    Mutex<> cron{client, "cron", {.min_hold = 1h}};
};

TEST_F(Asio, ACoroutineResumesOnItsStrandWithEachResultAndEachException) {
    asio::io_context io;
    const auto strand = asio::make_strand(io);
    const auto body = [&]() -> asio::awaitable<bool> {
        Guard guard = co_await async_run(mutex.async_acquire(), asio::use_awaitable);
        EXPECT_TRUE(guard.valid() && strand.running_in_this_thread());
        redis({"DEL", "k"});
        try {
            co_await async_run(guard.async_fence(), asio::use_awaitable);
        } catch (const redlock::Error& error) {
            co_return error.code() == Errc::lost&& strand.running_in_this_thread();
        }
        co_return false;
    };
    auto result = asio::co_spawn(strand, body, asio::use_future);
    io.run(); // It has work for as long as a call is under way.
    EXPECT_TRUE(result.get());
}

TEST_F(Asio, ACallbackRunsOnTheExecutorThatItIsBoundToAndMayBeMoveOnly) {
    asio::io_context io;
#if defined(ASIO_NO_TS_EXECUTORS) || defined(BOOST_ASIO_NO_TS_EXECUTORS)
    const auto strand = asio::make_strand(io);
#else
    const asio::io_context::strand strand{io};
#endif
    int calls = 0;
    const auto handler = [&] {
        return [&, move_only = std::unique_ptr<int>{}](const std::exception_ptr& error,
                                                       const Guard& guard) {
            EXPECT_TRUE(!error && guard.valid() && io.get_executor().running_in_this_thread());
            calls += move_only ? 0 : 1;
        };
    };
    async_run(mutex.async_acquire(), asio::bind_executor(io, handler()));
    async_run(mutex.async_acquire(), asio::bind_executor(strand, handler()));
    EXPECT_EQ(calls, 0);
    io.run();
    EXPECT_EQ(calls, 2);
}

TEST_F(Asio, AFutureAndAPlainCallbackNeedNoContextAndStartNoThread) {
    Guard guard = async_run(mutex.async_acquire(), asio::use_future).get();
    const int threads = count_entries("/proc/self/task");
    std::atomic<bool> released = false;
    async_run(guard.async_release(), [&](const std::exception_ptr&, Release answer) {
        released = answer == Release::released;
    });
    EXPECT_TRUE(eventually([&] { return released.load(); }));
    EXPECT_TRUE(
        fails_with(Errc::lost, [&] { async_run(guard.async_fence(), asio::use_future).get(); }));
    EXPECT_LE(count_entries("/proc/self/task"), threads);
}

TEST_F(Asio, DestroyingTheContextCancelsAWaitAndReleasesAResultThatWasNotTaken) {
    const Guard held = mutex.acquire();
    {
        asio::io_context io;
        const auto never =
            asio::bind_executor(io, [](const std::exception_ptr&, const Guard&) { ADD_FAILURE(); });
        async_run(mutex.async_acquire(), never);
        async_run(Mutex{client, "free"}.async_acquire(), never);
        ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1 && exists("free"); }));
    }
    EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == 0 && !exists("free"); }, 5s));
}

TEST_F(Asio, AGrantThatNoHandlerTakesKeepsNoMinHold) {
    for (const bool in_flight : {true, false}) {
        SCOPED_TRACE(in_flight ? "in flight" : "in the context's queue");
        auto io = std::make_unique<asio::io_context>();
        int calls = 0;
        const auto start = [&] {
            async_run(cron.async_try_acquire_for(0s), asio::bind_executor(*io, count_in(calls)));
        };
        if (in_flight) {
            hold_back(start);
            io.reset();
            redis({"CLIENT", "UNPAUSE"});
            ASSERT_TRUE(eventually([&] { return redis.info("blocked_clients") == "0"; }));
        } else {
            start();
            ASSERT_TRUE(eventually([&] { return exists("cron"); }));
            std::this_thread::sleep_for(50ms);
            io.reset();
        }
        EXPECT_TRUE(eventually([&] { return !exists("cron"); }, 5s));
        EXPECT_EQ(calls, 0);
        cron.force_unlock();
    }
}

TEST_F(Asio, ADetachedCallRuns) {
    Guard guard = mutex.acquire();
    async_run(guard.async_release(), asio::detached);
    EXPECT_TRUE(eventually([&] { return !exists(); }));
}

TEST_F(Asio, AHandlerHearsOfAFailedLaunchButNeverInsideAsyncRun) {
    std::promise<std::thread::id> ran_on;
    async_run(used_up(), [&](const std::exception_ptr& error, const Guard&) {
        EXPECT_TRUE(error);
        ran_on.set_value(std::this_thread::get_id());
    });
    EXPECT_NE(ran_on.get_future().get(), std::this_thread::get_id());
    EXPECT_THROW((void)async_run(used_up(), asio::use_future).get(), std::logic_error);

    asio::io_context io;
    int failures = 0;
    asio::post(io, [&] {
        async_run(used_up(), asio::bind_executor(io, count_in(failures, true)));
        EXPECT_EQ(failures, 0);
    });
    io.run();
    EXPECT_EQ(failures, 1);
}

/// Counts the blocks that it has given out, and those that have not come back.
template <class T> struct CountingAllocator {
    using value_type = T;

    explicit CountingAllocator(std::array<std::atomic<int>, 2>* its_counts) : counts{its_counts} {}
    template <class U>
    CountingAllocator(const CountingAllocator<U>& other) // NOLINT
        : counts{other.counts} {}

    T* allocate(std::size_t size) {
        ++(*counts)[0];
        ++(*counts)[1];
        return std::allocator<T>{}.allocate(size);
    }
    void deallocate(T* block, std::size_t size) {
        --(*counts)[1];
        std::allocator<T>{}.deallocate(block, size);
    }
    bool operator==(const CountingAllocator&) const = default;

    std::array<std::atomic<int>, 2>* counts;
};

struct HandlerWithAllocator {
    using allocator_type = CountingAllocator<char>;

    [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator_type{counts}; }
    void operator()(const std::exception_ptr&, const Guard&) const { *in_use = (*counts)[1]; }

    std::array<std::atomic<int>, 2>* counts;
    int* in_use;
};

TEST_F(Asio, TheHandlersAllocatorIsUsedAndHasItsMemoryBackBeforeTheHandlerRuns) {
    std::array<std::atomic<int>, 2> counts{};
    int in_use = -1;
    asio::io_context io;
    async_run(mutex.async_acquire(),
              asio::bind_executor(io, HandlerWithAllocator{&counts, &in_use}));
    io.run();
    EXPECT_GT(counts[0], 0);
    EXPECT_EQ(in_use, 0);
}

#if REDLOCK_ASIO_VERSION >= 101900
TEST_F(Asio, ACancellationSlotEndsTheWait) {
    const Guard held = mutex.acquire();
    asio::io_context io;
    asio::cancellation_signal signal;
    auto result = asio::co_spawn(
        io,
        [&]() -> asio::awaitable<void> {
            (void)co_await async_run(mutex.async_acquire(), asio::use_awaitable);
        },
        asio::bind_cancellation_slot(signal.slot(), asio::use_future));
    io.poll();
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    signal.emit(asio::cancellation_type::terminal);
    io.run();
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { result.get(); }));
    EXPECT_EQ(waiters_of(mutex), 0U);
}

TEST_F(Asio, AGrantThatOvertakesASlotKeepsItsMinHoldAsWithAStopToken) {
    for (const bool by_slot : {false, true}) {
        SCOPED_TRACE(by_slot ? "slot" : "stop token");
        asio::io_context io;
        asio::cancellation_signal signal;
        std::stop_source stop;
        Guard guard;
        const auto keep = [&](const std::exception_ptr&, Guard won) { guard = std::move(won); };
        hold_back([&] {
            async_run(cron.async_try_acquire_for(0s, stop.get_token()),
                      asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(io, keep)));
        });
        if (by_slot) {
            signal.emit(asio::cancellation_type::terminal);
        } else {
            stop.request_stop();
        }
        redis({"CLIENT", "UNPAUSE"});
        io.run();
        ASSERT_TRUE(guard.valid());
        EXPECT_EQ(guard.release(), Release::released);
        EXPECT_GT(redis({"PTTL", "cron"}).number, 3'000'000);
        cron.force_unlock();
    }
}
#endif

// Debian 12's Asios lack the tokens below, so only .ci/newest runs these tests.
#if REDLOCK_ASIO_VERSION >= 103100
using AnyHandler = asio::any_completion_handler<void(std::exception_ptr, Guard)>;

TEST_F(Asio, AnErasedHandlerKeepsItsExecutorAndIsDroppedWithItsContext) {
    std::promise<bool> plain;
    async_run(mutex.async_acquire(), AnyHandler{[&](const std::exception_ptr&, const Guard& guard) {
                  plain.set_value(guard.valid());
              }});
    EXPECT_TRUE(plain.get_future().get());

    int calls = 0;
    std::optional<asio::io_context> io{std::in_place};
    const auto erased = [&](bool fails) {
        return AnyHandler{asio::bind_executor(*io, count_in(calls, fails))};
    };
    asio::post(*io, [&] {
        async_run(used_up(), erased(true));
        EXPECT_EQ(calls, 0);
        async_run(mutex.async_acquire(), erased(false));
    });
    io->run();
    EXPECT_EQ(calls, 2);

    const Guard held = mutex.acquire();
    async_run(mutex.async_acquire(), erased(false));
    ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    io.reset();
    EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == 0; }, 5s));
    EXPECT_EQ(calls, 2);
}

TEST_F(Asio, ADeferredCallBeginsWhenItIsAwaitedAndTakesAdapters) {
    asio::io_context io;
    auto deferred = async_run(mutex.async_acquire(), asio::deferred);
    EXPECT_FALSE(exists());
    const auto body = [&]() -> asio::awaitable<bool> {
        auto [error, guard] = co_await std::move(deferred)(asio::as_tuple);
        co_return !error && guard.valid();
    };
    auto result = asio::co_spawn(io, body, asio::use_future);
    io.run();
    EXPECT_TRUE(result.get());
}

TEST_F(Asio, CancelAfterEndsTheWaitOfACoroutineAndLeavesAFreeLockAlone) {
    asio::io_context io;
    const auto body = [&]() -> asio::awaitable<void> {
        const Guard held = co_await async_run(mutex.async_acquire(), asio::cancel_after(1h));
        EXPECT_TRUE(held.valid());
        (void)co_await async_run(mutex.async_acquire(),
                                 asio::cancel_after(50ms, asio::use_awaitable));
    };
    auto result = asio::co_spawn(io, body, asio::use_future);
    io.run();
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { result.get(); }));
}

TEST_F(Asio, CancelAfterNeedsNoContextHoweverShortItsTimeIs) {
    const Guard held = mutex.acquire();
    std::atomic<int> failures = 0;
    for (int round = 0; round < 200; ++round) {
        async_run(
            mutex.async_acquire(),
            asio::cancel_after(round * 1us, [&](const std::exception_ptr& error, const Guard&) {
                failures += error ? 1 : 0;
            }));
    }
    EXPECT_TRUE(eventually([&] { return failures == 200; }));
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] {
        (void)async_run(mutex.async_acquire(), asio::cancel_after(20ms, asio::use_future)).get();
    }));
}

TEST_F(Asio, TheTimerOfCancelAfterGoesWithTheHandlersContext) {
    const Guard held = mutex.acquire();
    const auto captured = std::make_shared<int>();
    for (int round = 0; round < 500; ++round) { // The timer's thread races the context's end.
        {
            asio::io_context io;
            const auto never = asio::bind_executor(
                io, [captured](const std::exception_ptr&, const Guard&) { ADD_FAILURE(); });
            async_run(mutex.async_acquire(), asio::cancel_after(1h, never));
            async_run(used_up(), asio::cancel_after(1h, never)); // Its result is in the queue.
        }
        ASSERT_EQ(captured.use_count(), 1) << round;
    }
}
#endif

} // namespace suite
