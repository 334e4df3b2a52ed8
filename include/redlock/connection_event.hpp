#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <string>

namespace redlock {

/// Something that happened to one of a Client's connections, for `ClientOptions::on_connection`.
struct ConnectionEvent {
    enum class Kind {
        made,           ///< A connection has been made and has logged in.
        lost,           ///< A connection that had been made has failed.
        refused,        ///< A connection could not be made, or could not log in.
        master_changed, ///< `server` has taken the place of another master.
    };

    Kind kind = Kind::made;
    std::string server{};  ///< host:port, or the path of a socket.
    std::string message{}; ///< The cause in words; empty for `made`. It never holds a password.
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
