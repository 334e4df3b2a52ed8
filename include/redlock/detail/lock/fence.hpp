#pragma once

#include <redlock/detail/lock/hold_requests.hpp>
#include <redlock/detail/lock/lock.hpp>

#include <algorithm>
#include <string>

namespace redlock::detail {

/// Draws a fence for the hold of `token`. On a yes it is `reply.number`; a no means that the hold
/// is gone.
inline Result draw_fence(const Lock& lock, const std::string& token) {
    const Terms& terms = lock.terms();
    const std::string counter = terms.key + companion_suffix(terms.key, "fence");
    const Time deadline = lock.io_deadline();
    const auto send = [&](Request request) {
        request.replicas = lock.options().replicas;
        return lock.persist(request, deadline);
    };
    // The fence is good if the hold is still there after it was drawn.
    const auto confirmed = [&](std::int64_t fence, const Request& check) {
        Result result = send(check);
        result.reply.number = fence;
        return result;
    };

    Result drawn = send(fence_request(terms, token, counter, "0"));
    if (drawn.fault.cause == Cause::split) {
        drawn = send(unchecked_fence_request(terms, counter));
        return drawn.yes ? confirmed(drawn.reply.number, renew_request(terms, token, "1")) : drawn;
    }
    if (!drawn.yes || !lock.topology().is_quorum()) {
        return drawn;
    }
    // Any later majority includes a server of the one that the largest is written back to.
    std::int64_t largest = 0;
    for (const Reply& reply : drawn.replies) {
        largest = std::max(largest, reply.number);
    }
    return confirmed(largest, fence_request(terms, token, counter, std::to_string(largest)));
}

} // namespace redlock::detail
