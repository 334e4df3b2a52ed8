#pragma once

#include <redlock/detail/protocol/request.hpp>

#include <span>

namespace redlock::detail {

/// What a state machine wants done next. A machine has no I/O, clock or thread: its driver does
/// what the step says, and then calls `resume` with the time.
struct Step {
    enum class Kind {
        send,       ///< Try each of `exchanges` once, by its deadline, and fill in its result.
        wait,       ///< Resume at `until`. Resuming earlier is harmless.
        subscribe,  ///< Arrange for the server's wake-ups, where there is a way.
        ask_policy, ///< Resume on a thread that may run the user's retry policy.
        finish,
    };

    Kind kind = Kind::finish;
    Time until = never;
    std::span<Exchange> exchanges{};

    static Step send(std::span<Exchange> exchanges) noexcept {
        return {Kind::send, never, exchanges};
    }
    static Step wait(Time until) noexcept { return {Kind::wait, until}; }
    static Step finish() noexcept { return {}; }

    [[nodiscard]] bool finished() const noexcept { return kind == Kind::finish; }
};

} // namespace redlock::detail
