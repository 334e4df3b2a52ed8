#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/operation.hpp>
#include <redlock/detail/runtime/client_services.hpp>
#include <redlock/options.hpp>

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

namespace redlock::detail {

class BlockingOperation;
struct AcquireCall;

/// What a lock is built on: a context or a Client. Safe for any number of threads.
class Backend {
public:
    virtual ~Backend() = default;

    /// The server or servers of `key`, for messages.
    [[nodiscard]] virtual std::string describe(const std::string& key) = 0;

    /// Tries each exchange once, following redirects, and blocks until each has its result.
    /// A Client gives up early if `operation`, which may be null, is stopped.
    virtual void send(std::span<Exchange> exchanges, const Operation* operation) = 0;

    /// These run `call`, with the backend's own kind of `Waiter`. It is then still to be reported.
    virtual void acquire(BlockingOperation& operation, AcquireCall& call,
                         const std::stop_token& stop) = 0;
    virtual Task<> acquire(Operation& operation, AcquireCall& call) = 0;

    /// Null on a context.
    [[nodiscard]] virtual ClientServices* client() = 0;

    Topology topology = Topology::context;
    Waiting waiting = Waiting::automatic; ///< What `automatic` means for its locks.
    std::shared_ptr<const std::function<void(const Event&)>> on_event; ///< For all of its locks.
};

} // namespace redlock::detail
