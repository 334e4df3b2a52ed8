#pragma once

#include <cstdint>
#include <string>

#include <redlock/detail/os/clock.hpp>

namespace redlock::detail {

/// What a hold starts from, whether a reply, a message or another caller has brought it.
struct Grant {
    std::string token;
    Time sent{};  ///< The key lasts for at least its ttl from then.
    Time began{}; ///< When the hold began. That is later than `sent` if it was handed over.
    /// A poller got it by joining the queue, so its release has to serve that queue.
    bool owes_queue = false;

    std::uint64_t fence = 0; ///< Zero unless the acquire has drawn one.
};

} // namespace redlock::detail
