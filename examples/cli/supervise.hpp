#pragma once

#include "signals.hpp"

#include <redlock/guard.hpp>

#include <chrono>
#include <string>
#include <vector>

namespace cli {

struct Outcome {
    int code = 0;
    bool lost = false;          ///< The job was ended, because the lock was lost or about to be.
    int interrupt = 0;          ///< SIGINT or SIGQUIT, if the job died of one.
    bool from_terminal = false; ///< The job had the terminal, and we did not send that signal.
};

/// Runs `command` for as long as `guard` is valid, and passes signals on to it.
Outcome supervise(const std::vector<std::string>& command, std::vector<std::string> environment,
                  const redlock::Guard& guard, std::chrono::milliseconds ttl,
                  const Signals& signals);

} // namespace cli
