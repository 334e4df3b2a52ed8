#pragma once

#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/operation.hpp>

namespace redlock::detail {

/// The blocking driver: runs an operation to its end on the calling thread, which also does the
/// I/O. `signal` is the waker that the operation was given, if it has one.
inline void run_blocking(Operation& operation, Backend& backend, Signal& signal) noexcept {
    for (Step step; !(step = operation.advance(Clock::now())).finished();) {
        if (step.kind == Step::Kind::wait) {
            signal.wait_until(step.until);
        } else if (step.kind == Step::Kind::send) {
            try {
                backend.send(step.exchanges, &operation);
            } catch (...) {
                for (Exchange& exchange : step.exchanges) {
                    exchange.result = {.fault = out_of_memory(), .unsure = true};
                }
            }
        }
    }
    operation.unregister();
}

inline void run_blocking(Operation& operation, Backend& backend) noexcept {
    Signal signal;
    run_blocking(operation, backend, signal);
}

} // namespace redlock::detail
