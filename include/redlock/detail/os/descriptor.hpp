#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/error.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#ifndef __APPLE__
#include <sys/eventfd.h>
#endif

namespace redlock::detail {

/// What a caller gets when the system will not give the library something that it needs.
inline Error system_refusal(const std::string& what, int number) {
    return {Errc::unreachable,
            "redlock: cannot get " + what + ": " + std::generic_category().message(number)};
}

/// Waits until one of `count` descriptors is ready, `deadline` passes or a signal arrives.
inline void poll_until(pollfd* descriptors, std::size_t count, Time deadline) noexcept {
    const Span left = std::clamp<Span>(deadline - Clock::now(), Span{0}, std::chrono::hours{1});
    ::poll(descriptors, static_cast<nfds_t>(count),
           static_cast<int>(std::chrono::ceil<Millis>(left).count()));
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
            throw system_refusal("a descriptor", errno);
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
