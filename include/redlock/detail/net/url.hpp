#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <sys/un.h>

namespace redlock::detail {

struct Url {
    bool tls = false;
    std::string user{};
    std::optional<std::string> password{};
    std::vector<Address> addresses{};
    std::string master{}; ///< Set if, and only if, the addresses are sentinels.
    int database = 0;
};

namespace url {

inline constexpr std::size_t npos = std::string_view::npos;
inline constexpr std::size_t max_length = 8192;

/// No part of the URL is repeated: in a mistyped one, any part may be the password.
[[noreturn]] inline void refuse(const std::string& cause) {
    throw std::invalid_argument{"redlock: bad URL: " + cause};
}

inline std::string_view trim(std::string_view text, std::string_view these = " \t\r\n") noexcept {
    text.remove_prefix(std::min(text.find_first_not_of(these), text.size()));
    return text.substr(0, text.find_last_not_of(these) + 1);
}

/// Removes from `text`, and returns, what stands before the first `separator`.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
    const std::string_view head = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(head.size() + 1, text.size()));
    return head;
}

inline std::string lower(std::string_view text) {
    std::string out{text};
    for (char& letter : out) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return out;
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

inline void read_credentials(std::string_view text, Url& url) {
    const bool has_password = contains(text, ":");
    url.user = unescape(take_until(text, ':'), "user name");
    if (has_password) {
        url.password = unescape(text, "password");
    }
}

inline Address read_address(std::string_view text, int default_port) {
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
    const auto port = trim(text).empty() ? default_port : parse_number(trim(text), 1, 65535);
    if (!port) {
        refuse("a port is not a number from 1 to 65535");
    }
    return {host, static_cast<int>(*port)};
}

inline void read_database(std::string_view text, Url& url) {
    const auto number = parse_number(trim(text), 0, 1'000'000'000);
    if (!number) {
        refuse("the database is not a number");
    }
    if (url.database != 0 && url.database != *number) {
        refuse("two databases are named");
    }
    url.database = static_cast<int>(*number);
}

inline void read_query(std::string_view query, Url& url) {
    while (!query.empty()) {
        std::string_view value = take_until(query, '&');
        if (lower(trim(take_until(value, '='))) != "db") {
            refuse("the only option after '?' is db=N; other settings are in ClientOptions");
        }
        read_database(value, url);
    }
}

inline void read_socket(std::string_view text, Url& url) {
    if (const std::size_t at = text.rfind("@/"); at != npos && !text.starts_with('/')) {
        read_credentials(text.substr(0, at), url);
        text.remove_prefix(at + 1);
    }
    std::string path = unescape(trim(take_until(text, '?')), "path");
    path.erase(path.find_last_not_of('/') + 1);
    if (!path.starts_with('/') || path.find('\0') != npos) {
        refuse("a socket needs its absolute path, as in unix:///run/redis.sock");
    }
    if (path.size() >= sizeof sockaddr_un{}.sun_path) {
        refuse("the socket's path is longer than 107 bytes");
    }
    url.addresses.push_back({path, 0});
    read_query(text, url);
}

inline void read_hosts(std::string_view text, bool sentinel, Url& url) {
    // The last '@', so that a password works even with its '@', '/' or '?' left unescaped.
    if (const std::size_t at = text.rfind('@'); at != npos) {
        read_credentials(text.substr(0, at), url);
        text.remove_prefix(at + 1);
    }
    std::string_view path = take_until(text, '?');
    std::string_view hosts = trim(take_until(path, '/'));
    do {
        url.addresses.push_back(
            read_address(trim(take_until(hosts, ',')), sentinel ? 26379 : 6379));
    } while (!hosts.empty());
    path = trim(path, "/ \t");
    if (sentinel) {
        url.master = unescape(trim(take_until(path, '/')), "master's name");
        if (url.master.empty()) {
            refuse("the master's name is missing, as in redis+sentinel://host/mymaster");
        }
    }
    if (!path.empty()) {
        read_database(path, url);
    }
    read_query(text, url);
}

} // namespace url

/// Throws `std::invalid_argument` with the cause.
inline Url parse_url(std::string_view text) {
    if (text.size() > url::max_length) {
        url::refuse("it is longer than 8,192 bytes");
    }
    text = url::trim(text);
    const std::size_t mark = text.find("://");
    const std::string scheme = mark == url::npos ? "" : url::lower(url::trim(text.substr(0, mark)));
    Url parsed{.tls = scheme.starts_with("rediss")};
    const bool sentinel = scheme == "redis+sentinel" || scheme == "rediss+sentinel";
    if (scheme == "unix") {
        url::read_socket(url::trim(text.substr(mark + 3)), parsed);
    } else if (sentinel || scheme == "redis" || scheme == "rediss") {
        url::read_hosts(url::trim(text.substr(mark + 3)), sentinel, parsed);
    } else {
        url::refuse(std::string{text.empty() ? "it is empty; " : ""} +
                    "it must start with redis://, rediss://, unix://, redis+sentinel:// or "
                    "rediss+sentinel://");
    }
    return parsed;
}

} // namespace redlock::detail
