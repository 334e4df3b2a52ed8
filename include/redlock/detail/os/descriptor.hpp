#pragma once

// Each platform defines Polled, poll_in, poll_out, poll_for and PollEvent.
#ifdef _WIN32
#include <redlock/detail/os/windows/descriptor.hpp>
#else
#include <redlock/detail/os/posix/descriptor.hpp>
#endif

#include <redlock/detail/os/clock.hpp>

#include <algorithm>
#include <cstddef>

namespace redlock::detail {

/// Waits until one of `count` descriptors is ready or `deadline` passes. It may return early.
inline void poll_until(Polled* descriptors, std::size_t count, Time deadline) noexcept {
    const Duration left =
        std::clamp<Duration>(deadline - Clock::now(), Duration{0}, std::chrono::hours{1});
    poll_for(descriptors, count, static_cast<int>(std::chrono::ceil<Millis>(left).count()));
}

} // namespace redlock::detail
