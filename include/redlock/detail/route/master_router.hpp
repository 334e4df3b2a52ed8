#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/route/router.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// A deployment in which each key has one master. It finds the master, follows redirects, and
/// looks again when in doubt. A subclass keeps the directory.
template <class = void> class MasterRouter : public Router {
public:
    void send(EventLoop<>& loop, const Request& request, Time deadline, Done done) override {
        const Location location = locate(request.key());
        if (!location.stale) {
            begin(loop, location.node, request, deadline, std::move(done));
            return;
        }
        const auto resume = [this, &loop, &request, deadline,
                             pending = share<Done>(std::move(done))](const Fault& fault) {
            Done then = std::exchange(*pending, nullptr);
            if (const Node node = then ? home(request.key()) : nullptr) {
                begin(loop, node, request, deadline, std::move(then));
            } else if (then) {
                then({.fault = fault ? fault : Fault{Cause::unready, "no server has the key"}});
            }
        };
        // With an old answer to fall back on, most of the time is kept for the request itself.
        const Time now = Clock::now();
        const Time limit =
            location.node ? now + std::min<Duration>((deadline - now) / 2, Millis{500}) : deadline;
        loop.parked().emplace_back(resume);
        if (loop.parked().size() > 1) {
            // A survey is under way, perhaps for a request that has more time than this one.
            loop.at(limit, [resume] { resume({}); });
            return;
        }
        survey(loop, limit, [&loop](const Fault& fault) {
            for (const auto& parked : std::exchange(loop.parked(), {})) {
                parked(fault);
            }
        });
    }

    [[nodiscard]] Node home(std::string_view key) override { return locate(key).node; }

    void refresh(EventLoop<>& loop, Time deadline, const Surveyed& then) override {
        if (fails_over() || !home({})) {
            survey(loop, deadline, then);
        } else {
            then({});
        }
    }

protected:
    struct Location {
        Node node{};
        bool stale = true; ///< Survey first. Always so when there is no node.
    };

    struct Hop {
        Node node;
        bool asking = false;
    };

    [[nodiscard]] virtual Location locate(std::string_view key) = 0;

    /// Brings the directory up to date.
    virtual void survey(EventLoop<>& loop, Time deadline, Surveyed then) = 0;

    /// `node` has failed, or behaved like a server that is no longer the master. What the
    /// directory knows of the cause may be added to `fault`.
    virtual void doubt(const Node& node, Fault& fault) = 0;

    /// Where a MOVED or ASK reply of `from` points.
    virtual std::optional<Hop> follow(const Node& /*from*/, Result& /*redirect*/) {
        return std::nullopt;
    }

    /// Whether a master that has become a replica has a successor to be found.
    [[nodiscard]] virtual bool fails_over() = 0;

    /// How many replicas must acknowledge a grant just now, to show that the master still is one.
    [[nodiscard]] virtual int acknowledgements_needed() { return 0; }

    /// Lets the directory send a question of its own ahead of a request.
    virtual void send_ahead(Connection& /*connection*/, const Node& /*node*/, Time /*deadline*/) {}

private:
    struct Leg {
        Delivery how;
        int hops = 0;
    };

    static constexpr int max_hops = 5;

    void begin(EventLoop<>& loop, const Node& node, const Request& request, Time deadline,
               Done&& done) {
        const int needed = request.grants ? acknowledgements_needed() : 0;
        if (needed <= request.replicas) {
            deliver(loop, node, request, {{deadline}}, std::move(done));
            return;
        }
        const auto stricter = share<Request>(request);
        stricter->replicas = needed;
        stricter->replicas_optional = request.replicas == 0;
        deliver(loop, node, *stricter, {{deadline}},
                [stricter, done = std::move(done)](Result&& result) {
                    result.master_in_doubt = true;
                    Fault& fault = result.fault;
                    fault.cause =
                        fault.code() == Errc::not_replicated ? Cause::unready : fault.cause;
                    if (fault.transient()) {
                        fault.text += "; only a minority of the sentinels confirms this master, so "
                                      "it may have been replaced";
                    }
                    done(std::move(result));
                });
    }

    void deliver(EventLoop<>& loop, const Node& node, const Request& request, Leg leg,
                 Done&& done) {
        Connection& connection = *loop.to(node, request);
        send_ahead(connection, node, leg.how.deadline);
        connection.ask(
            request, leg.how,
            [this, &loop, node, &request, leg, done = std::move(done)](Result&& result) mutable {
                if (result.yes && request.replicas > 0) {
                    has_replicated_ = true;
                }
                const std::optional<Hop> hop =
                    result.fault ? next_hop(node, leg, result) : std::nullopt;
                if (hop) {
                    deliver(loop, hop->node, request,
                            {{leg.how.deadline, hop->asking}, leg.hops + 1}, std::move(done));
                } else {
                    done(std::move(result));
                }
            });
    }

    std::optional<Hop> next_hop(const Node& node, Leg leg, Result& result) {
        Fault& fault = result.fault;
        if (fault.cause == Cause::redirect) {
            std::optional<Hop> hop = follow(node, result);
            if (hop && leg.hops < max_hops) {
                return hop;
            }
            fault.cause = fails_over() ? Cause::unready : fault.cause;
        } else if (fault.cause == Cause::read_only) {
            if (fails_over()) {
                fault.cause = Cause::unready;
            } else if (leg.hops == 0) {
                return Hop{node}; // On a new connection, the name may lead to the primary.
            }
        }
        if ((fault.transient() && fault.cause != Cause::split) ||
            fault.cause == Cause::not_replicated) {
            doubt(node, fault);
        }
        if (fault.cause == Cause::not_replicated && (has_replicated_ || fails_over())) {
            fault.cause = Cause::lacks_replicas;
        }
        return std::nullopt;
    }

    std::atomic<bool> has_replicated_{false}; ///< Replicas have acknowledged a write.
};

} // namespace redlock::detail
