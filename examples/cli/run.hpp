#pragma once

#include "arguments.hpp"

namespace cli {

/// Takes the lock, runs the job under it, and returns the exit status. If the job dies of a signal,
/// this process does too, once it has released the lock.
int run(const Arguments& arguments);

} // namespace cli
