// What is particular to asynchronous calls. The contract suite covers what they share with the
// others.

#include "suite/common.hpp"

#include <coroutine>
#include <latch>
#include <numeric>

namespace suite {

/// A coroutine that starts at once, and that its owner destroys.
class Coroutine {
public:
    struct promise_type { // NOLINT(readability-identifier-naming)
        Coroutine get_return_object() {
            return Coroutine{std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_never initial_suspend() { return {}; }
        static void return_void() {}
        static void unhandled_exception() { std::terminate(); }

        struct Finish : std::suspend_always {
            void await_suspend(std::coroutine_handle<promise_type> self) const noexcept {
                self.promise().finished = true;
            }
        };
        static Finish final_suspend() noexcept { return {}; }

        std::atomic<bool> finished{false};
    };

    explicit Coroutine(std::coroutine_handle<promise_type> handle) : handle_{handle} {}
    Coroutine(Coroutine&& other) noexcept : handle_{std::exchange(other.handle_, nullptr)} {}
    ~Coroutine() {
        if (handle_) {
            handle_.destroy();
        }
    }

    [[nodiscard]] bool finishes() const {
        return eventually([this] { return handle_.promise().finished.load(); });
    }

private:
    std::coroutine_handle<promise_type> handle_;
};

class AsyncCalls : public OneServer {
protected:
    [[nodiscard]] bool keys_go() const {
        return eventually([&] { return redis({"DBSIZE"}).number == 0; }, 5s);
    }

