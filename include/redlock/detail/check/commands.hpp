#pragma once

#include <redlock/detail/check/findings.hpp>
#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/text.hpp>

#include <string>
#include <string_view>

/// Which of the commands that locks need a server runs for this user. It does no I/O.
namespace redlock::detail {

/// Tries each command that the scripts use, in a form that changes nothing, on `unused`, a name
/// that begins with `key` and has no value and no subscriber. Replies {command, error} for each
/// that fails, {"lasting"} if `key` never expires, and {"monitored"} if sentinels watch the server.
/// With `declared` it names a key, which a proxy needs; without, any node of a Cluster runs it.
inline Request command_probe(std::string_view key, std::string_view unused, bool declared) {
    static constinit ScriptSource source{R"lua(
        local unused, failures = KEYS[1] or ARGV[2], {}
        local function try(label, ...)
            local reply = redis.pcall(...)
            if type(reply) == 'table' and reply.err then failures[#failures + 1] = {label, reply.err} end
            return reply
        end
        try('GET', 'GET', ARGV[1])
        try('key', 'SET', ARGV[1], '', 'NX', 'PX', 'never') -- An ACL is checked before the words.
        try('companion', 'GET', unused)
        try('SET', 'SET', unused, '', 'XX', 'PX', 1)
        try('TIME', 'TIME')
        try('PUBLISH', 'PUBLISH', unused, '')
        local sentinels = try('PUBSUB', 'PUBSUB', 'NUMSUB', '__sentinel__:hello')
        if type(sentinels) == 'table' and (tonumber(sentinels[2]) or 0) > 0 then
            failures[#failures + 1] = {'monitored'}
        end
        if redis.pcall('PTTL', ARGV[1]) == -1 then failures[#failures + 1] = {'lasting'} end
        for name, rest in ('DEL,PTTL,PEXPIRE 1,EXISTS,PEXPIREAT 1,ZADD XX GT 0 a,ZSCORE a,ZRANGE 0 0,'
                .. 'ZRANGEBYSCORE 0 0,ZCOUNT 0 0,ZREM a,ZREMRANGEBYSCORE 0 0,'):gmatch('(%u+)(.-),') do
            local words = {}
            for word in rest:gmatch('%S+') do words[#words + 1] = word end
            try(name, name, unused, unpack(words))
        end
        return failures
    )lua"};
    return {.script = source.script(),
            .keys = declared ? 1U : 0U,
            .words = declared ? Command{unused, key} : Command{key, unused}};
}

/// The replies to the probes of one server. One that was not sent has no fault.
struct Abilities {
    Result script; ///< `command_probe`
    Result by_digest;
    Result wait;
    Result asking;
    Result tracking; ///< The first step of client tracking that failed, or else the last.
    Result subscribe;
};

/// Whether an error is about the command itself, and not about its key or the server's state.
inline bool refuses_command(std::string_view error) noexcept {
    const Cause cause = cause_of(error);
    return cause == Cause::unknown_command || cause == Cause::unsupported ||
           (cause == Cause::forbidden &&
            (contains(error, "to run the") || contains(error, "can't run")));
}

inline void judge_script_commands(const Reply& failures, const CheckTerms& terms,
                                  const ServerFindings& findings) {
    std::string missing;
    std::string deaf;
    std::string_view denied;
    for (const Reply& failure : failures.items) {
        const std::string& name = failure[0].text;
        const std::string& error = failure[1].text;
        if (name.starts_with("PUB")) {
            deaf += refuses_command(error) ? (deaf.empty() ? "" : ", ") + printable(name) : "";
        } else if (refuses_command(error) || contains(error, "syntax error")) {
            missing += name == "companion" || name == "key"
                           ? ""
                           : (missing.empty() ? "" : ", ") + printable(name);
        } else if (cause_of(error) == Cause::forbidden) {
            denied = denied.empty() ? name : denied;
        } else if (name == "lasting" && terms.own_key) {
            findings.add(Severity::error,
                         "the key " + in_quotes(terms.key) +
                             " holds something that never expires, so it cannot be locked",
                         "Give the lock a key that nothing else uses.");
        } else if (name == "monitored" && terms.layout == Inventory::Layout::single) {
            findings.add(
                Severity::warning,
                "sentinels can replace it, and it then goes on granting for some seconds, "
                "so a failover can admit two holders",
                "Use a redis+sentinel:// URL, and no load balancer that looks for the master.");
        }
    }
    if (!deaf.empty() && terms.wakes) {
        findings.add(Severity::warning,
                     "it lacks or forbids " + deaf + ", so a release may not wake the next waiter",
                     "Allow +@pubsub.");
    }
    if (!missing.empty()) {
        findings.add(Severity::error, "it lacks or forbids " + missing + ", which some locks need",
                     "Allow them. docs/reference.md says what each is for.");
    }
    if (!denied.empty() && !terms.own_key) {
        findings.add(Severity::unknown, "could not tell which keys this user may lock",
                     "Pass one of your keys to check().");
    } else if (denied == "GET" || denied == "key") {
        findings.add(Severity::error, "this user may not use the key " + in_quotes(terms.key),
                     "Add a pattern for it to the ACL.");
    } else if (!denied.empty()) {
        findings.add(Severity::warning,
                     "this user may use the key but no name that begins with it, so fence() is "
                     "denied and waiters poll",
                     "End the ACL's key pattern with *.");
    }
}

/// A server that is loading or failing over says nothing about its commands. A proxy refuses one by
/// closing the connection.
inline void judge_probe(const Result& probe, std::string_view command, Severity severity,
                        std::string_view effect, std::string_view remedy,
                        const ServerFindings& findings) {
    const Cause cause = probe.fault.cause;
    if (probe.fault.transient() && cause != Cause::broken) {
        findings.add(Severity::unknown,
                     "could not tell whether it runs " + std::string{command} + ": " +
                         findings.cause(probe.fault),
                     "Check again.");
    } else if (probe.fault && cause != Cause::no_script) {
        findings.add(severity,
                     "it does not run " + std::string{command} + ", so " + std::string{effect} +
                         ": " + findings.cause(probe.fault),
                     remedy);
    }
}

inline void judge_abilities(const Abilities& abilities, const CheckTerms& terms,
                            const ServerFindings& findings) {
    const std::string_view scripts = "Turn scripts on, and allow +eval +evalsha.";
    judge_probe(abilities.script, "EVAL", Severity::error, "no lock can be released", scripts,
                findings);
    if (!abilities.script.fault) {
        judge_probe(abilities.by_digest, "EVALSHA", Severity::error, "locks cannot be released",
                    scripts, findings);
    }
    judge_script_commands(abilities.script.reply, terms, findings);
    if (terms.replicas > 0) {
        judge_probe(abilities.wait, "WAIT", Severity::error, "locks with replicas fail",
                    "Allow +wait, or set replicas = 0.", findings);
    } else {
        judge_probe(abilities.wait, "WAIT", Severity::danger,
                    "a Client that is cut off with it from most sentinels goes on holding",
                    "Allow +wait.", findings);
    }
    judge_probe(abilities.asking, "ASKING", Severity::warning,
                "locks fail while their slot migrates", "Allow +asking.", findings);
    judge_probe(abilities.tracking, "client tracking", Severity::warning,
                "watches and holds take about a second to notice a change",
                "Allow +client|id +client|tracking +subscribe &__redis__:invalidate.", findings);
    if (abilities.subscribe.fault.cause == Cause::forbidden && !terms.own_key &&
        !refuses_command(abilities.subscribe.reply.text)) {
        findings.add(Severity::unknown, "could not tell which channels this user may use",
                     "Pass one of your keys to check().");
    } else {
        judge_probe(abilities.subscribe, "SUBSCRIBE", Severity::warning,
                    "waiters are not woken, and check in at their policy's pace",
                    "Allow +@pubsub, and channels that begin with the keys.", findings);
    }
}

} // namespace redlock::detail
