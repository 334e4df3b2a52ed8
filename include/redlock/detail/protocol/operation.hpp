#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/protocol/task.hpp>

#include <algorithm>
#include <atomic>
#include <coroutine>
#include <exception>
#include <span>
#include <utility>

namespace redlock::detail {

/// What an operation is waiting for.
struct Step {
    enum class Kind {
        finished,
        send,      ///< Try each of `exchanges` once, by its deadline, and fill in its result.
        sleep,     ///< Resume at `until`, or when the operation is woken.
        user_code, ///< Resume on a thread that may run the user's code.
    };

    Kind kind = Kind::finished;
    Time until = never;
    std::span<Exchange> exchanges{};
};

/// One acquire, release or other call, as its coroutines see the world. They have no I/O, clock or
/// thread of their own: they await a `Step`, and a driver carries it out and resumes them. So the
/// same code serves a blocking caller, the I/O thread, and a test with no server.
class Operation : public Waker {
public:
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;

    /// Awaiting it throws if the operation has been made to `fail`, except for `enter_user_code`.
    struct [[nodiscard]] Await {
        Operation& operation;
        bool can_fail;

        [[nodiscard]] bool await_ready() const noexcept { return operation.finished(); }
        void await_suspend(std::coroutine_handle<> waiting) const noexcept {
            operation.waiting_ = waiting;
        }
        void await_resume() const {
            if (can_fail && operation.failure_) {
                std::rethrow_exception(operation.failure_);
            }
        }
    };

    Await send(std::span<Exchange> exchanges) noexcept {
        return await({Step::Kind::send, never, exchanges});
    }

    /// It can end early, so callers check again what they are waiting for.
    Await sleep_until(Time until) noexcept { return await({Step::Kind::sleep, until}); }

    /// The user's code may run from here until the next `send` or `sleep_until`.
    Await enter_user_code() noexcept {
        step_ = {may_run_user_code_ ? Step::Kind::finished : Step::Kind::user_code};
        return {*this, false};
    }

    /// When it was last resumed.
    [[nodiscard]] Time now() const noexcept { return now_; }

    /// Whether its caller has asked it to stop, and would rather not wait for a reply. Any thread
    /// may call these three.
    [[nodiscard]] bool stopped() const noexcept { return stopped_at() != never; }
    [[nodiscard]] virtual Time stopped_at() const noexcept { return stopped_at_; }
    void stop(Time when) noexcept {
        stopped_at_ = std::min(stopped_at_.load(), when);
        wake();
    }

    // The other methods are for drivers.

    [[nodiscard]] const Step& step() const noexcept { return step_; }
    [[nodiscard]] bool finished() const noexcept { return step_.kind == Step::Kind::finished; }

    /// Runs the coroutines until their next step.
    void resume(Time now, bool may_run_user_code) noexcept {
        now_ = now;
        may_run_user_code_ = may_run_user_code;
        step_ = {};
        waiting_.resume();
    }

    /// Nothing more will be sent or waited for: from the next `resume` on, that throws `reason`.
    void fail(std::exception_ptr reason) noexcept { failure_ = std::move(reason); }

protected:
    Operation(Time now, bool may_run_user_code) noexcept
        : now_{now}, may_run_user_code_{may_run_user_code} {}
    ~Operation() = default;

    Time now_;

private:
    Await await(const Step& step) noexcept {
        step_ = failure_ ? Step{} : step;
        return {*this, true};
    }

    Step step_;
    std::coroutine_handle<> waiting_;
    std::exception_ptr failure_;
    std::atomic<Time> stopped_at_{never};
    bool may_run_user_code_;
};

/// When a Client stops waiting for the reply to a stopped operation's request. A healthy server
/// gets a moment to answer, since its answer makes for a tidier end. The moments get shorter
/// as a stopped operation goes on, since its clean-up may take several steps.
class AbandonTimer {
public:
    Time due(const Operation& operation, Time now) noexcept {
        if (due_ == never && operation.stopped()) {
            due_ = std::clamp(operation.stopped_at() + Millis{300}, now + Millis{20},
                              now + Millis{120});
        }
        return due_;
    }

private:
    Time due_ = never;
};

} // namespace redlock::detail
