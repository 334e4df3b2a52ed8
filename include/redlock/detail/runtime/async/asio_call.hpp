#pragma once

#include <redlock/async.hpp>
#include <redlock/detail/runtime/async/asio_executors.hpp>

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

namespace redlock::detail {

/// The calls whose handlers belong to one execution context. Asio's own operations are dropped when
/// their context is destroyed, and this does the same for ours.
class AsioService final : public asio::execution_context::service {
public:
    struct Call {
        virtual ~Call() = default;
        virtual void drop() noexcept = 0;
    };

    inline static asio::execution_context::id id;

    explicit AsioService(asio::execution_context& owner) : service{owner} {}

    void add(const std::shared_ptr<Call>& call) {
        const std::lock_guard lock{mutex_};
        calls_.emplace(call.get(), call);
    }

    void remove(const Call& call) noexcept {
        const std::lock_guard lock{mutex_};
        calls_.erase(&call);
    }

private:
    void shutdown() override {
        std::unique_lock lock{mutex_};
        const auto calls = std::exchange(calls_, {});
        lock.unlock();
        for (const auto& [address, call] : calls) {
            call->drop();
        }
    }

    std::mutex mutex_;
    std::map<const Call*, std::shared_ptr<Call>> calls_;
};

/// A handler and its arguments, as an executor runs them.
template <class T, class Handler> class AsioCompletion {
public:
    using allocator_type = asio::associated_allocator_t<Handler>;

    explicit AsioCompletion(Handler&& handler) : handler_(std::move(handler)) {}
    AsioCompletion(AsioCompletion&&) noexcept = default;

    /// A context that is destroyed drops its handlers, so this one may not have run.
    ~AsioCompletion() {
        abandon_timer(handler_);
        discard(value_);
    }

    [[nodiscard]] allocator_type get_allocator() const noexcept {
        return asio::get_associated_allocator(handler_);
    }

    void set(std::exception_ptr error, T value) noexcept {
        error_ = std::move(error);
        value_ = std::move(value);
    }

    void operator()() { std::move(handler_)(std::move(error_), std::exchange(value_, T{})); }

private:
    Handler handler_;
    std::exception_ptr error_;
    T value_{};
};

/// Takes the result of one `Async` to a handler on `Executor`.
template <class T, class Handler, class Executor> class AsioCall final : public AsioService::Call {
public:
    AsioCall(Handler&& handler, const Executor& executor, std::stop_source cancel)
        : pending_{std::in_place, std::move(handler), executor}, cancel_{std::move(cancel)} {}

    static void start(Handler handler, const Executor& executor, Async<T> unstarted,
                      std::stop_source cancel) {
        // This object can outlive the handler, so it cannot use the handler's allocator.
        const auto call =
            std::make_shared<AsioCall>(std::move(handler), executor, std::move(cancel));
        const auto complete = [call](std::exception_ptr error, T value) {
            call->complete(std::move(error), std::move(value));
        };
        if constexpr (has_context<Executor>) {
            call->service_ = &asio::use_service<AsioService>(context_of(executor));
            call->service_->add(call);
        }
        try {
            AsyncAccess::launcher(std::move(unstarted))
                ->launch(std::make_unique<HandlerReceiver<T, decltype(complete)>>(complete),
                         call->cancel_.get_token());
        } catch (...) {
            const auto fail = [complete, error = std::current_exception()] {
                complete(error, T{});
            };
            if constexpr (has_context<Executor>) {
                fail();
            } else {
                asio::post(spare_executor(), fail);
            }
        }
    }

private:
    struct Pending {
        Pending(Handler&& handler, const Executor& its_executor)
            : executor{its_executor}, work{executor}, completion{std::move(handler)} {}

        Executor executor;
        ExecutorWork<Executor> work;
        AsioCompletion<T, Handler> completion;
    };

    /// The mutex is held throughout, so the context cannot be destroyed under the `post`.
    void complete(std::exception_ptr error, T value) {
        const std::lock_guard lock{mutex_};
        if (!pending_) {
            discard(value);
            return;
        }
        pending_->completion.set(std::move(error), std::move(value));
        try {
            if constexpr (has_context<Executor>) {
                asio::post(pending_->executor, std::move(pending_->completion));
            } else {
                asio::dispatch(pending_->executor, std::move(pending_->completion));
            }
        } catch (...) {
            // The handler is lost, but its executor must not be left with work for ever.
        }
        pending_.reset();
        if (service_ != nullptr) {
            service_->remove(*this);
        }
    }

    void drop() noexcept override {
        cancel_.request_stop();
        const std::lock_guard lock{mutex_};
        pending_.reset();
    }

    std::mutex mutex_;
    std::optional<Pending> pending_;
    std::stop_source cancel_;
    AsioService* service_ = nullptr;
};

/// Makes a cancellation of `handler` stop `cancel`. The slot is never cleared: that would race with
/// a signal on another thread, and a stop after the call has ended does nothing.
template <class Handler>
void forward_cancellation([[maybe_unused]] const Handler& handler,
                          [[maybe_unused]] const std::stop_source& cancel) {
#if REDLOCK_ASIO_VERSION >= 101900
    if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
        slot.assign([source = cancel](asio::cancellation_type) mutable { source.request_stop(); });
    }
#endif
}

/// Chooses the executor on which a handler will run, and starts its call.
template <class T> struct AsioInitiation {
    using executor_type = asio::thread_pool::executor_type;

    /// Only `cancel_after` and `cancel_at` ask for this, to make their timer.
    [[nodiscard]] executor_type get_executor() const { return spare_executor(); }

    template <class Handler> void operator()(Handler handler, Async<T> call) const {
        auto executor = asio::get_associated_executor(handler, asio::system_executor{});
        using Executor = decltype(executor);
        if constexpr (!has_context<Executor> &&
                      requires { executor.template target<asio::any_io_executor>(); }) {
            if (const asio::any_io_executor inner = unwrap_executor(executor)) {
                return start(std::move(handler), inner, std::move(call));
            }
        }
        if constexpr (!has_context<Executor> && TimedHandler<Handler>) {
            start_beside_timer(std::move(handler), std::move(call));
        } else {
            start(std::move(handler), executor, std::move(call));
        }
    }

private:
    template <class Handler, class Executor>
    static void start(Handler handler, const Executor& executor, Async<T> call,
                      std::stop_source cancel = {}) {
        forward_cancellation(handler, cancel);
        AsioCall<T, Handler, Executor>::start(std::move(handler), executor, std::move(call),
                                              std::move(cancel));
    }

    /// A timed handler is not thread-safe, and its timer is running. With no context of its own it
    /// is therefore used only on the timer's executor, where the time may be up by then.
    template <class Handler> static void start_beside_timer(Handler handler, Async<T> call) {
        const auto executor = handler.op_->timer_.get_executor();
        asio::post(executor,
                   [executor, timed = std::move(handler), unstarted = std::move(call)]() mutable {
                       std::stop_source cancel;
                       const auto expiry = timed.op_->timer_.expiry();
                       if (expiry <= decltype(expiry)::clock::now()) {
                           cancel.request_stop();
                       }
                       start(std::move(timed), executor, std::move(unstarted), std::move(cancel));
                   });
    }
};

} // namespace redlock::detail
