#pragma once

#include <redlock/detail/net/address.hpp>
#include <redlock/detail/net/url/names.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

/// How the single parts of a URL are written.
namespace redlock::detail::url {

inline constexpr std::size_t npos = std::string_view::npos;
inline constexpr std::size_t max_length = 8192;

/// `cause` repeats no part of the URL but an option's name: in a mistyped URL, any other part may
/// be the password.
[[noreturn]] inline void refuse(const std::string& cause) {
    throw std::invalid_argument{"redlock: bad URL: " + cause};
}

inline std::string_view trim(std::string_view text, std::string_view these = " \t\r\n") noexcept {
    text.remove_prefix(std::min(text.find_first_not_of(these), text.size()));
    return text.substr(0, text.find_last_not_of(these) + 1);
}

/// Without the pairs of quotes that an env file leaves around a value.
inline std::string_view unquoted(std::string_view text) noexcept {
    while (text.size() > 1 && text.front() == text.back() && contains("\"'", text.substr(0, 1))) {
        text = trim(text.substr(1, text.size() - 2));
    }
    return text;
}

/// Refuses `text`, which is a scheme or an address, if a shell or an editor has left its mark on
/// it.
inline void refuse_leftovers(std::string_view text) {
    // U+2018 to U+201D are typographic quotes.
    if (text.find_first_of("\"'`") != npos || contains(text, "\xe2\x80\x98") ||
        contains(text, "\xe2\x80\x9c")) {
        refuse("it has a stray quote");
    }
    if (contains(text, "$") || contains(text, "{{")) {
        refuse("it has a variable that was not expanded");
    }
}

/// Removes from `text`, and returns, what stands before the first `separator`.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
    const std::string_view head = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(head.size() + 1, text.size()));
    return head;
}

inline std::string unescape(std::string_view text, const std::string& part) {
    std::string out;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] != '%') {
            out += text[at];
            continue;
        }
        const auto byte = parse_number(text.substr(at + 1, 2), 0, 255, 16);
        if (!byte || at + 2 >= text.size()) {
            refuse("a % in the " + part + " is not followed by two hex digits; write % as %25");
        }
        out += static_cast<char>(*byte);
        at += 2;
    }
    return out;
}

/// The port is 0 if `text` has none.
inline Address read_address(std::string_view text) {
    refuse_leftovers(text);
    std::string host;
    std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789-._";
    if (text.starts_with('[')) {
        const std::size_t close = text.find(']');
        if (close == npos || (close + 1 < text.size() && text[close + 1] != ':')) {
            refuse("an IPv6 address is written [address] or [address]:port");
        }
        host = text.substr(1, close - 1);
        if (const std::size_t zone = host.find("%25"); zone != npos) {
            host.erase(zone + 1, 2);
        }
        text.remove_prefix(std::min(close + 2, text.size()));
        allowed = "abcdefghijklmnopqrstuvwxyz0123456789-._:%";
    } else if (std::count(text.begin(), text.end(), ':') > 1) {
        refuse("a host has more than one ':'; put an IPv6 address in [brackets], and end a "
               "password with '@'");
    } else {
        host = trim(take_until(text, ':'));
    }
    host = lower(host);
    if (host.empty()) {
        refuse("a host is missing");
    }
    if (host.find_first_not_of(allowed) != npos) {
        refuse("a host name has a space or another character that no host name has");
    }
    const auto port = trim(text).empty() ? 0 : parse_number(trim(text), 1, 65535);
    if (!port) {
        refuse("a port is not a number from 1 to 65535");
    }
    return {host, static_cast<int>(*port)};
}

inline bool is_option_name(std::string_view text) {
    return !text.empty() && text.size() <= 40 &&
           lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.[]") == npos;
}

/// Whether `text`, which stands before a URL's last '@', may be a host with options and not a user
/// with a password. In "db:1?password=a@b" the host may be "db" or "b".
inline bool may_be_options(std::string_view text) {
    for (std::size_t mark = 0; (mark = text.find_first_of("?&,;", mark)) != npos; ++mark) {
        const std::size_t equals = text.find('=', mark);
        const std::string_view name = trim(text.substr(mark + 1, equals - mark - 1));
        if (equals == npos || !is_option_name(name)) {
            continue;
        }
        std::string_view host = text.substr(0, mark);
        host.remove_prefix(host.rfind('@') + 1);
        host = take_until(host, '/');
        const std::size_t colon = host.rfind(':');
        const bool like_host =
            colon == npos ? !host.empty()
                          : host.ends_with(']') ||
                                (colon > 0 && parse_number(host.substr(colon + 1), 1, 65535));
        if (option_named(name) != Option::unknown || (text[mark] == '?' && like_host)) {
            return true;
        }
    }
    return false;
}

inline bool read_switch(std::string_view name, std::string_view value) {
    const std::string word = lower(trim(value));
    // A client that has an "optional" certificate still verifies the one that every server sends.
    if (lists(" true 1 yes on required cert_required optional cert_optional full ", word)) {
        return true;
    }
    if (lists(" false 0 no off none cert_none ", word)) {
        return false;
    }
    refuse("the option " + in_quotes(name) + " takes true, false, required or none");
}

} // namespace redlock::detail::url
