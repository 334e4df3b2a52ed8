#pragma once

#include "arguments.hpp"

#include <redlock/guard.hpp>
#include <redlock/holder.hpp>

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

/// What `run` tells its job through the environment, and what a `run` inside that job learns there.
namespace cli {

/// This process's variables, with those that describe `guard` in place of an outer lock's.
std::vector<std::string> environment_for(redlock::Guard& guard, const Arguments& arguments);

/// The process id of `holder`, if that is a `run` whose job this process is a part of.
std::optional<pid_t> enclosing_run(const redlock::Holder& holder);

/// Whether this process is the very command that the `run` with that id started, and waits for.
bool is_command_of(pid_t run);

} // namespace cli
