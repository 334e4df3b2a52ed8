#pragma once

#include <redlock/detail/once.hpp>
#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/os/process.hpp>
#include <redlock/detail/os/random.hpp>
#include <redlock/detail/protocol/lock_config.hpp>

#include <string>

namespace redlock::detail {

/// "host:pid", which a forked child works out anew.
inline const std::string& default_owner() {
    struct Identity {
        std::string text = process_name();
    };
    return immortal<PerProcess<Identity>>().get().text;
}

/// 128 random bits, a mark, and the owner. The mark is '+' if the holder's release will serve the
/// queue, and otherwise ':', which tells the first waiter to poll.
inline std::string make_token(const LockConfig& config) {
    const std::string& ending = config.owner.empty() ? default_owner() : config.owner;
    std::string token;
    token.reserve(33 + ending.size());
    append_random<16>(token);
    token += config.serves_queue() ? '+' : ':';
    token += ending;
    return token;
}

} // namespace redlock::detail
