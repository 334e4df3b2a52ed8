#pragma once

#include "signals.hpp"

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace cli {

/// A command in a process group of its own, with a dead man's switch: a second child kills that
/// group when the deadline passes or this process dies. So the job ends in time even if this
/// process is killed or stopped.
class Job {
public:
    /// The time on the clock of `set_deadline`, which runs during suspend.
    static std::chrono::nanoseconds now();

    /// Forks. The command does not run before `start`.
    Job(std::vector<std::string> command, std::vector<std::string> environment,
        const Signals& signals);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    /// Kills a job that has not ended. What an ended one has left running is left alone.
    ~Job();

    [[nodiscard]] pid_t group() const { return id_; }

    void set_deadline(std::chrono::nanoseconds time) const;
    [[nodiscard]] bool deadline_passed() const;

    /// Returns 0, or the `errno` of an `exec` that failed.
    [[nodiscard]] int start() const;

    void signal(int number) const;

    /// Takes in what has become of the command and of its orphans. Returns the signal that has just
    /// stopped the command, or after its end one of its group; or 0.
    int update();
    /// As `waitpid` gives it, once the command has ended.
    [[nodiscard]] std::optional<int> status() const { return status_; }
    /// Whether any process of the group is left.
    [[nodiscard]] bool lingers() const;

private:
    [[noreturn]] void become_command(char* const* words, char* const* environment,
                                     const Signals& signals) const;
    [[noreturn]] void become_switch() const;

    int timer_;
    std::array<int, 2> starter_{}; ///< Carries the go-ahead one way, and an `errno` the other.
    std::array<int, 2> lifeline_{};
    pid_t id_ = -1;
    pid_t switch_ = -1;
    std::optional<int> status_;
};

} // namespace cli
