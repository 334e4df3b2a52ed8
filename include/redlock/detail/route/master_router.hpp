#pragma once

#include <redlock/detail/route/router.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// A deployment in which each key has one master. It finds the master, follows redirects, and
/// looks again when in doubt. A subclass keeps the directory.
class MasterRouter : public Router {
public:
    void send(EventLoop& loop, const Request& request, Time deadline, Done done) override {
        const Location location = locate(request.key());
        if (!location.stale) {
            deliver(loop, location.node, request, {{deadline}}, std::move(done));
            return;
        }
        const auto resume = [this, &loop, &request, deadline,
                             pending =
                                 std::make_shared<Done>(std::move(done))](const Fault& fault) {
            Done then = std::exchange(*pending, nullptr);
            if (const Node node = then ? home(request.key()) : nullptr) {
                deliver(loop, node, request, {{deadline}}, std::move(then));
            } else if (then) {
                then({.fault = fault ? fault : Fault{Cause::unready, "no server has the key"}});
            }
        };
        // With an old answer to fall back on, most of the time is kept for the request itself.
        const Time now = Clock::now();
        const Time limit =
            location.node ? now + std::min<Span>((deadline - now) / 2, Millis{500}) : deadline;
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

protected:
    struct Location {
        Node node{};
        bool stale = true; ///< Survey first. Always so when there is no node.
    };

    struct Hop {
        Node node;
        bool asking = false;
    };

    using Surveyed = std::function<void(const Fault&)>;

    [[nodiscard]] virtual Location locate(std::string_view key) = 0;

    /// Brings the directory up to date.
    virtual void survey(EventLoop& loop, Time deadline, Surveyed then) = 0;

    /// `node` has failed, or behaved like a server that is no longer the master.
    virtual void doubt(const Node& node) = 0;

    /// Where a MOVED or ASK reply of `from` points.
    virtual std::optional<Hop> follow(const Node& /*from*/, std::string_view /*error*/) {
        return std::nullopt;
    }

    /// Whether a master that has become a replica has a successor to be found.
    [[nodiscard]] virtual bool fails_over() = 0;

private:
    struct Leg {
        Delivery how;
        int hops = 0;
    };

    static constexpr int max_hops = 5;

    void deliver(EventLoop& loop, const Node& node, const Request& request, Leg leg, Done&& done) {
        loop.to(node, request)
            ->ask(request, leg.how,
                  [this, &loop, node, &request, leg,
                   done = std::move(done)](Result&& result) mutable {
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
            std::optional<Hop> hop = follow(node, result.reply.text);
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
            doubt(node);
        }
        return std::nullopt;
    }
};

} // namespace redlock::detail
