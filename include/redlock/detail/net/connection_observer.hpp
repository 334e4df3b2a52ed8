#pragma once

#include <redlock/connection_event.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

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

/// For connections that are no part of a Client's events or statistics.
struct NullConnectionObserver final : ConnectionObserver {
    void on_connection(ConnectionEvent::Kind /*kind*/, std::string_view /*server*/,
                       std::string_view /*message*/) noexcept override {}
};

/// Tells the observer about one connection, and counts it for as long as it is open.
class ConnectionReporter {
public:
    /// `replacement`: the connection takes the place of one that was lost.
    ConnectionReporter(ConnectionObserver& observer, std::string server, bool replacement) noexcept
        : observer_{observer}, server_{std::move(server)}, replacement_{replacement} {}
    ConnectionReporter(const ConnectionReporter&) = delete;
    ConnectionReporter& operator=(const ConnectionReporter&) = delete;
    ~ConnectionReporter() { observer_.open -= open_ ? 1 : 0; }

    void opened() noexcept {
        open_ = true;
        ++observer_.open;
        observer_.reconnects += replacement_ ? 1 : 0;
        observer_.on_connection(ConnectionEvent::Kind::made, server_, {});
    }

    void failed(std::string_view cause) noexcept {
        observer_.open -= open_ ? 1 : 0;
        observer_.on_connection(std::exchange(open_, false) ? ConnectionEvent::Kind::lost
                                                            : ConnectionEvent::Kind::refused,
                                server_, cause);
    }

private:
    ConnectionObserver& observer_;
    std::string server_;
    bool replacement_;
    bool open_ = false;
};

} // namespace redlock::detail
