#pragma once

#include "arguments.hpp"

#include <redlock/client.hpp>

namespace cli {

/// Connects to what the arguments, and failing them the environment, name.
redlock::Client connect(const Arguments& arguments);

} // namespace cli
