#pragma once

namespace cli::exit_code {

inline constexpr int no_such_hold = 1;
// From sysexits.h where it has one, and otherwise as a shell has them.
inline constexpr int usage = 64;
inline constexpr int unreachable = 69;
inline constexpr int failed = 70;
inline constexpr int busy = 75;
inline constexpr int lost = 76;
inline constexpr int denied = 77;
inline constexpr int misconfigured = 78;
inline constexpr int cannot_run = 126;
inline constexpr int not_found = 127;
inline constexpr int by_signal = 128;

inline constexpr const char* help =
    R"(Exit status: the job's own, or 128 plus the signal that ended it, or
  1    release --token found no such hold
  64   bad usage
  69   the server is unreachable
  70   another failure, such as a read-only or full server
  75   the lock is busy, unless -E gives another status
  76   the lock was lost or --max-hold was reached, and the job was ended
  77   a password, ACL or certificate was refused
  78   check found a serious problem
  126  the job could not be started
  127  the job was not found)";

} // namespace cli::exit_code
