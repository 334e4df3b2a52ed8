#pragma once

#include <redlock/detail/base/fork.hpp>
#include <redlock/detail/base/gate.hpp>
#include <redlock/detail/net/connection.hpp>
#include <redlock/detail/net/context_stream.hpp>
#include <redlock/detail/topology/topology.hpp>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// The caller's own hiredis context: every request goes there, one at a time.
class Borrowed final : public Topology {
public:
    explicit Borrowed(redisContext* context) : context_{checked_context(context)} {}

    Result call(const Request& request, Time deadline) override {
        State& state = state_.get();
        Signal signal;
        Gate::Place turn{state.gate, 1, signal};
        if (!turn.wait_until(deadline) || Clock::now() >= deadline) {
            return {.fault = {Cause::silence, "no time was left for a request", true}};
        }
        if (const Fault fault = obstacle(context_)) {
            return {.fault = {fault.cause, address_of(context_) + ": " + fault.text}};
        }
        if (!state.connection || state.connection->wire().fault()) {
            state.connection.emplace(std::make_unique<ContextStream>(context_),
                                     address_of(context_), never);
        }
        Result result = exchange(*state.connection, request, deadline);
        if (result.fault.cause == Cause::redirect) {
            result.fault.text += " (a Cluster needs a redlock::Client)";
        }
        return result;
    }

    [[nodiscard]] std::string describe(const std::string& /*key*/) override {
        return address_of(context_);
    }

private:
    struct State {
        Gate gate{1};
        std::optional<Connection> connection{};
    };

    Result exchange(Connection& connection, const Request& request, Time deadline) {
        std::optional<Result> outcome;
        connection.ask(request, {deadline},
                       [&outcome](Result&& result) { outcome = std::move(result); });
        Wire& wire = connection.wire();
        while (!outcome) {
            wire.turn();
        }
        if (wire.fault()) {
            mark_failed(context_, wire.fault().text);
        }
        return std::move(*outcome);
    }

    redisContext& context_;
    PerProcess<State> state_;
};

} // namespace redlock::detail
