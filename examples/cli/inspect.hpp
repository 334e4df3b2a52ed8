#pragma once

#include "arguments.hpp"

#include <redlock/client.hpp>
#include <redlock/holder.hpp>

#include <optional>
#include <string>

/// The operator's verbs. Each returns the exit status.
namespace cli {

int status(const redlock::Client& client, const Arguments& arguments);
int release(const redlock::Client& client, const Arguments& arguments);

/// "free", or who holds the key, for how long, and how many wait.
std::string describe(const std::optional<redlock::Holder>& holder);

} // namespace cli
