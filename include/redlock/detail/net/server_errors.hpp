#pragma once

#include <redlock/detail/protocol/fault.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <string>
#include <string_view>

/// What each error reply means, for Redis 6.2 to 8, Valkey, twemproxy and Envoy.
namespace redlock::detail {

struct ServerError {
    Fault fault; ///< `fault.transient()` says whether the error can pass by itself.
    bool may_have_run = false;
};

namespace server_errors {

/// Whether the request may have taken effect in spite of the error.
enum class Ran {
    no,        ///< A script meets this error before its first write, or not at all.
    in_script, ///< A script keeps the writes that it made before this error.
    maybe,
};

struct Row {
    /// How the error starts, without "ERR ". With a final '$' it is the whole error.
    std::string_view start;
    Cause cause;
    Ran ran;
    std::string_view advice{};
};

inline constexpr std::string_view of_a_proxy = "a proxy got no answer from its server";
inline constexpr std::string_view is_a_sentinel =
    "it is a sentinel, whose URL is written redis+sentinel://host:port/mymaster";
inline constexpr std::string_view may_be_a_sentinel = "a sentinel has no keys, so use its master";
inline constexpr std::string_view is_no_sentinel =
    "it is not a sentinel; a server's own URL is written redis://host:port";

// clang-format off
inline constexpr Row rows[] = { // NOLINT(*-avoid-c-arrays): its size follows from its rows
    // Another server has the key, or is about to.
    {"MOVED ", Cause::redirect, Ran::no},
    {"ASK ", Cause::redirect, Ran::no},
    {"TRYAGAIN", Cause::split, Ran::no},
    {"Script attempted to access a non local key", Cause::split, Ran::maybe},
    {"Lua script attempted to access a non local key", Cause::split, Ran::maybe},
    {"Unable to execute command '", Cause::split, Ran::maybe},
    {"READONLY", Cause::read_only, Ran::no},
    {"REDIRECT ", Cause::read_only, Ran::no},
    {"WAIT cannot be used with replica", Cause::read_only, Ran::no},

    // The server cannot serve just now.
    {"LOADING", Cause::unready, Ran::no},
    {"BUSY ", Cause::unready, Ran::no},
    {"MASTERDOWN", Cause::unready, Ran::no},
    {"CLUSTERDOWN", Cause::unready, Ran::no},
    {"NOREPLICAS", Cause::unready, Ran::no, "the server has fewer replicas than its min-replicas-to-write"},
    {"max number of clients", Cause::full, Ran::no, "raise the server's maxclients, or lower ClientOptions::max_connections"},
    {"UNBLOCKED", Cause::unready, Ran::maybe},
    {"Script killed by user", Cause::unready, Ran::no},
    {"Can not execute the command on a stale replica", Cause::unready, Ran::no},
    {"Script attempted to execute a ", Cause::unready, Ran::maybe}, // "... the cluster is down"
    {"Lua script attempted to execute a ", Cause::unready, Ran::maybe},
    {"Script attempted to access a slot ", Cause::unready, Ran::maybe},

    // The server refuses writes until an operator, or luck, makes room.
    {"OOM ", Cause::exhausted, Ran::no, "raise the server's maxmemory"},
    {"MISCONF", Cause::exhausted, Ran::no},

    // The login is missing or refused.
    {"NOAUTH", Cause::credentials, Ran::no},
    {"WRONGPASS", Cause::credentials, Ran::no},
    {"invalid password", Cause::credentials, Ran::no},
    {"Invalid password", Cause::credentials, Ran::no},
    {"Invalid Password", Cause::credentials, Ran::no},
    {"invalid username-password", Cause::credentials, Ran::no},
    {"wrong number of arguments for 'auth'", Cause::credentials, Ran::no, "this server has no users"},
    {"Protocol error: unauthenticated", Cause::credentials, Ran::no},
    {"AUTH <password> called without", Cause::credentials, Ran::no, "the server has no password, so give it none, or log in as default:password, which works both before and after it gets one"},
    {"Client sent AUTH, but ", Cause::credentials, Ran::no, "the server has no password, so give it none"},
    {"DENIED", Cause::credentials, Ran::no, "the server is in protected mode"},
    {"NOPERM", Cause::forbidden, Ran::in_script},
    {"ACL failure in script", Cause::forbidden, Ran::maybe},
    {"The user executing the script", Cause::forbidden, Ran::maybe},

    // The server does not do what was asked.
    {"NOSCRIPT", Cause::no_script, Ran::no},
    {"unknown command 'SET'", Cause::unknown_command, Ran::no, may_be_a_sentinel},
    {"unknown command `SET`", Cause::unknown_command, Ran::no, may_be_a_sentinel},
    {"unknown command 'SENTINEL'", Cause::unknown_command, Ran::no, is_no_sentinel},
    {"unknown command `SENTINEL`", Cause::unknown_command, Ran::no, is_no_sentinel},
    {"unknown command", Cause::unknown_command, Ran::no},
    {"unsupported command", Cause::unknown_command, Ran::no},
    {"This instance has Lua scripting support disabled", Cause::unknown_command, Ran::no},
    {"unknown subcommand", Cause::unsupported, Ran::no},
    {"Unknown subcommand", Cause::unsupported, Ran::no},
    {"This instance has cluster support disabled", Cause::unsupported, Ran::no},
    {"SELECT is not allowed in cluster mode", Cause::unsupported, Ran::no, "leave the database out of the URL"},
    {"CROSSSLOT", Cause::unsupported, Ran::no},
    {"Unknown Redis command called from", Cause::unsupported, Ran::maybe},
    {"Unknown command called from", Cause::unsupported, Ran::maybe},
    {"This Redis command is not allowed from script", Cause::unsupported, Ran::maybe},
    {"This Valkey command is not allowed from script", Cause::unsupported, Ran::maybe},
    {"WRONGTYPE", Cause::wrong_type, Ran::in_script},

    // Envoy.
    {"no upstream host$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"upstream failure$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"upstream protocol error$", Cause::proxy, Ran::maybe, of_a_proxy},

    // twemproxy repeats what its C library calls the error of its connection to the server.
    {"Connection timed out$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Operation timed out$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Connection refused$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Connection reset by peer$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Connection aborted$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Software caused connection abort$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Broken pipe$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Transport endpoint is not connected$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Socket not connected$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"No route to host$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Host is down$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Host is unreachable$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Network is unreachable$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Network unreachable$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"No such file or directory$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Cannot assign requested address$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Too many open files$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Cannot allocate memory$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"Invalid argument$", Cause::proxy, Ran::maybe, of_a_proxy},
    {"unknown$", Cause::proxy, Ran::maybe, of_a_proxy},
};
// clang-format on

/// An error that is in no row may be that of a proxy, or of a script that had begun to write.
inline constexpr Row unlisted{"", Cause::other, Ran::maybe};

inline bool remove_start(std::string_view& text, std::string_view start) noexcept {
    const bool found = text.starts_with(start);
    text.remove_prefix(found ? start.size() : 0);
    return found;
}

/// An error without the words that Redis 6.2 puts in front of one that was raised in a script:
/// "ERR Error running script (call to f_...): @user_script:7: @user_script: 7: -OOM ...".
inline std::string_view unwrapped(std::string_view error) noexcept {
    remove_start(error, "ERR ");
    if (error.starts_with("Error running script")) {
        error.remove_prefix(std::min(error.find("@user_script:"), error.size()));
    }
    while (remove_start(error, "@user_script:")) {
        error.remove_prefix(std::min(error.find_first_not_of("0123456789: -"), error.size()));
    }
    remove_start(error, "ERR ");
    return error;
}

/// Only the start of an error is looked at, because the rest may quote a user's key or token.
inline const Row& row_of(std::string_view error) noexcept {
    error = unwrapped(error);
    for (const Row& row : rows) {
        if (row.start.ends_with('$') ? error == row.start.substr(0, row.start.size() - 1)
                                     : error.starts_with(row.start)) {
            return row;
        }
    }
    return unlisted;
}

/// The command that is called on the line of `script` at which `error` was raised, or nothing.
/// Most servers do not say which command of a script they lack or forbid.
inline std::string_view command_at_fault(std::string_view error, std::string_view script) noexcept {
    constexpr std::string_view mark = "@user_script:";
    const std::size_t at = error.find(mark);
    error.remove_prefix(at == std::string_view::npos ? error.size() : at + mark.size());
    const auto line = parse_number(error.substr(0, error.find_first_of(":.")), 1, 10'000);
    for (std::int64_t number = 1; number < line.value_or(0); ++number) {
        script.remove_prefix(std::min(script.find('\n'), script.size() - 1) + 1);
        if (script.empty()) {
            return {};
        }
    }
    script = script.substr(0, line ? script.find('\n') : 0);
    constexpr std::string_view call = "redis.call('";
    const std::size_t start = script.find(call);
    if (start == std::string_view::npos || start != script.rfind(call)) {
        return {};
    }
    script.remove_prefix(start + call.size());
    return script.substr(0, script.find('\''));
}

} // namespace server_errors

inline Cause cause_of(std::string_view error) noexcept {
    return server_errors::row_of(error).cause;
}

/// Reads an error reply. `script` is the text of the script that was asked for, if one was.
inline ServerError read_error(std::string_view error, std::string_view script = {}) {
    using server_errors::Ran;
    const server_errors::Row& row = server_errors::row_of(error);
    std::string advice{row.advice};
    if (row.cause == Cause::unknown_command) {
        error = error.substr(0, error.find(", with args")); // They may be a password.
        if (!script.empty()) {
            advice = "scripts are disabled, and no lock can be released without EVAL; or "
                     "this is a sentinel, which needs redis+sentinel://";
        }
    } else if (!script.empty() &&
               (row.cause == Cause::unsupported || row.cause == Cause::forbidden)) {
        const std::string_view command = server_errors::command_at_fault(error, script);
        advice = command.empty() ? advice : concat({"the script's command is ", command});
    }
    return {{row.cause,
             advice.empty() ? printable(error) : concat({printable(error), " (", advice, ")"})},
            row.ran == Ran::maybe ||
                (row.ran == Ran::in_script && contains(error, "@user_script:"))};
}

} // namespace redlock::detail
