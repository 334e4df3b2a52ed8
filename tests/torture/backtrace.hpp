#pragma once

#include <atomic>
#include <string>

namespace torture {

/// From now on, a signal that would end this process with a core dump first sets `dying`, and has
/// gdb write the stack of every thread to `file`. SIGQUIT asks a hung process for the same.
void print_backtrace_at_death(const std::string& file, std::atomic<bool>& dying);

} // namespace torture
