#pragma once

#include "arguments.hpp"
#include "signals.hpp"

#include <redlock/guard.hpp>

namespace cli {

/// Connects and takes the lock, or returns an empty guard if it stays busy. It tells the user what
/// is worth knowing about the wait. A signal that would end the process first withdraws it from the
/// queue, and then does end it.
redlock::Guard wait_for_lock(const Arguments& arguments, const Signals& signals);

} // namespace cli
