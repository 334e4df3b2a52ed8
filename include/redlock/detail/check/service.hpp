#pragma once

#include <redlock/detail/check/commands.hpp>
#include <redlock/detail/check/settings.hpp>
#include <redlock/detail/protocol/validity.hpp>

#include <algorithm>
#include <string>

/// Whether a master would grant a lock just now. It does no I/O.
namespace redlock::detail {

/// What one server did with the requests that stand in for an acquire.
struct Service {
    Result ping;
    Result write; ///< A SET that changes nothing, and that is refused whenever a lock's would be.
    Duration round_trip = Duration::max(); ///< The shortest of all its answers.
};

/// What INFO shows of a server that refuses writes. It is all there is to go by for a user who may
/// not use the probe's key, and for the Cluster nodes that do not have that key.
inline std::string refusal_in(const Settings& settings) {
    const auto field = [&](std::string_view name) {
        return info_field(settings.info.reply.text, name);
    };
    const auto bytes = [&](std::string_view name) {
        return parse_number(field(name), 0, INT64_MAX).value_or(0);
    };
    if (const std::string_view good = field("min_slaves_good_slaves");
        !good.empty() && count_in(good) < settings.minimum_replicas()) {
        return "only " + printable(good) +
               " replicas keep up, too few for its min-replicas-to-write";
    }
    if (field("maxmemory_policy") == "noeviction" && bytes("maxmemory") > 0 &&
        bytes("used_memory") - bytes("mem_not_counted_for_evict") > bytes("maxmemory")) {
        return "it has reached its maxmemory";
    }
    return field("loading") == "1" ? "it is loading its data" : "";
}

/// Why a master grants no lock; empty if nothing shows that. What it lacks or forbids is for
/// `judge_abilities`.
inline std::string refusal_of(const Service& service, const Abilities& abilities,
                              const Settings& settings, const ServerFindings& findings) {
    const Fault& ping = service.ping.fault;
    const Fault& write = service.write.fault;
    const Fault& script = abilities.script.fault;
    if (write && write.cause != Cause::forbidden && write.cause != Cause::redirect) {
        return findings.cause(write);
    }
    if (ping.worth_repeating()) {
        return findings.cause(ping);
    }
    if (script.worth_repeating() && script.cause != Cause::broken) {
        return findings.cause(script);
    }
    for (const Reply& failure : abilities.script.reply.items) {
        const Cause cause = cause_of(failure[1].text);
        if ((failure[0].text == "SET" || failure[0].text == "key") &&
            (cause == Cause::exhausted || cause == Cause::unready)) {
            return printable(failure[1].text);
        }
    }
    return refusal_in(settings);
}

/// A Client that follows no redirect can lock only the keys of the node that it names.
inline void judge_redirect(const Fault& write, const CheckTerms& terms,
                           const ServerFindings& findings) {
    if (write.cause == Cause::redirect) {
        findings.add(
            terms.own_key || terms.layout == Inventory::Layout::quorum ? Severity::error
                                                                       : Severity::warning,
            "it is a Cluster's node that lacks the key's slot, and this Client follows no redirect",
            "Name the Cluster in one URL, without ClientOptions::direct.");
    }
}

/// `wait` is the reply to a WAIT for `needed` replicas, with as much time as a lock would give it.
inline void judge_acknowledgements(const Result& wait, int needed, std::string_view info,
                                   const ServerFindings& findings) {
    // A newer Cluster's WAIT has no write of this check to cover, so INFO has a say too. Replicas
    // report every second.
    std::int64_t lagging = 0;
    for (std::size_t at = 0; (at = info.find(",lag=", at)) != std::string_view::npos; at += 5) {
        lagging +=
            count_in(info.substr(at + 5, info.find_first_of(",\r", at + 5) - at - 5)) > 3 ? 1 : 0;
    }
    const std::int64_t connected = count_in(info_field(info, "connected_slaves"));
    const std::int64_t count =
        lagging > 0 ? std::min(wait.reply.number, connected - lagging) : wait.reply.number;
    if (wait.reply.type == Reply::Type::number && count < needed) {
        findings.add(Severity::error,
                     std::to_string(count) + " of " + std::to_string(needed) +
                         " replicas acknowledge in time, so it grants no lock",
                     "Bring its replicas back, and with Sentinel most of the sentinels.");
    }
}

inline void judge_round_trip(Duration round_trip, const CheckTerms& terms,
                             const ServerFindings& findings) {
    const bool by_ttl = Time{} + round_trip >= valid_until(Time{}, terms.ttl);
    if (by_ttl || round_trip >= terms.io_timeout) {
        const std::string option = by_ttl ? "ttl" : "io_timeout";
        findings.add(Severity::error,
                     "a round trip takes " + std::to_string(to_millis(round_trip).count()) +
                         " ms, which is too long for the " + option,
                     by_ttl ? "Raise Options::ttl." : "Raise Options::io_timeout.");
    }
}

} // namespace redlock::detail
