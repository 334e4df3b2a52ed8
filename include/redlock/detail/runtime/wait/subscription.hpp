#pragma once

#include <redlock/detail/os/signal.hpp>

#include <optional>
#include <string>

namespace redlock::detail {

/// One waiter's means of being woken by the server.
class Subscription {
public:
    virtual ~Subscription() = default;

    /// Starts to subscribe, unless that has been done. The waiter is woken when it takes effect.
    /// Returns the wake address: 's' for a shard channel or 'p' for a plain one, the message to
    /// publish, and what follows the key in the channel's name. It is empty while the waiter cannot
    /// hear. Without `subscribe`, it only uses a subscription that other waiters have made.
    [[nodiscard]] virtual std::string wake_address(bool subscribe) = 0;

    /// If a message has come since the last call: the proof that it carried, which may be empty.
    [[nodiscard]] virtual std::optional<std::string> take_message() noexcept = 0;

    /// A blocked caller calls this before it sleeps on `signal`. It may spend that time here, and
    /// read the server's messages itself.
    virtual void listen(Signal& /*signal*/, Time /*until*/) noexcept {}
};

} // namespace redlock::detail
