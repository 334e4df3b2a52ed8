#pragma once

#include <redlock/detail/check/findings.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

/// What a server's settings and replicas mean for locks. It does no I/O.
namespace redlock::detail {

/// One field of a reply to INFO; empty if it has none.
inline std::string_view info_field(std::string_view info, std::string_view name) {
    const std::size_t label = info.find('\n' + std::string{name} + ':');
    if (label == std::string_view::npos) {
        return {};
    }
    info.remove_prefix(label + name.size() + 2);
    return info.substr(0, info.find_first_of("\r\n"));
}

inline std::int64_t count_in(std::string_view text) noexcept {
    return parse_number(text, 0, 1'000'000).value_or(0);
}

inline void judge_eviction(std::string_view info, const ServerFindings& findings) {
    const std::string policy = printable(info_field(info, "maxmemory_policy"));
    const std::string_view remedy = "Set maxmemory-policy noeviction.";
    if (policy.empty()) {
        findings.add(Severity::unknown, "could not tell whether it evicts keys", remedy);
    } else if (policy != "noeviction" && info_field(info, "maxmemory") == "0") {
        findings.add(Severity::warning,
                     "maxmemory-policy " + policy + " will evict locks once maxmemory is set",
                     remedy);
    } else if (policy != "noeviction") {
        findings.add(Severity::danger, "maxmemory-policy " + policy + " can evict a held lock",
                     remedy);
    }
}

/// `as_master` says that the Client would send its requests there.
inline void judge_replica(std::string_view info, bool as_master, const ServerFindings& findings) {
    const std::string_view remedy = "Name the primary in the URL.";
    if (info_field(info, "slave_read_only") == "0") {
        findings.add(Severity::danger,
                     "it is a writable replica, which grants locks that its master does not know",
                     as_master ? remedy : "Set replica-read-only yes.");
    } else if (as_master) {
        findings.add(Severity::error, "it is a read-only replica, which grants no lock", remedy);
    }
}

/// `minimum` is the master's min-replicas-to-write, or zero.
inline void judge_replica_count(std::int64_t count, std::int64_t minimum, const CheckTerms& terms,
                                const ServerFindings& findings) {
    const std::string has =
        "it has " + std::to_string(count) + (count == 1 ? " replica" : " replicas");
    const bool by_option = terms.replicas >= minimum;
    const std::int64_t needed = by_option ? terms.replicas : minimum;
    const std::string need =
        (by_option ? "replicas = " : "min-replicas-to-write ") + std::to_string(needed);
    const std::string remedy = "Give each master " + std::to_string(needed + 1) + " replicas.";
    const bool quorum = terms.layout == Inventory::Layout::quorum;
    if (count < needed) {
        findings.add(Severity::error, has + ", so " + need + " cannot be met", remedy);
    } else if (count == needed && needed > 0 && !quorum) {
        findings.add(Severity::warning, has + ", so after a failover " + need + " cannot be met",
                     remedy);
    } else if (count > 0 && needed == 0 && !quorum) {
        findings.add(Severity::warning,
                     has + " and no min-replicas-to-write, so it goes on granting when it is cut "
                           "off from them, and a failover can admit two holders",
                     "Set min-replicas-to-write 1 or Options::replicas = 1. Either needs two "
                     "replicas to stay available after a failover.");
    } else if (count == 0 && terms.layout != Inventory::Layout::single && !quorum) {
        findings.add(Severity::warning, "it has no replica, so it cannot be failed over",
                     "Give it a replica.");
    }
}

/// The replies about one server's settings.
struct Settings {
    Result info;
    Result read_only; ///< CONFIG GET replica-read-only, asked only of a master with replicas.
    Result minimum;   ///< CONFIG GET min-replicas-to-write, likewise.

    /// INFO shows whether there is a minimum, and only CONFIG what it is.
    [[nodiscard]] std::int64_t minimum_replicas() const {
        return info_field(info.reply.text, "min_slaves_good_slaves").empty()
                   ? 0
                   : std::max<std::int64_t>(count_in(minimum.reply[1].text), 1);
    }
};

inline void judge_settings(const Settings& settings, bool as_master, const CheckTerms& terms,
                           const ServerFindings& findings) {
    if (settings.info.fault) {
        findings.add(Severity::unknown,
                     "could not tell whether it evicts keys, is a replica or has replicas: INFO: " +
                         findings.cause(settings.info.fault),
                     "Check as a user with +info, and not through a proxy.");
        return;
    }
    const std::string_view info = settings.info.reply.text;
    // A Cluster's replicas redirect every write, and its map may be a moment behind a failover.
    const bool clustered = info_field(info, "cluster_enabled") == "1";
    judge_eviction(info, findings);
    if (info_field(info, "role") == "slave") {
        if (!clustered) {
            judge_replica(info, as_master, findings);
        }
        return;
    }
    const std::int64_t count = count_in(info_field(info, "connected_slaves"));
    const std::int64_t minimum = settings.minimum_replicas();
    judge_replica_count(count, minimum, terms, findings);
    if (minimum > 0 && terms.replicas == 0 && info_field(info, "redis_version").starts_with("6.")) {
        findings.add(
            Severity::warning,
            "Redis 6 lets scripts write whatever min-replicas-to-write says, so it goes on "
            "renewing when it is cut off from its replicas",
            "Set Options::replicas = 1, or use Redis 7 or later.");
    }
    const std::string& read_only = settings.read_only.reply[1].text;
    if (count > 0 && !clustered && read_only == "no") {
        findings.add(
            Severity::danger,
            "once a failover has made it a replica, it will be writable and go on granting",
            "Set replica-read-only yes.");
    } else if (count > 0 && !clustered && read_only.empty()) {
        findings.add(Severity::unknown, "could not tell whether it would be writable as a replica",
                     "Make sure of replica-read-only yes, or check as a user with +config|get.");
    }
}

} // namespace redlock::detail
