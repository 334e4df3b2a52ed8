#pragma once

#include <redlock/detail/base/fork.hpp>
#include <redlock/detail/base/once.hpp>
#include <redlock/detail/base/random.hpp>

#include <array>
#include <string>

#include <unistd.h>

namespace redlock::detail {

/// "host:pid", which a forked child works out anew.
inline const std::string& default_owner() {
    struct Identity {
        std::string text = [] {
            std::array<char, 256> host{};
            ::gethostname(host.data(), host.size() - 1);
            return std::string{host.data()} + ':' + std::to_string(::getpid());
        }();
    };
    static constinit Once<PerProcess<Identity>> identity;
    return identity.get().get().text;
}

/// 128 random bits, a mark, and the owner. The mark is '+' if the holder's release will serve the
/// queue, and otherwise ':', which tells the first waiter to poll.
inline std::string make_token(bool hands_over, const std::string& owner) {
    const std::string& ending = owner.empty() ? default_owner() : owner;
    std::string token;
    token.reserve(33 + ending.size());
    append_random<16>(token);
    token += hands_over ? '+' : ':';
    token += ending;
    return token;
}

} // namespace redlock::detail
