#pragma once

#include <redlock/detail/os/clock.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stop_token>

namespace redlock::detail {

/// The figures behind `Client::stats()`. Times are in nanoseconds.
struct Counters {
    std::atomic<std::size_t> held{0};
    std::atomic<std::size_t> waiting{0};
    std::atomic<std::uint64_t> holds{0};
    std::atomic<std::uint64_t> gave_up{0};
    std::atomic<std::uint64_t> failed{0};
    std::atomic<std::uint64_t> losses{0};
    std::atomic<Span::rep> wait_time{0};
    std::atomic<Span::rep> hold_time{0};
};

/// The counts and flags that all the callers of one Client in one process share. A context has
/// none.
struct ClientState {
    Counters counters;
    std::stop_source shutdown;
    std::atomic<bool> threads_ended{false}; ///< Nothing runs in the background any more.
    /// Releases, extends and fences that are under way. A shutdown lets them end.
    std::atomic<std::size_t> hold_calls{0};
};

/// Counts in `ClientState::hold_calls` while it exists. A shutdown sets `threads_ended` and then
/// waits for the count, so whoever counts first and finds that false can still use the background.
class HoldCallCount {
public:
    explicit HoldCallCount(ClientState& client) noexcept : count_{client.hold_calls} { ++count_; }
    HoldCallCount(const HoldCallCount&) = delete;
    HoldCallCount& operator=(const HoldCallCount&) = delete;
    ~HoldCallCount() { --count_; }

private:
    std::atomic<std::size_t>& count_;
};

inline std::stop_token shutdown_token(const ClientState* client) noexcept {
    return client != nullptr ? client->shutdown.get_token() : std::stop_token{};
}

inline constexpr const char* shut_down_text = "the Client has been shut down";

} // namespace redlock::detail
