#pragma once

#include <redlock/detail/os/compiler.hpp>

#include <coroutine>
#include <exception>
#include <utility>

namespace redlock::detail {

template <class T> struct TaskValue {
    void return_value(T result) noexcept { value = std::move(result); }
    T take() noexcept { return std::move(value); }
    T value{};
};

template <> struct TaskValue<void> {
    void return_void() noexcept {}
    void take() noexcept {}
};

/// A coroutine that gives a `T` or throws. It starts when it is called, and runs until it awaits
/// its `Operation`. Destroying the task destroys the coroutine, wherever that has got to.
///
/// GCC 12 destroys some temporaries of a `co_await` expression twice. So await only a plain call,
/// as a statement or an initializer, and give names to the objects that it is passed.
template <class T = void> class [[nodiscard]] Task {
public:
    struct promise_type final : TaskValue<T> { // NOLINT(*-identifier-naming)
        struct ResumeCaller : std::suspend_always {
            std::coroutine_handle<>
            await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
                return ended.promise().caller;
            }
        };

        promise_type() noexcept = default;
        Task get_return_object() noexcept { return Task{*this}; }
        std::suspend_never initial_suspend() noexcept { return {}; }
        ResumeCaller final_suspend() noexcept { return {}; }
        void unhandled_exception() noexcept { error = std::current_exception(); }

        std::coroutine_handle<> caller = std::noop_coroutine();
        std::exception_ptr error;
    };

    Task() noexcept = default;
    Task(Task&& other) noexcept : coroutine_{std::exchange(other.coroutine_, nullptr)} {}
    Task& operator=(Task other) noexcept {
        std::swap(coroutine_, other.coroutine_);
        return *this;
    }

    ~Task() {
        if (coroutine_) {
            coroutine_.destroy();
        }
    }

    /// What the coroutine has returned or thrown. It must have ended.
    T get() const {
        if (coroutine_.promise().error) {
            std::rethrow_exception(coroutine_.promise().error);
        }
        return coroutine_.promise().take();
    }

    [[nodiscard]] bool await_ready() const noexcept { return coroutine_.done(); }
    void await_suspend(std::coroutine_handle<> caller) const noexcept {
        coroutine_.promise().caller = caller;
    }
    T await_resume() const { return get(); }

private:
    using Handle = std::coroutine_handle<promise_type>;

    explicit Task(promise_type& promise) noexcept : coroutine_{Handle::from_promise(promise)} {}

    Handle coroutine_;
};

} // namespace redlock::detail
