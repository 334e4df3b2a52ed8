#pragma once

#include <redlock/error.hpp>

#include <string>
#include <system_error>

namespace redlock::detail {

/// Why a request has no answer, in as much detail as it takes to choose the next step.
struct Fault {
    enum class Cause {
        none,
        timed_out,       ///< No reply by the deadline.
        broken,          ///< The connection failed or could not be made.
        unready,         ///< The server is loading, busy or failing over.
        full,            ///< The server takes no more connections.
        proxy,           ///< A proxy got no answer from its server, which may yet run the request.
        exhausted,       ///< The server refuses writes until it has memory or disk space again.
        unknown_command, ///< The server does not have the request's command.
        unsupported,     ///< It lacks a subcommand, a feature, or a command that a script calls.
        redirect,        ///< MOVED or ASK.
        split,           ///< The request's keys are on both sides of a slot migration.
        read_only,       ///< The server is a replica.
        no_script,       ///< The server does not have the script with that digest.
        credentials,     ///< A password or a certificate was refused.
        forbidden,       ///< An ACL refused a command, key or channel.
        wrong_type,      ///< A key holds another type of data.
        not_replicated,  ///< WAIT counted too few replicas.
        lacks_replicas,  ///< The same, where a failover may be the reason, so that it can pass.
        duplicate,       ///< Two addresses of a quorum lead to one server.
        other,
    };

    Cause cause = Cause::none;
    std::string text{};
    bool untried = false; ///< Time ran out before anything was sent.

    explicit operator bool() const noexcept { return cause != Cause::none; }

    /// Whether a Client should expect this to go away by itself.
    [[nodiscard]] bool transient() const noexcept {
        return cause == Cause::timed_out || cause == Cause::broken || cause == Cause::unready ||
               cause == Cause::full || cause == Cause::proxy || cause == Cause::split;
    }

    /// Whether a release that nobody waits for should be repeated. It can outwait a full memory or
    /// disk too.
    [[nodiscard]] bool worth_repeating() const noexcept {
        return transient() || cause == Cause::exhausted;
    }

    /// Whether a script that names two keys might work with the lock's key alone.
    [[nodiscard]] bool concerns_companion() const noexcept {
        return cause == Cause::split || cause == Cause::forbidden || cause == Cause::wrong_type ||
               cause == Cause::unsupported;
    }

    [[nodiscard]] Errc code() const noexcept {
        if (transient()) {
            return Errc::unreachable;
        }
        if (cause == Cause::credentials || cause == Cause::forbidden) {
            return Errc::denied;
        }
        return cause == Cause::not_replicated || cause == Cause::lacks_replicas
                   ? Errc::not_replicated
                   : Errc::server;
    }
};

using Cause = Fault::Cause;

/// What a request comes to when memory runs out under it. Making it allocates nothing.
inline Fault out_of_memory() noexcept { return {Cause::unready, "out of memory"}; }
inline bool is_out_of_memory(const Fault& fault) noexcept {
    return fault.text == out_of_memory().text;
}

/// What a request comes to when its caller is stopped and does not wait for the reply.
inline Fault abandonment() noexcept { return {Cause::timed_out, "abandoned"}; }

} // namespace redlock::detail
