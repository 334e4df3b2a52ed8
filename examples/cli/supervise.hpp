#pragma once

#include "arguments.hpp"
#include "signals.hpp"

#include <redlock/guard.hpp>

#include <string>
#include <vector>

namespace cli {

struct Outcome {
    int code = 0;
    int signal = 0;             ///< What the job died of, if it did.
    bool from_terminal = false; ///< That was the terminal's Ctrl-C or quit key.
    bool lost = false;          ///< The job was ended, because the lock was lost or about to be.
};

/// Runs the job for as long as `guard` is valid, and passes signals on to it. A job that was told
/// to stop, or whose command died of a signal, has ended only when its whole process group has.
Outcome supervise(const Arguments& arguments, std::vector<std::string> environment,
                  const redlock::Guard& guard, const Signals& signals);

} // namespace cli
