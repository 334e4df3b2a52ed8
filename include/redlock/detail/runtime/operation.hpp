#pragma once

#include <redlock/detail/protocol/step.hpp>

#include <exception>
#include <utility>

namespace redlock::detail {

/// A state machine together with what it acts on, which either driver can run. Only a step of
/// `Step::Kind::ask_policy` leads it into the user's code. Events and exceptions are left to its
/// `finish` method, which the caller's thread or a callback thread calls afterwards.
class Operation {
public:
    Operation() = default;
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    virtual ~Operation() = default;

    /// The next step. If that throws, the operation gets one chance to clean up.
    Step advance(Time now) noexcept {
        for (bool failing = false;; failing = true) {
            try {
                return failing ? abort(now) : resume(now);
            } catch (...) {
                if (exception_) {
                    return Step::finish();
                }
                exception_ = std::current_exception();
            }
        }
    }

    /// Whether its caller has been stopped, and would rather not wait for a reply. Any thread may
    /// ask.
    [[nodiscard]] virtual bool stopped() const noexcept { return false; }

    /// Ends it with `reason`, in place of a last step.
    void fail(std::exception_ptr reason) noexcept { exception_ = std::move(reason); }

    /// Lets go of everything that can wake it. A driver calls this after the last step.
    virtual void unregister() noexcept {}

protected:
    virtual Step resume(Time now) = 0;
    virtual Step abort(Time /*now*/) { return Step::finish(); }

    [[nodiscard]] bool has_failed() const noexcept { return exception_ != nullptr; }

    void rethrow_if_failed() const {
        if (exception_) {
            std::rethrow_exception(exception_);
        }
    }

private:
    std::exception_ptr exception_;
};

/// When a Client stops waiting for the reply to a stopped operation's request. A healthy server
/// gets a moment to answer, since its answer makes for a tidier end.
class AbandonTimer {
public:
    Time due(const Operation& operation, Time now) noexcept {
        if (due_ == never && operation.stopped()) {
            due_ = now + Millis{120};
        }
        return due_;
    }

private:
    Time due_ = never;
};

} // namespace redlock::detail
