#pragma once

#include <redlock/detail/protocol/fault.hpp>
#include <redlock/detail/text.hpp>

#include <initializer_list>
#include <string_view>

namespace redlock::detail {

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
