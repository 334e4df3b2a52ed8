#pragma once

#include <redlock/detail/check/findings.hpp>
#include <redlock/detail/route/election.hpp>

#include <cstddef>
#include <string>
#include <vector>

/// What the servers of a deployment, taken together, mean for locks. It does no I/O.
namespace redlock::detail {

/// `views` are those of the sentinels that answered, and there is at least one.
inline void judge_sentinels(const std::vector<SentinelView>& views,
                            const ServerFindings& findings) {
    std::size_t peers = 0;
    const SentinelView* other = nullptr;
    for (const SentinelView& view : views) {
        peers = view.peers > peers ? view.peers : peers;
        other = view.master != views.front().master ? &view : other;
    }
    if (other != nullptr) {
        findings.add(Severity::danger,
                     "the sentinels name different masters, " + views.front().master.name() +
                         " and " + other->master.name() +
                         ", so Clients that reach different sentinels can hold one lock",
                     "Unless a failover is under way, make all of them monitor the same master.");
    }
    if (const Election::Turnout turnout = Election{views, 1}.turnout();
        turnout.heard < majority_of(turnout.voters)) {
        findings.add(Severity::warning,
                     "only " + std::to_string(turnout.heard) + " of the group's " +
                         std::to_string(turnout.voters) +
                         " sentinels answer, so either it cannot fail over or this Client cannot "
                         "see it do so",
                     "Start the others, or make them reachable. If they have gone for good, run "
                     "SENTINEL RESET on each of the rest.");
    } else if (peers < 2) {
        findings.add(Severity::warning,
                     "the group has fewer than three sentinels, so it cannot fail over without one",
                     "Run three sentinels, on three hosts, that can reach each other.");
    }
}

/// `granting` of its `servers` would grant a lock.
inline void judge_quorum(std::size_t servers, std::size_t granting,
                         const ServerFindings& findings) {
    if (granting < majority_of(servers)) {
        findings.add(Severity::error,
                     "no lock can be had: " + std::to_string(granting) + " of " +
                         std::to_string(servers) + " servers take writes, which is no majority",
                     "See the findings about each.");
    }
    if (servers < 3) {
        findings.add(Severity::warning,
                     "a quorum of fewer than three servers stops when any of them does",
                     "List three or five independent servers.");
    }
}

} // namespace redlock::detail