    Client client{redis.url()};
    Mutex<> mutex{client, "k"};
};

TEST_F(AsyncCalls, ACoroutineGetsEachResultAndEachException) {
    const auto body = [](Mutex<>& lock) -> Coroutine {
        Guard guard = co_await lock.async_acquire();
        const Guard none = co_await lock.async_try_acquire_for(5ms);
        const std::uint64_t fence = co_await guard.async_fence();
        const bool extended = co_await guard.async_extend(1min);
        EXPECT_TRUE(!none && fence > 0 && extended && guard.remaining() > 45s);
        std::stop_source stop;
        stop.request_stop();
        std::error_code code;
        try {
            guard = co_await lock.async_acquire(stop.get_token());
        } catch (const redlock::Error& error) {
            code = error.code();
        }
        EXPECT_EQ(code, Errc::cancelled);
        const Release answer = co_await guard.async_release();
        EXPECT_EQ(answer, Release::released);
    };
    EXPECT_TRUE(body(mutex).finishes());
}

TEST_F(AsyncCalls, NothingIsSentAndNoDeadlineRunsBeforeTheStartWhichMayOutliveTheLockAndClient) {
    redis({"SET", "k", "someone", "PX", "900"});
    auto call = Mutex{Client{redis.url()}, "k"}.async_try_acquire_for(600ms);
    Monitor monitor{redis};
    std::this_thread::sleep_for(700ms);
    EXPECT_TRUE(monitor.take().empty());
    EXPECT_TRUE(granted(wait_for_result(std::move(call))));
    EXPECT_TRUE(keys_go());
}

TEST_F(AsyncCalls, AHandlerIsNeverCalledInsideStartEvenIfTheAnswerIsKnown) {
    Guard released = mutex.acquire();
    released.release();
    for (Guard* const guard : {&released, &mutex.guard()}) {
        std::promise<std::thread::id> thread;
        auto called_on = thread.get_future();
        guard->async_extend(1s).start(
            [thread = std::move(thread)](const std::exception_ptr&, bool extended) mutable {
                EXPECT_FALSE(extended);
                thread.set_value(std::this_thread::get_id());
            });
        EXPECT_NE(called_on.get(), std::this_thread::get_id());
    }
    EXPECT_EQ(wait_for_result(Guard{}.async_release()), Release::lost);
    EXPECT_TRUE(fails_with(Errc::lost, [] { wait_for_result(Guard{}.async_fence()); }));
}

TEST_F(AsyncCalls, OnAContextTheyAreRefusedAtOnce) {
    const Context context = redis.context();
    Mutex borrowed{context.get(), "k"};
    Guard guard = borrowed.acquire();
    EXPECT_TRUE(refused([&] { (void)borrowed.async_acquire(); }, "needs a redlock::Client"));
    EXPECT_TRUE(refused([&] { (void)guard.async_release(); }, "needs a redlock::Client"));
    EXPECT_TRUE(refused([&] { (void)redlock::async_acquire_all(context.get(), {"a"}); }, "Client"));
    EXPECT_TRUE(guard.valid());
}

TEST_F(AsyncCalls, AResultThatNobodyTakesIsReleasedEvenIfTheHandlerThrows) {
    std::atomic<int> calls = 0;
    for (int round = 0; round < 3; ++round) {
        mutex.async_acquire().start([&](const std::exception_ptr&, const Guard& guard) {
            calls += guard.valid() ? 1 : 0;
            throw std::domain_error{"dropped"};
        });
    }
    EXPECT_TRUE(eventually([&] { return calls == 3; }) && keys_go());
}

TEST_F(AsyncCalls, DestroyingASuspendedCoroutineEndsItsWait) {
    const Guard held = mutex.acquire();
    {
        const Coroutine waiter = [](Mutex<>& lock) -> Coroutine {
            const Guard guard = co_await lock.async_acquire();
            ADD_FAILURE() << "it was resumed";
        }(mutex);
        ASSERT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    }
    EXPECT_TRUE(eventually([&] { return client.stats().gave_up == 1 && waiters_of(mutex) == 0; }));
}

TEST_F(AsyncCalls, TheDestructorOfTheirGuardDoesNotWaitForAFrozenServer) {
    std::optional guard = wait_for_result(Mutex{client, "k", {.io_timeout = 1min}}.async_acquire());
    redis.freeze();
    const Stopwatch watch;
    guard.reset();
    EXPECT_LT(watch.ms(), slack);
    redis.resume();
    EXPECT_TRUE(keys_go());
}

TEST_F(AsyncCalls, TheLastGuardsReleaseIsSentBeforeItsClientGoes) {
    (void)wait_for_result(Mutex{Client{redis.url()}, "k"}.async_acquire());
    EXPECT_TRUE(keys_go());
}

TEST_F(AsyncCalls, AHandlerMayDestroyEverything) {
    auto last = std::make_shared<Mutex<>>(Client{redis.url()}, "other");
    const long before = connections();
    last->async_acquire().start([kept = last](const std::exception_ptr&, Guard guard) mutable {
        kept.reset();
        guard = {};
    });
    last.reset();
    EXPECT_TRUE(eventually([&] { return connections() == before - 1; }) && keys_go());
}

TEST_F(AsyncCalls, AHandlerThatBlocksHoldsUpNeitherOtherHandlersNorRenewals) {
    std::promise<bool> outcome;
    auto result = outcome.get_future();
    Mutex{client, "k", {.ttl = 1s}}.async_acquire().start(
        [this, outcome = std::move(outcome)](const std::exception_ptr&,
                                             const Guard& guard) mutable {
            const bool nested = granted(wait_for_result(Mutex{client, "other"}.async_acquire()));
            outcome.set_value(nested && throughout(1'500ms, [&] { return guard.valid(); }));
        });
    EXPECT_TRUE(result.get());
}

TEST_F(AsyncCalls, AUsersPolicyThatBlocksDelaysNoRenewalAndItsExceptionReachesTheHandler) {
    struct Slow {
        static std::chrono::milliseconds delay(int attempt) {
            std::this_thread::sleep_for(attempt == 1 ? 2s : 0s);
            return attempt < 3 ? 5ms : throw std::domain_error{"policy"};
        }
        static bool gives_up(int /*attempt*/, std::chrono::milliseconds /*waited*/) {
            return false;
        }
    };
    const Guard held = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
    EXPECT_THROW((void)wait_for_result(Mutex{client, "k", Slow{}}.async_acquire()),
                 std::domain_error);
    EXPECT_TRUE(held.valid());
    EXPECT_EQ(waiters_of(mutex), 0U);
}

TEST_F(AsyncCalls, CallsOnAKeyAreServedInTheOrderInWhichTheyBegan) {
    const auto served_in_order = [&](auto&& lock, int count, bool held_at_first,
                                     bool answers_wait = false) {
        Guard held = held_at_first ? lock.acquire() : Guard{};
        if (answers_wait) {
            redis.freeze();
        }
        std::mutex order_mutex;
        std::vector<int> order;
        std::latch done{count};
        for (int index = 0; index < count; ++index) {
            lock.async_try_acquire_for(5min).start(
                [&, index](const std::exception_ptr&, const Guard& guard) {
                    {
                        const std::lock_guard recording{order_mutex};
                        order.push_back(guard.valid() ? index : -1);
                    }
                    done.count_down();
                });
        }
        redis.resume();
        held.release();
        done.wait();
        return std::is_sorted(order.begin(), order.end()) && order.front() == 0 && keys_go();
    };
    for (const bool held : {false, true}) {
        EXPECT_TRUE(served_in_order(mutex, 1'300, held));
        EXPECT_TRUE(served_in_order(Mutex{client, "k", {.waiting = Waiting::poll}}, 100, held));
        // A semaphore's calls ask together, so one may pass another whose request is on its way.
        EXPECT_TRUE(
            served_in_order(redlock::Semaphore{client, "k", 1}, 100, held, /*answers_wait=*/true));
    }
}

TEST_F(AsyncCalls, ABlockingCallDoesNotOvertakeOneThatWasStartedJustBeforeIt) {
    Mutex early{client, "k", {.owner = "early"}};
    Mutex late{client, "k", {.owner = "late"}};
    const Guard held = mutex.acquire();
    for (std::size_t others = 0; others < 6; ++others) {
        std::stop_source stop;
        const std::jthread both{[&] {
            const auto first = started(early.async_try_acquire_for(1min, stop.get_token()));
            (void)late.try_acquire_for(1min, stop.get_token());
            first.wait();
        }};
        EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == others + 2; }));
        EXPECT_EQ(mutex.holder()->waiting.back(), "late");
        stop.request_stop();
        EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == others; }));
        mutex.async_try_acquire_for(1min).start([](const std::exception_ptr&, const Guard&) {});
        EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == others + 1; }));
    }
}

