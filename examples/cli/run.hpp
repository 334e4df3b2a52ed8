#pragma once

#include "arguments.hpp"

namespace cli {

/// Takes the lock, runs the job under it, and returns the exit status.
int run(const Arguments& arguments);

} // namespace cli
