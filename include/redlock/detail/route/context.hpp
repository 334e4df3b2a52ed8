#pragma once

#include <redlock/detail/net/connection.hpp>
#include <redlock/detail/net/context_stream.hpp>
#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/os/share.hpp>

#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace redlock::detail {

/// Sends requests on the caller's own hiredis context, for one thread at a time.
class ContextRoute {
public:
    explicit ContextRoute(redisContext* context) noexcept : context_{*context} {}

    /// Pipelines the exchanges, and returns when each has its result.
    void send(std::span<Exchange> exchanges) {
        if (const Fault fault = try_send(exchanges)) {
            for (Exchange& exchange : exchanges) {
                exchange.result = {
                    {fault.cause, concat({address_of(context_), ": ", fault.text}), fault.untried}};
            }
        }
    }

private:
    /// A fault means that nothing was sent.
    Fault try_send(std::span<Exchange> exchanges) {
        const Time deadline = exchanges.front().deadline;
        Signal signal;
        const FifoSemaphore::Permit turn{one_thread_, 1, signal};
        while (!turn.granted() && signal.wait_until(deadline)) {
        }
        if (!turn.granted() || Clock::now() >= deadline) {
            return {Cause::timed_out, "no time was left for a request", true};
        }
        if (Fault fault = obstacle(context_)) {
            return fault;
        }
        if (!connection_ || connection_->pipeline().fault()) {
            connection_.emplace(std::make_unique<ContextStream>(context_), address_of(context_),
                                never, Pipeline::Users::one, share<KnownCommands>());
        }
        try {
            ask(exchanges);
        } catch (...) {
            // The context's owner must not find our replies, so they are read and dropped.
            connection_->forget();
            finish();
            throw;
        }
        return {};
    }

    void ask(std::span<Exchange> exchanges) {
        for (Exchange& exchange : exchanges) {
            connection_->ask(exchange.request, {exchange.deadline}, [&exchange](Result&& result) {
                if (result.fault.cause == Cause::redirect) {
                    result.fault.text += " (a Cluster needs a redlock::Client)";
                }
                exchange.result = std::move(result);
            });
        }
        finish();
    }

    void finish() {
        Pipeline& pipeline = connection_->pipeline();
        while (!pipeline.idle()) {
            pipeline.turn();
        }
        if (pipeline.fault()) {
            mark_failed(context_, pipeline.fault().text);
        }
    }

    redisContext& context_;
    FifoSemaphore one_thread_{1};
    std::optional<Connection> connection_;
};

} // namespace redlock::detail
