#pragma once

#include <type_traits>
#include <utility> // Boost.Asio 1.74 needs this, and does not include it.

#if defined(REDLOCK_BOOST_ASIO) || !__has_include(<asio.hpp>) ||                                   \
    (defined(BOOST_ASIO_DETAIL_CONFIG_HPP) && !defined(ASIO_DETAIL_CONFIG_HPP))
#include <boost/asio.hpp>
#define REDLOCK_ASIO_VERSION BOOST_ASIO_VERSION
namespace redlock::detail {
namespace asio = ::boost::asio;
} // namespace redlock::detail
#else
#include <asio.hpp>
#define REDLOCK_ASIO_VERSION ASIO_VERSION
namespace redlock::detail {
namespace asio = ::asio;
} // namespace redlock::detail
#endif

/// What an Asio operation that has no I/O object needs to know about executors.
namespace redlock::detail {

/// Whether `Executor` has properties. The older kind, such as `io_context::strand`, has methods.
template <class Executor>
inline constexpr bool is_standard_executor = asio::execution::is_executor<Executor>::value;

/// Whether `Executor` belongs to a context, which can queue a handler and can be destroyed. Those
/// of a plain callback and of `use_future` run a handler on the spot. The system's context does not
/// count, because asking for it starts a pool of threads.
template <class Executor>
inline constexpr bool has_context = !std::is_same_v<Executor, asio::system_executor> &&
                                    (!is_standard_executor<Executor> ||
                                     asio::can_query<Executor, asio::execution::context_t>::value);

template <class Executor> asio::execution_context& context_of(const Executor& executor) {
    if constexpr (is_standard_executor<Executor>) {
        return asio::query(executor, asio::execution::context);
    } else {
        return executor.context();
    }
}

/// The executor of an `any_completion_handler` hides its context. Returns the executor inside it,
/// if that is one of Asio's usual ones, or else an empty one.
template <class Erased> asio::any_io_executor unwrap_executor(const Erased& erased) {
    asio::any_io_executor found;
    const auto consider = [&found](const auto*... targets) {
        ((targets != nullptr ? void(found = *targets) : void()), ...);
    };
    using Loop = asio::io_context::executor_type;
    using Pool = asio::thread_pool::executor_type;
    using Any = asio::any_io_executor;
    consider(erased.template target<Loop>(), erased.template target<asio::strand<Loop>>(),
             erased.template target<Pool>(), erased.template target<asio::strand<Pool>>(),
             erased.template target<Any>(), erased.template target<asio::strand<Any>>());
    return found;
}

/// Counts as work for an executor while it exists.
template <class Executor, bool = is_standard_executor<Executor>> class ExecutorWork {
public:
    explicit ExecutorWork(const Executor& executor)
        : tracked_{asio::prefer(executor, asio::execution::outstanding_work.tracked)} {}

private:
    std::decay_t<decltype(asio::prefer(std::declval<const Executor&>(),
                                       asio::execution::outstanding_work.tracked))>
        tracked_;
};

template <class Executor> class ExecutorWork<Executor, false> {
public:
    explicit ExecutorWork(const Executor& executor) : executor_{executor} {
        executor_.on_work_started();
    }
    ExecutorWork(const ExecutorWork&) = delete;
    ExecutorWork& operator=(const ExecutorWork&) = delete;
    ~ExecutorWork() { executor_.on_work_finished(); }

private:
    Executor executor_;
};

/// One thread for what has no context to run on: the timers of `cancel_after`, and telling a plain
/// callback that its call could not begin. It starts on first use. It is never destroyed, because a
/// global `io_context` may still have such a timer when the program ends.
inline asio::thread_pool::executor_type spare_executor() {
    static auto* const pool = new asio::thread_pool{1};
    return pool->get_executor();
}

/// A handler that `cancel_after` or `cancel_at` has wrapped. Asio documents no way to reach their
/// timer, so the tests on the newest Asio show whether these names still hold.
template <class Handler>
concept TimedHandler = requires(Handler handler) {
    handler.op_->timer_.expiry();
};

/// Ends the wait of the timer that Asio made for `handler` on the spare thread. That wait refers to
/// the handler's context, so it must be gone before the context is.
template <class Handler> void abandon_timer(Handler& handler) {
    if constexpr (TimedHandler<Handler>) {
        // A reference is to the user's own timer, which may have been destroyed already.
        if (!std::is_reference_v<decltype(handler.op_->timer_)> && handler.op_ != nullptr) {
            auto& timer = handler.op_->timer_;
            const auto run = [&timer](auto function) {
                asio::dispatch(timer.get_executor(), asio::use_future(function)).wait();
            };
            run([&timer] { timer.cancel(); });
            // The thread queues the end of the wait only after the function above has returned, so
            // the next function may still be ahead of it. The one after that is behind it.
            run([] {});
            run([] {});
        }
    }
}

} // namespace redlock::detail
