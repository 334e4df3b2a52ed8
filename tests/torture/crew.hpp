#pragma once

#include "torture/stage.hpp"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace torture {

/// The workers' processes. It reports those that crash, hang or get no turn.
class Crew {
public:
    using Choice = std::function<bool(const Role&)>;

    /// Starts every worker.
    explicit Crew(Stage& stage);

    /// Starts a process for the worker, in place of any that it has.
    void start(const Role& role);
    void kill(const Role& role);
    void freeze(const Role& role);
    void resume(const Role& role);

    /// Reports each worker that has crashed or hangs, and leaves it without a process.
    void inspect();
    /// Waits until each chosen worker has had a new hold, and reports those that get none.
    void await_turns(const Choice& chosen, const std::function<void()>& meanwhile);
    /// Tells the workers to leave, and reports those that do not.
    void dismiss();

    /// One for each worker that has crashed or hung.
    [[nodiscard]] const std::vector<std::string>& backtraces() const { return backtraces_; }
    [[nodiscard]] long stuck() const { return stuck_; }

private:
    struct Member {
        std::optional<support::Process> process{};
        Moment frozen_since = 0;
    };

    Member& member(const Role& role) { return members_.at(static_cast<std::size_t>(role.number)); }
    Board::Progress& progress(const Role& role);
    [[nodiscard]] std::string backtrace_file(const Role& role) const;
    void inspect(const Role& role);
    void report(const Role& role);

    Stage& stage_;
    std::vector<Member> members_;
    std::vector<std::string> backtraces_;
    std::int64_t lives_ = 0;
    long stuck_ = 0;
};

} // namespace torture
