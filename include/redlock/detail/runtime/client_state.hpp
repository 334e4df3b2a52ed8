#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/runtime/counted.hpp>
#include <redlock/detail/runtime/pending_releases.hpp>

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
    PendingReleases releases;

    /// The calls that are under way, first releases in the background included, apart from the
    /// acquires in `Counters::waiting`. A shutdown lets them end.
    std::atomic<std::size_t> calls{0};
};

inline std::stop_token shutdown_token(const ClientState* client) noexcept {
    return client != nullptr ? client->shutdown.get_token() : std::stop_token{};
}

inline constexpr const char* shut_down_text = "the Client has been shut down";

} // namespace redlock::detail
