// Asynchronous calls. For the order of its includes, this is the unity build's first file.

#include <sdkddkver.h>

#include <asio.hpp>

#include "macros.hpp"

#include <redlock/asio.hpp>

#undef min // The headers of libstdc++ do not compile with these two.
#undef max

#include "common.hpp"

#include <atomic>

namespace windows {

using Asynchronous = OneServer;

TEST_F(Asynchronous, ManyCallsOnOneKeyAreServedInOrder) {
    std::vector<int> served;
    std::atomic<int> ended = 0;
    Mutex mutex{Client{url}, "k"};
    Guard first = mutex.acquire();
    for (int call = 0; call < 200; ++call) {
        mutex.async_try_acquire_for(60s).start([&, call](const std::exception_ptr&, Guard guard) {
            if (guard.valid()) {
                served.push_back(call);
            }
            ++ended;
        });
    }
    first.release();
    ASSERT_TRUE(eventually([&] { return ended == 200; }, 70s));
    EXPECT_EQ(served.size(), 200U);
    EXPECT_TRUE(std::is_sorted(served.begin(), served.end()));
}

TEST_F(Asynchronous, AStopRequestEndsAWaitAndLeavesTheQueue) {
    std::promise<std::exception_ptr> result;
    Mutex mutex{Client{url}, "k"};
    const Guard held = mutex.acquire();
    std::stop_source stop;
    mutex.async_acquire(stop.get_token()).start([&](const std::exception_ptr& error, Guard) {
        result.set_value(error);
    });
    ASSERT_TRUE(has_waiters(mutex, 1));
    stop.request_stop();
    const std::exception_ptr error = result.get_future().get();
    ASSERT_TRUE(error);
    failure(Errc::cancelled, [&] { std::rethrow_exception(error); });
    EXPECT_TRUE(has_waiters(mutex, 0));
}

TEST_F(Asynchronous, ACallOnAFrozenServerKeepsItsDeadline) {
    std::atomic<bool> failed = false;
    Mutex mutex{Client{url}, "k", {.io_timeout = 300ms}};
    host("freeze");
    const Stopwatch watch;
    mutex.async_try_acquire_for(500ms).start(
        [&](const std::exception_ptr& error, Guard) { failed = error != nullptr; });
    EXPECT_TRUE(eventually([&] { return failed.load(); }));
    EXPECT_LT(watch.ms(), 500 + 300 + slack);
    host("resume");
}

asio::awaitable<Release> hold_briefly(Mutex<>& mutex) {
    Guard guard = co_await redlock::async_run(mutex.async_acquire(), asio::use_awaitable);
    const auto fence = co_await redlock::async_run(guard.async_fence(), asio::use_awaitable);
    EXPECT_GT(fence, 0U);
    co_return co_await redlock::async_run(guard.async_release(), asio::use_awaitable);
}

TEST_F(Asynchronous, AnAsioCoroutineTakesFencesAndReleases) {
    Mutex mutex{Client{url}, "k"};
    asio::io_context loop;
    std::future<Release> result = asio::co_spawn(loop, hold_briefly(mutex), asio::use_future);
    loop.run();
    EXPECT_EQ(result.get(), Release::released);
    EXPECT_EQ(redis({"EXISTS", "k"}), "0");
}

} // namespace windows
