#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace redlock::detail {

/// The commands that some servers lack, and that a Client has a way to do without or to refuse.
enum class OptionalCommand { eval, evalsha, publish, spublish, tracking };

/// What a server's replies have shown about its commands. Safe for any number of threads.
class KnownCommands {
public:
    [[nodiscard]] bool has(OptionalCommand command) const noexcept {
        return states_[index(command)] == State::present;
    }
    [[nodiscard]] bool lacks(OptionalCommand command) const noexcept {
        return states_[index(command)] == State::missing;
    }
    void note(OptionalCommand command, bool present) noexcept {
        states_[index(command)] = present ? State::present : State::missing;
    }

private:
    enum class State { unknown, present, missing };

    static std::size_t index(OptionalCommand command) noexcept {
        return static_cast<std::size_t>(command);
    }

    std::array<std::atomic<State>, 5> states_{};
};

} // namespace redlock::detail
