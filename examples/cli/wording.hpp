#pragma once

#include "quote.hpp"

#include <algorithm>
#include <iostream>
#include <string>
#include <string_view>

/// The library's messages advise a C++ programmer. This turns them into advice about the command.
namespace cli {

struct Rewording {
    std::string_view library;
    std::string_view command;
};

/// The first row that fits is used, so a phrase stands before any shorter one that it starts with.
inline constexpr Rewording rewordings[] = {
    // NOLINT(*-avoid-c-arrays): its rows give its size
    {"ClientOptions::map_address or direct", "--map-address or --direct"},
    {"ClientOptions::map_address", "--map-address"},
    {"map_address", "--map-address"},
    {"ClientOptions::direct", "--direct"},
    {"with direct", "with --direct"},
    {"ClientOptions::password", "--password-file or REDLOCK_PASSWORD"},
    {"ClientOptions::sentinel_password", "REDLOCK_SENTINEL_PASSWORD"},
    {"calls of ClientOptions::credentials", "reads of --password-file"},
    {"ClientOptions::credentials", "--password-file"},
    {"lower ClientOptions::max_connections", "run fewer jobs at once"},
    {"in ClientOptions", "listed by --help"},
    {"in TlsOptions", "in --cacert, --cert or --cert-key"},
    {"set ClientOptions::sentinel_tls", "give them the same setting"},
    {"ClientOptions::tls", "any TLS option"},
    {"Options::ttl", "--ttl"},
    {"Raise Options::io_timeout", "Use a nearer server"},
    {"io_timeout", "time limit of a request"},
    {"TlsOptions::cert_file", "--cert"},
    {"TlsOptions::ca_file", "--cacert"},
    {"TlsOptions::server_name", "--sni"},
    {"ca_file", "--cacert"},
    {"cert_file", "--cert"},
    {"key_file", "--cert-key"},
    {"Options::replicas =", "--replicas"},
    {"replicas =", "--replicas"},
    {"min_hold", "--hold-at-least"},
    {"a Semaphore", "--permits"},
    {"Client::quorum", "one --url for each"},
    {"Pass one of your keys to check()", "Give one of your keys, as in redlock check KEY"},
    {"fence()", "the fence for REDLOCK_FENCE"},
    {"this Client", "this process"},
    {"a Client", "a process"},
    {"Clients", "processes"},
};

/// The length of the quotation that starts at `at`, or 0. The library puts users' data in double
/// quotes, and a server puts it in single ones.
inline std::size_t quotation_length(std::string_view text, std::size_t at) {
    const char mark = text[at];
    if (mark == '\'' && (at == 0 || text[at - 1] == ' ')) {
        const std::size_t last = text.rfind('\''); // A server does not escape those inside.
        return last - at + 1;
    }
    if (mark != '"' || (at > 0 && text[at - 1] == '\\')) {
        return 0;
    }
    std::size_t end = at + 1;
    while (end < text.size() && text[end] != '"') {
        end += text[end] == '\\' ? 2U : 1U;
    }
    return std::min(end + 1, text.size()) - at;
}

/// Whether `phrase` stands at `at` as whole words, and not as a part of a path or a host's name.
inline bool stands_at(std::string_view text, std::size_t at, std::string_view phrase) {
    if ((at > 0 && text[at - 1] != ' ' && text[at - 1] != '(') ||
        !text.substr(at).starts_with(phrase)) {
        return false;
    }
    const std::size_t next = text.find_first_not_of(".,;:)", at + phrase.size());
    return next == std::string_view::npos || text[next] == ' ';
}

/// `text` with the command's words for the library's. Quotations are left as they are.
inline std::string reworded(std::string_view text) {
    std::string out;
    for (std::size_t at = 0; at < text.size();) {
        const auto* const row = std::ranges::find_if(
            rewordings, [&](const Rewording& each) { return stands_at(text, at, each.library); });
        if (row != std::end(rewordings)) {
            out += row->command;
            at += row->library.size();
        } else {
            const std::size_t length = std::max<std::size_t>(quotation_length(text, at), 1);
            out += text.substr(at, length);
            at += length;
        }
    }
    return out;
}

/// Writes one line to the standard error. Every message of the command goes through here.
inline void say(std::string_view message) {
    std::cerr << escape_controls(reworded(message)) + '\n';
}

inline void say_of(const std::string& key, const std::string& news) {
    say("redlock: " + quote(key) + ": " + news);
}

/// A message of the library about `key`, without the start that `say_of` gives it.
inline std::string cause_in(std::string_view message, const std::string& key) {
    for (const std::string& start : {std::string{"redlock: "}, quote(key) + ": "}) {
        message.remove_prefix(message.starts_with(start) ? start.size() : 0);
    }
    return std::string{message};
}

} // namespace cli
