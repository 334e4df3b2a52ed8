#pragma once

#include <redlock/detail/protocol/retry.hpp>
#include <redlock/detail/runtime/operation.hpp>

#include <utility>

namespace redlock::detail {

/// Gets the result of one request within one `io_timeout`, and tries again after transient faults.
class RequestCall final : public Operation {
public:
    RequestCall(const LockConfig& config, Request request) noexcept
        : machine_{config, std::move(request), config.io_deadline(Clock::now())} {}

    Result& finish() {
        rethrow_if_failed();
        return machine_.result();
    }

private:
    Step resume(Time now) override { return machine_.resume(now); }

    RequestMachine machine_;
};

} // namespace redlock::detail
