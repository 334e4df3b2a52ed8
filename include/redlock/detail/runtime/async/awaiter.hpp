#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>
#include <vector>

/// How the result of an `Async` reaches a handler or a coroutine.
#include <redlock/guard.hpp>

namespace redlock::detail {

template <class T> class Receiver {
public:
    virtual ~Receiver() = default;
    virtual void receive(std::exception_ptr error, T value) noexcept = 0;
};

/// Marks a result that nobody will take. Only guards need that.
template <class T> void discard(T& /*value*/) noexcept {}

inline void discard(std::vector<Guard>& guards) noexcept {
    for (Guard& guard : guards) {
        discard(guard);
    }
}

/// A call that has not begun.
template <class T> class Launcher {
public:
    virtual ~Launcher() = default;

    /// Begins it, once. A stop of `cancel` ends an acquire as the caller's own stop token does.
    virtual void launch(std::unique_ptr<Receiver<T>> receiver, std::stop_token cancel) = 0;
};

struct AsyncAccess {
    template <class Async> static auto launcher(Async async) {
        if (!async.call_) {
            throw std::logic_error{"redlock: this Async has been started, awaited or moved from"};
        }
        return std::move(async.call_);
    }
};

template <class T, class Handler> class HandlerReceiver final : public Receiver<T> {
public:
    explicit HandlerReceiver(Handler handler) : handler_{std::move(handler)} {}

    void receive(std::exception_ptr error, T value) noexcept override {
        try {
            std::move(handler_)(std::move(error), std::move(value));
        } catch (...) {
            // A handler's failure must not end the thread that other locks depend on.
        }
    }

private:
    Handler handler_;
};

template <class T> class Awaiter {
public:
    explicit Awaiter(std::unique_ptr<Launcher<T>> call) : call_{std::move(call)} {}
    Awaiter(Awaiter&&) noexcept = default;

    /// If the coroutine is being destroyed while it waits, nobody will take the result.
    ~Awaiter() {
        if (state_ && state_->coroutine.exchange(nullptr) != nullptr) {
            state_->cancel.request_stop();
        }
    }

    [[nodiscard]] bool await_ready() const noexcept { return false; }

    void await_suspend(std::coroutine_handle<> coroutine) {
        const auto resume = [state = state_](const std::exception_ptr& error, T value) {
            state->error = error;
            state->value = std::move(value);
            if (void* const waiting = state->coroutine.exchange(nullptr)) {
                std::coroutine_handle<>::from_address(waiting).resume();
            } else {
                discard(state->value);
            }
        };
        state_->coroutine = coroutine.address();
        // The coroutine may be resumed, and this object destroyed, before `launch` returns.
        const std::unique_ptr<Launcher<T>> call = std::move(call_);
        call->launch(std::make_unique<HandlerReceiver<T, decltype(resume)>>(resume),
                     state_->cancel.get_token());
    }

    T await_resume() {
        if (state_->error) {
            std::rethrow_exception(state_->error);
        }
        return std::move(state_->value);
    }

private:
    struct State {
        std::atomic<void*> coroutine{nullptr}; ///< Whoever takes it decides the coroutine's fate.
        std::stop_source cancel;
        std::exception_ptr error;
        T value{};
    };

    std::unique_ptr<Launcher<T>> call_;
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

} // namespace redlock::detail
