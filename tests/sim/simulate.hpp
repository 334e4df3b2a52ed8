#pragma once

#include <cstdint>

namespace sim {

/// One whole run. It returns if no rule was broken, and can be called only once in a process.
void simulate(std::uint64_t seed);

} // namespace sim
