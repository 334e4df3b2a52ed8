#pragma once

// Each platform defines the same names, and the POSIX form has their contracts.
#ifdef _WIN32
#include <redlock/detail/os/windows/socket.hpp>
#else
#include <redlock/detail/os/posix/socket.hpp>
#endif

#include <redlock/detail/os/descriptor.hpp>

namespace redlock::detail {

/// After `start_connecting`: 0 once connected, `would_block` until then, or why it has failed.
inline int connect_result(int socket) noexcept {
    Polled state{socket, poll_out, 0};
    poll_for(&state, 1, 0);
    return state.revents == 0 ? would_block : pending_error(socket);
}

} // namespace redlock::detail
