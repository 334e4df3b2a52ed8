#pragma once

#include "sim/report.hpp"
#include "sim/workload/program.hpp"

#include <coroutine>

namespace sim {

template <class T> using Handler = std::function<void(const check::Failure&, T)>;

/// An asynchronous call that has been started.
struct Pending {
    bool done = false;
    bool inside_start = false;
    /// Cancels the call by the means that its way of starting has, if it has any.
    std::function<void()> cancel{};

    void await() {
        wait(this, [this] { return done; });
    }
};

/// The least that a coroutine needs. It runs at once, and is gone when it has ended.
struct Coroutine {
    struct promise_type { // NOLINT(readability-identifier-naming)
        Coroutine get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend() noexcept { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };

    std::coroutine_handle<> handle;
};

template <class T>
Coroutine await_then(redlock::Async<T> call,
                     std::function<void(const std::exception_ptr&, T)> done) {
    std::exception_ptr error;
    T value{};
    try {
        value = co_await call;
    } catch (...) {
        error = std::current_exception();
    }
    try {
        done(error, std::move(value));
    } catch (...) {
        // A handler may throw, and a coroutine must not.
    }
}

/// Starts `call` through `async_run`, on an `io_context` that a thread of the program runs. Returns
/// what emits its cancellation signal.
std::function<void()> start_with_asio(Program& program, redlock::Async<redlock::Guard> call,
                                      std::function<void(std::exception_ptr, redlock::Guard)> done);

/// Starts the `Async` that `make` returns, in any of the ways, and gives its result to `handler`.
/// If it cannot be started, the handler gets that failure at once.
template <class T, class Make>
std::shared_ptr<Pending> start(Program& program, Make make, Handler<T> handler) {
    auto pending = std::make_shared<Pending>();
    const Thread* const starter = acting_thread();
    const auto finish = [&program, pending, handler](const check::Failure& failure, T value) {
        if (std::exchange(pending->done, true)) {
            violation("handlers: one was called twice");
        }
        pending->cancel = nullptr;
        handler(failure, std::move(value));
        wake_all(pending.get());
        program.finish_one();
    };
    const bool starved =
        program.app.process.no_memory_until > now() || program.app.process.no_threads_until > now();
    const auto done = [&program, pending, starter, finish](const std::exception_ptr& error,
                                                           T value) {
        const Callback callback{program};
        if (pending->inside_start && acting_thread() == starter) {
            violation("handlers: one was called inside start");
        }
        finish(check::Failure{error}, std::move(value));
        callback.misbehave();
    };

    ++program.unfinished;
    const bool awaited = !starved && sometimes("coroutines", 3);
    const bool with_asio = std::same_as<T, redlock::Guard> && !starved && sometimes("Asio", 3);
    const check::Failure failure = attempt([&] {
        redlock::Async<T> call = make();
        if constexpr (std::same_as<T, redlock::Guard>) {
            if (with_asio) {
                const InLibrary outside{false};
                std::function<void()> cancel = start_with_asio(program, std::move(call), done);
                pending->cancel = pending->done ? nullptr : std::move(cancel);
                return;
            }
        }
        if (awaited) { // A failure to start is thrown into the coroutine, on this thread.
            await_then<T>(std::move(call), done);
        } else {
            pending->inside_start = true;
            std::move(call).start(done);
        }
    });
    pending->inside_start = false;
    if (failure) {
        finish(failure, T{});
    }
    return pending;
}

} // namespace sim
