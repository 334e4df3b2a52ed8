#pragma once

#include "arguments.hpp"

#include <redlock/client.hpp>

/// The operator's verbs. Each returns the exit status.
namespace cli {

int status(const redlock::Client& client, const Arguments& arguments);
int release(const redlock::Client& client, const Arguments& arguments);
int list(const redlock::Client& client, const Arguments& arguments);
int check(const redlock::Client& client, const Arguments& arguments);

/// Ends only by a signal or an exception.
[[noreturn]] void watch(const Arguments& arguments);

/// For a key that was found free, which would mislead someone who meant a pattern.
void point_to_list_if_pattern(const std::string& key);

} // namespace cli
