#pragma once

#include "arguments.hpp"

#include <redlock/holder.hpp>

#include <atomic>
#include <optional>
#include <string>

#include <unistd.h>

namespace cli {

/// Decides what `run` says about its wait, and says each thing once. Without a terminal, as under
/// cron, it keeps quiet unless something is wrong.
class WaitReport {
public:
    explicit WaitReport(const Arguments& arguments) : arguments_{arguments} {}

    /// The wait goes on, and `holder` has the key.
    void waiting(const redlock::Holder& holder);

    /// The wait goes on, but not because the lock is busy. Any thread may call it.
    void failing(const std::string& cause);
    [[nodiscard]] bool has_told_failure() const { return told_failure_; }

    /// The wait has ended without the lock. `holder` is empty if it is not known.
    void gave_up(const std::optional<redlock::Holder>& holder) const;

    /// Whether `holder` cannot release the lock before this process has ended.
    [[nodiscard]] bool is_hopeless(const redlock::Holder& holder) const;

private:
    [[nodiscard]] bool keeps_us_out(const redlock::Holder& holder) const;
    /// Why waiting for `holder` is probably a mistake; empty if it is not.
    [[nodiscard]] std::string mistake(const redlock::Holder& holder) const;

    const Arguments& arguments_;
    const std::string& key_ = arguments_.keys.front();
    const bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
    bool told_holder_ = false;
    bool told_mistake_ = false;
    std::atomic<bool> told_failure_{false};
};

} // namespace cli
