#pragma once

#include <chrono>
#include <csignal>

namespace cli {

/// From its making on, the signals that a job should get wait here to be taken, with SIGCHLD. Those
/// that were ignored, as under nohup, stay so. Make it before any thread that takes signals.
class Signals {
public:
    Signals();

    /// The next one, or 0 after `limit`.
    [[nodiscard]] int take(std::chrono::milliseconds limit) const;

    /// Makes `take` return SIGCHLD. Any thread may call it.
    static void wake();

    /// Whether `signal`, which `take` has returned, would have ended this process.
    static bool is_fatal(int signal);

    /// Ends this process as `signal` does by default, but leaves no core.
    [[noreturn]] static void die_of(int signal);

    /// Lets `signal` do to this process what it would have done: end it, or stop it for a while.
    static void yield_to(int signal);

    /// For a child that is about to `exec`.
    void restore() const;

private:
    sigset_t taken_{};
    sigset_t before_{};
};

} // namespace cli
