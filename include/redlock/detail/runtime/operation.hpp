#pragma once

#include <redlock/detail/protocol/step.hpp>

#include <exception>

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

    /// Lets go of everything that can wake it. A driver calls this after the last step.
    virtual void unregister() noexcept {}

protected:
    virtual Step resume(Time now) = 0;
    virtual Step abort(Time /*now*/) { return Step::finish(); }

    void rethrow_if_failed() const {
        if (exception_) {
            std::rethrow_exception(exception_);
        }
    }

private:
    std::exception_ptr exception_;
};

} // namespace redlock::detail
