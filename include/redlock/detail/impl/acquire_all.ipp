#pragma once

#include <redlock/acquire_all.hpp>
#include <redlock/detail/runtime/acquire/acquire_all_call.hpp>

namespace redlock::detail {

REDLOCK_LAZY std::vector<Guard> acquire_keys(const Server& server, std::vector<std::string> keys,
                                             const Options& options, RetryBudget budget,
                                             const std::stop_token& stop) {
    const auto locks = locks_for(server.backend, std::move(keys), options);
    BlockingOperation operation{*server.backend};
    budget.begin(operation.now());
    AcquireAllCall<> call{operation, locks, budget, false};
    return operation.run(call.run(stop, {}));
}

} // namespace redlock::detail
