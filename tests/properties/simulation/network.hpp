#pragma once

#include "properties/simulation/server.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace simulation {

/// Carries exchanges to the server, and makes each result that a connection or a quorum's vote can
/// make. A request that goes unanswered may have run, may never run, or may run after later ones.
class Network {
public:
    Network(Dice& dice, const LockConfig& config, Server& server, Time& now)
        : dice_{dice}, config_{config}, server_{server}, now_{now} {}

    /// Fills in the result, and moves the time on to when that comes.
    void carry(Exchange& exchange, Time stop_at) {
        const bool abandons = config_.topology != Topology::context && stop_at != never;
        const Time patience =
            std::min(exchange.deadline, abandons ? std::max(now_, stop_at) + 120ms : never);
        if (now_ >= exchange.deadline) {
            exchange.result = {.fault = {Cause::unready, "no time was left", true}};
        } else if (context_failed_) {
            exchange.result = {.fault = {Cause::broken, "the context has failed"}};
        } else {
            const Time sent = now_ += dice_.up_to(std::min<Span>(patience - now_, 100us) / 2);
            Result& result = exchange.result = transmit(exchange.request, patience);
            result.sent = sent;
            result.abandoned = now_ == patience && patience < exchange.deadline;
            context_failed_ =
                config_.topology == Topology::context &&
                (result.fault.cause == Cause::broken || result.fault.cause == Cause::timed_out);
        }
    }

    /// Runs, with that chance each, what is still on its way on other connections.
    void deliver_late(int percent) {
        std::erase_if(late_, [&](const std::vector<Request>& connection) {
            const bool arrives = dice_.chance(percent);
            for (std::size_t index = 0; arrives && index < connection.size(); ++index) {
                run(connection[index]);
            }
            return arrives;
        });
    }

    /// What the server says to a request that names two keys, if it refuses those.
    [[nodiscard]] Cause companion_refusal() const noexcept { return companion_refusal_; }

    [[nodiscard]] bool lost_an_undo() const noexcept { return lost_an_undo_; }

private:
    /// Runs a request whose reply nobody reads.
    void run(const Request& request) {
        if (request.keys < 2 || companion_refusal_ == Cause::none) {
            server_.run(request);
        }
    }

    Result transmit(const Request& request, Time patience) {
        const Span latency = dice_.up_to(dice_.chance(slow_percent_) ? config_.io_timeout : 2ms);
        if (now_ + latency >= patience) {
            now_ = patience;
            return unanswered(request, Cause::timed_out);
        }
        const Time replied = now_ + latency;
        now_ += dice_.up_to(latency);
        Result result = dice_.chance(fault_percent_) ? fail(request, patience) : answer(request);
        now_ = std::max(now_, replied);
        return result;
    }

    Result answer(const Request& request) {
        if (request.keys == 2 && companion_refusal_ != Cause::none) {
            return refused(request, companion_refusal_);
        }
        Result result = server_.run(request);
        if (result.yes && request.replicas > 0 && dice_.chance(30)) {
            const Cause cause = dice_.one_of({Cause::not_replicated, Cause::lacks_replicas});
            return voted(request, {.fault = {cause, "too few replicas"}, .unsure = true});
        }
        result.master_in_doubt = config_.topology == Topology::master && dice_.chance(5);
        return voted(request, std::move(result));
    }

    Result fail(const Request& request, Time patience) {
        switch (dice_.below(8)) {
        case 0:
        case 1: now_ = patience; return unanswered(request, Cause::timed_out);
        case 2: return unanswered(request, Cause::proxy);
        case 3:
        case 4:
            if (dice_.chance(50)) {
                run(request);
            }
            return dice_.chance(20)
                       ? Result{.fault = out_of_memory(), .unsure = true}
                       : voted(request, {.fault = {Cause::broken, "cut off"}, .unsure = true});
        case 5: return refused(request, dice_.one_of({Cause::exhausted, Cause::credentials}));
        default:
            return refused(request, dice_.one_of({Cause::broken, Cause::unready, Cause::full}));
        }
    }

    Result refused(const Request& request, Cause cause) {
        return voted(request, {.fault = {cause, "refused"}});
    }

    /// The undo, if there is one, is written behind the request. It can be lost with the
    /// connection, and a proxy's server can run the request after it.
    Result unanswered(const Request& request, Cause cause) {
        std::vector<Request> connection = request.undo;
        if (dice_.chance(50)) {
            run(request);
            if (dice_.chance(50)) {
                connection.clear();
                lost_an_undo_ = true;
            }
        } else if (cause == Cause::proxy && config_.topology == Topology::master) {
            connection = {request};
        } else {
            connection.insert(connection.begin(), request);
        }
        late_.push_back(std::move(connection));
        const Cause heard = config_.topology == Topology::quorum ? Cause::timed_out : cause;
        return {.fault = {heard, "no reply"}, .unsure = true, .undone = !request.undo.empty()};
    }

    /// A vote that is short of a yes is undone, and one that fails may have worked somewhere.
    Result voted(const Request& request, Result result) {
        if (config_.topology == Topology::quorum && !result.yes) {
            result.unsure = static_cast<bool>(result.fault);
            result.undone = !request.undo.empty();
            result.fault.cause = result.fault.transient() ? Cause::unready : result.fault.cause;
            late_.push_back(request.undo);
        }
        return result;
    }

    Cause any_companion_refusal() {
        const Cause cause = dice_.one_of({Cause::forbidden, Cause::wrong_type, Cause::split});
        const bool possible = cause != Cause::split || config_.topology == Topology::master;
        return possible && dice_.chance(20) ? cause : Cause::none;
    }

    Dice& dice_;
    const LockConfig& config_;
    Server& server_;
    Time& now_;
    std::vector<std::vector<Request>> late_; ///< The requests of each connection, in order.
    int fault_percent_ = dice_.one_of({0, 5, 20, 60});
    int slow_percent_ = dice_.one_of({0, 5, 50});
    Cause companion_refusal_ = any_companion_refusal();
    bool context_failed_ = false;
    bool lost_an_undo_ = false;
};

} // namespace simulation
