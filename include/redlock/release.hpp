#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

namespace redlock {

/// How a hold ended.
enum class Release {
    released, ///< It was valid to the end, and the server has let go of it.
    lost,     ///< It had ended before the release: someone else may have had the lock meanwhile.
    unknown,  ///< It was valid to the end, but no reply confirms the release. The key will expire.
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
