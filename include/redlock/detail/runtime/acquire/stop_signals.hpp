#pragma once

#include <redlock/detail/protocol/operation.hpp>
#include <redlock/detail/runtime/client_services.hpp>

#include <stop_token>

namespace redlock::detail {

/// Stops an acquire when the caller's token stops, when its Client shuts down, or when nobody
/// awaits an asynchronous call any more, which `cancel` tells.
class StopSignals {
public:
    StopSignals(Operation& operation, const ClientServices* client, const std::stop_token& stop,
                const std::stop_token& cancel = {}) noexcept
        : on_stop_{stop, Stop{operation}}, on_cancel_{cancel, Stop{operation}},
          on_shutdown_{client != nullptr ? client->shutdown.get_token() : std::stop_token{},
                       Stop{operation}} {}

private:
    struct Stop {
        Operation& operation;
        void operator()() const noexcept { operation.stop(Clock::now()); }
    };

    std::stop_callback<Stop> on_stop_;
    std::stop_callback<Stop> on_cancel_;
    std::stop_callback<Stop> on_shutdown_;
};

} // namespace redlock::detail
