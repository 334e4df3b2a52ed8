#pragma once

#include <redlock/detail/base/text.hpp>
#include <redlock/error.hpp>

#include <initializer_list>
#include <string>
#include <string_view>
#include <system_error>

namespace redlock::detail {

/// Why a request has no answer, in as much detail as it takes to choose the next step.
struct Fault {
    enum class Cause {
        none,
        silence,        ///< No reply by the deadline.
        broken,         ///< The connection failed or could not be made.
        unready,        ///< The server is loading, busy or failing over.
        redirect,       ///< MOVED or ASK.
        split,          ///< The request's keys are on both sides of a slot migration.
        read_only,      ///< The server is a replica.
        no_script,      ///< The server does not have the script with that digest.
        credentials,    ///< A password or a certificate was refused.
        forbidden,      ///< An ACL refused a command, key or channel.
        wrong_type,     ///< A key holds another type of data.
        not_replicated, ///< WAIT counted too few replicas.
        duplicate,      ///< Two addresses of a quorum lead to one server.
        other,
    };

    Cause cause = Cause::none;
    std::string text{};
    bool untried = false; ///< Time ran out before anything was sent.

    explicit operator bool() const noexcept { return cause != Cause::none; }

    /// Whether a Client should expect this to go away by itself.
    [[nodiscard]] bool passing() const noexcept {
        return cause == Cause::silence || cause == Cause::broken || cause == Cause::unready ||
               cause == Cause::split;
    }

    [[nodiscard]] Errc code() const noexcept {
        if (passing()) {
            return Errc::unreachable;
        }
        if (cause == Cause::credentials || cause == Cause::forbidden) {
            return Errc::denied;
        }
        return cause == Cause::not_replicated ? Errc::not_replicated : Errc::server;
    }
};

using Cause = Fault::Cause;

/// For a run of tries: one that started too late to send anything must not hide why the last
/// failed.
inline void keep_cause(Fault& latest, Fault& earlier) {
    if (latest.untried && earlier) {
        latest = earlier;
    } else {
        earlier = latest;
    }
}

inline Fault system_fault(int number) {
    return {Cause::broken, std::generic_category().message(number)};
}

/// Sorts an error reply. Errors raised inside a script come wrapped in other words, which differ
/// between server versions, so those are searched for.
inline Cause classify(std::string_view error) noexcept {
    const auto starts = [error](std::initializer_list<std::string_view> prefixes) {
        bool found = false;
        for (const std::string_view prefix : prefixes) {
            found = found || error.starts_with(prefix);
        }
        return found;
    };
    if (starts({"MOVED ", "ASK "})) {
        return Cause::redirect;
    }
    if (starts({"NOSCRIPT"})) {
        return Cause::no_script;
    }
    if (starts({"LOADING", "CLUSTERDOWN", "MASTERDOWN", "BUSY ", "UNBLOCKED",
                "ERR max number of clients"})) {
        return Cause::unready;
    }
    if (starts({"NOAUTH", "WRONGPASS", "DENIED", "ERR Protocol error: unauthenticated"})) {
        return Cause::credentials;
    }
    if (starts({"ERR unknown command"})) {
        return Cause::other; // It quotes the arguments, which may hold any of the words below.
    }
    if (starts({"NOPERM"}) || contains(error, "ACL failure") ||
        contains(error, "The user executing the script")) {
        return Cause::forbidden;
    }
    if (starts({"TRYAGAIN"}) || contains(error, "non local key")) {
        return Cause::split;
    }
    if (contains(error, "READONLY")) {
        return Cause::read_only;
    }
    return contains(error, "WRONGTYPE") ? Cause::wrong_type : Cause::other;
}

} // namespace redlock::detail
