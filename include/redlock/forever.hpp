#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <chrono>

namespace redlock {

/// "No limit", for a duration field such as `max_wait` or `max_hold`, or as a time to wait.
inline constexpr std::chrono::milliseconds forever = std::chrono::milliseconds::max();

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