TEST_F(AsyncCalls, ASlowThreadLocalDestructorOnASpareThreadDelaysNoRenewal) {
    struct Slow {
        ~Slow() { std::this_thread::sleep_for(2'500ms); }
    };
    const Guard held = Mutex{client, "k", {.ttl = 1'500ms}}.acquire();
    const auto second_ran = std::make_shared<std::latch>(1);
    Mutex{client, "first"}.async_acquire().start(
        [second_ran](const std::exception_ptr&, const Guard&) { second_ran->wait(); });
    Mutex{client, "second"}.async_acquire().start(
        [second_ran](const std::exception_ptr&, const Guard&) {
            thread_local const Slow slow;
            second_ran->count_down();
        });
    EXPECT_TRUE(throughout(2'500ms, [&] { return held.valid(); }));
}

TEST_F(AsyncCalls, StopsDeadlinesAndDroppedGuardsRacingEachOtherLeaveNothing) {
    std::atomic<int> inside = 0;
    std::atomic<int> ended = 0;
    for (int round = 0; round < 1'000; ++round) {
        std::stop_source stop;
        mutex.async_try_acquire_for(round % 7 * 300us, stop.get_token())
            .start([&](const std::exception_ptr& error, const Guard& guard) {
                EXPECT_FALSE(error);
                EXPECT_LE(inside += guard ? 1 : 0, 1);
                inside -= guard ? 1 : 0;
                ++ended;
            });
        std::this_thread::sleep_for(round % 5 * 100us);
        (void)(round % 3 == 0 && stop.request_stop());
    }
    EXPECT_TRUE(eventually([&] { return ended == 1'000; }) && keys_go());
    EXPECT_EQ(client.stats().waiting + client.stats().held, 0U);
}

} // namespace suite
