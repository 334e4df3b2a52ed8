#pragma once

#include "arguments.hpp"

#include <redlock/client.hpp>

namespace cli {

/// Takes the lock, runs the job under it, and returns the exit status.
int run(const redlock::Client& client, const Arguments& arguments);

} // namespace cli
