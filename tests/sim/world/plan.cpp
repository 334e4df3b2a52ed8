#include "sim/world/plan.hpp"

#include "sim/os/network.hpp"
#include "sim/report.hpp"

namespace sim {
namespace {

void draw_deployment() {
    using enum Topology;
    plan.topology = one_of(
        {single, single, single, endpoint, sentinel, sentinel, cluster, cluster, quorum, quorum});
    plan.version = one_of({redis::Version::v6_2, redis::Version::v7_0, redis::Version::v8});
    plan.masters = plan.topology == quorum ? one_of({3, 3, 5}) : plan.topology == cluster ? 3 : 1;
    plan.replicas = plan.topology == quorum    ? 0
                    : plan.topology == single  ? one_of({0, 0, 0, 1})
                    : plan.topology == cluster ? one_of({0, 1, 1, 2})
                                               : one_of({1, 2});
    plan.database = plan.topology != cluster && one_in(4) ? 3 : 0;
    plan.has_password = one_in(2);
    plan.has_pubsub = !one_in(12);
    plan.has_tracking = plan.has_pubsub && !one_in(8);
    plan.uses_names = plan.topology == endpoint || one_in(3);
}

void draw_workload() {
    for (int count = one_of({1, 1, 2, 3, 6}); count > 0; --count) {
        plan.keys.push_back(text("key", plan.keys.size()));
    }
    plan.permits = between(1, 4);
    plan.ttl = one_of<Duration>({300ms, 1s, 1500ms, 3s, 30s});
    plan.io_timeout = one_of<Duration>({100ms, 300ms, 2s, 2s});
    plan.pace = one_of<Duration>({3ms, 30ms, 300ms, 1s});
    plan.programs = between(1, 4);
    plan.steps = between(4, 16);
    plan.end = 200ms + plan.pace * plan.steps * 2 + up_to(3s) + (one_in(4) ? plan.ttl : 0s);
    plan.faults = one_of({0, 0, 1, 2, 4, 8, 16});
}

} // namespace

void draw_plan() {
    draw_deployment();
    draw_workload();
    // A healthy network leaves time for the logins, surveys and redirects of any one call.
    const Duration slowest = std::min(plan.ttl / 3, plan.io_timeout) / 60;
    network.latency = spread(50us, slowest);
    preemption = {.odds = one_of<std::uint64_t>({0, 200, 30, 8}),
                  .hiccup = std::min<Duration>(network.latency, 300us),
                  .stall_odds = plan.faults > 0 && one_in(4) ? 300U : 0U,
                  .stall = std::min(plan.ttl, 3 * plan.io_timeout)};

    constexpr std::array topologies{"one server", "a primary endpoint", "Sentinel", "a Cluster",
                                    "a quorum"};
    constexpr std::array versions{"6.2", "7.0", "8"};
    trace(topologies.at(static_cast<std::size_t>(plan.topology)), ", Redis ",
          versions.at(static_cast<std::size_t>(plan.version)), ", ", plan.masters, " masters with ",
          plan.replicas, " replicas each", plan.has_pubsub ? "" : ", no Pub/Sub",
          plan.has_tracking ? "" : ", no tracking", ", latency up to ", network.latency, ", ",
          plan.faults, " faults until ", plan.end);
}

} // namespace sim
