// Asynchronous calls with Asio's completion tokens, executors and cancellation.

#include "suite/common.hpp"

#include <redlock/asio.hpp>

namespace suite {

#ifdef REDLOCK_BOOST_ASIO
namespace asio = boost::asio;
#endif
using redlock::async_run;

class Asio : public OneServer {
protected:
    Client client{redis.url()};
    Mutex<> mutex{client, "k"};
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
    const asio::io_context::strand older_strand{io};
    int calls = 0;
    const auto handler = [&] {
        return [&, move_only = std::unique_ptr<int>{}](const std::exception_ptr& error,
                                                       const Guard& guard) {
            EXPECT_TRUE(!error && guard.valid() && io.get_executor().running_in_this_thread());
            calls += move_only ? 0 : 1;
        };
    };
    async_run(mutex.async_acquire(), asio::bind_executor(io, handler()));
    async_run(mutex.async_acquire(), asio::bind_executor(older_strand, handler()));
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
#endif

} // namespace suite
