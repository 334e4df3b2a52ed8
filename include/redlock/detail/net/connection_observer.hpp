#pragma once

#include <redlock/connection_event.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace redlock::detail {

/// Hears of all of a Client's connections, on whichever thread uses them.
class ConnectionObserver {
public:
    virtual void on_connection(ConnectionEvent::Kind kind, std::string_view server,
                               std::string_view message) noexcept = 0;

    std::atomic<std::size_t> open{0};
    std::atomic<std::uint64_t> reconnects{0};

protected:
    ~ConnectionObserver() = default;
};

} // namespace redlock::detail
