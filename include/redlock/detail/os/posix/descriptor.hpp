#pragma once

#include <redlock/detail/os/refusal.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#ifndef __APPLE__
#include <sys/eventfd.h>
#endif

namespace redlock::detail {

/// The error number that this thread's last failed call on a descriptor left.
inline int last_error() noexcept { return errno; }
inline std::string error_text(int number) { return std::generic_category().message(number); }

/// A descriptor, the events that are wanted of it, and the `revents` that it has had.
using Polled = pollfd;
inline constexpr short poll_in = POLLIN;
inline constexpr short poll_out = POLLOUT;

inline void poll_for(Polled* descriptors, std::size_t count, int milliseconds) noexcept {
    ::poll(descriptors, static_cast<nfds_t>(count), milliseconds);
}

/// A descriptor that another thread can make readable, to cut a `poll` short.
class PollEvent {
public:
    PollEvent() {
#ifdef __APPLE__
        for (std::size_t end = ::pipe(ends_.data()) == 0 ? 0 : 2; end < 2; ++end) {
            ::fcntl(ends_[end], F_SETFD, FD_CLOEXEC);
            ::fcntl(ends_[end], F_SETFL, O_NONBLOCK);
        }
#else
        ends_.fill(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
#endif
        if (ends_[0] < 0) {
            throw system_refusal("a descriptor", error_text(errno));
        }
    }
    PollEvent(const PollEvent&) = delete;
    PollEvent& operator=(const PollEvent&) = delete;

    ~PollEvent() {
        ::close(ends_[0]);
        if (ends_[1] != ends_[0]) {
            ::close(ends_[1]);
        }
    }

    [[nodiscard]] int descriptor() const noexcept { return ends_[0]; }

    void set() const noexcept {
        const std::uint64_t one = 1;
        [[maybe_unused]] const auto written = ::write(ends_[1], &one, sizeof one);
    }

    void reset() const noexcept {
        std::uint64_t count = 0;
        [[maybe_unused]] const auto taken = ::read(ends_[0], &count, sizeof count);
    }

private:
    std::array<int, 2> ends_{-1, -1};
};

} // namespace redlock::detail
