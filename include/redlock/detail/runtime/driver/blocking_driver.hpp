#pragma once

#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/wait/subscription.hpp>

#include <span>

namespace redlock::detail {

/// The blocking driver: an operation that runs on the calling thread, which also does its I/O.
class BlockingOperation final : public Operation {
public:
    explicit BlockingOperation(Backend& backend) noexcept
        : Operation{Clock::now(), true}, backend_{backend} {}

    /// Runs `task`, which must have been started on this operation, to its end.
    template <class T> T run(const Task<T>& task) {
        drive();
        return task.get();
    }

    /// Sends at once, for a caller that is not a coroutine.
    void send_now(std::span<Exchange> exchanges) noexcept {
        try {
            backend_.send(exchanges, this);
        } catch (...) {
            for (Exchange& exchange : exchanges) {
                exchange.result = {.fault = out_of_memory(), .unsure = true};
            }
        }
        read_clock();
    }

    void read_clock() noexcept { now_ = Clock::now(); }

    void wake() noexcept override { signal_.wake(); }

    Subscription* subscription = nullptr; ///< What it listens to while it sleeps, if anything.

private:
    void drive() noexcept {
        for (; !finished(); resume(now_, true)) {
            if (step().kind == Step::Kind::send) {
                send_now(step().exchanges);
            } else {
                if (subscription != nullptr) {
                    subscription->listen(signal_, step().until);
                }
                signal_.wait_until(step().until);
                read_clock();
            }
        }
    }

    Backend& backend_;
    Signal signal_;
};

} // namespace redlock::detail
