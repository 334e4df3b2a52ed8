#pragma once

#include <redlock/acquire_all.hpp>
#include <redlock/detail/runtime/acquire_all_call.hpp>

namespace redlock::detail {

std::vector<Guard> acquire_keys(const Server& server, std::vector<std::string> keys,
                                const Options& options, RetryBudget budget, std::stop_token stop) {
    Signal signal;
    AcquireAllCall call{
        {signal, std::move(stop)}, locks_for(server.backend, std::move(keys), options), budget};
    budget.begin(Clock::now());
    run_blocking(call, *server.backend, signal);
    return call.finish();
}

} // namespace redlock::detail
