#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace redlock {

/// What `Client::stats()` returns: figures for all of a Client's locks in this process. Each is
/// read on its own, so two may be a moment apart.
struct Stats {
    std::size_t held = 0;        ///< Holds now. Each guard is one, whatever its permits.
    std::size_t waiting = 0;     ///< Acquires that are under way now.
    std::size_t connections = 0; ///< Connections that are open now, to all servers.

    // The rest are totals, which never fall.
    std::uint64_t holds = 0;      ///< Acquires that got the lock.
    std::uint64_t gave_up = 0;    ///< Acquires that found it busy, timed out or were cancelled.
    std::uint64_t failed = 0;     ///< Acquires that a server's error or silence ended.
    std::uint64_t losses = 0;     ///< Holds that ended before their release.
    std::uint64_t reconnects = 0; ///< Connections that were made in place of lost ones.
    std::chrono::nanoseconds wait_time{}; ///< Of all the acquires that have ended.
    std::chrono::nanoseconds hold_time{}; ///< Of all the holds that have ended.
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
