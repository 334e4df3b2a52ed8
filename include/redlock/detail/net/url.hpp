#pragma once

#include <redlock/detail/net/url/reader.hpp>

#include <string>
#include <string_view>

namespace redlock::detail {

namespace url {

/// Whether what follows "redis://" is a socket, as in redis:///run/redis.sock.
inline bool is_socket_path(std::string_view text) {
    const std::string_view path = take_until(text, '?');
    return path.starts_with('/') && path.ends_with(".sock") && !contains(path, "@");
}

[[noreturn]] inline void refuse_scheme(std::string_view text) {
    const std::string_view scheme = text.substr(0, text.find("://"));
    refuse_leftovers(scheme);
    if (scheme != text && contains(scheme, "=")) {
        refuse("it has a name and a '=' before its scheme");
    }
    refuse(std::string{text.empty() ? "it is empty; " : ""} +
           "it must be host:port, or start with redis://, rediss://, unix://, redis+sentinel:// or "
           "rediss+sentinel://");
}

/// Reads a socket's path or "host:port". A lone word is refused: it may be a misplaced password,
/// which must not be sent to a name server.
inline Url read_without_scheme(std::string_view text) {
    Reader reader;
    const std::string_view first = trim(text.substr(0, text.find_first_of(",/?")));
    const bool has_port =
        contains(first, ":") && parse_number(first.substr(first.rfind(':') + 1), 0, 99'999);
    if (text.starts_with('/') && !text.starts_with("//")) {
        reader.read_socket(text);
    } else if (lower(text).starts_with("unix:/")) {
        reader.read_socket(text.substr(5));
    } else if (!has_port) {
        refuse_scheme(text);
    } else if (text.find('=') < text.find('?')) {
        reader.read_connection_string(text);
    } else {
        reader.read_hosts(text, {});
    }
    return reader.finish(Form::hosts);
}

} // namespace url

/// Throws `std::invalid_argument` with the cause.
inline Url parse_url(std::string_view text) {
    if (text.size() > url::max_length) {
        url::refuse("it is longer than 8,192 bytes");
    }
    text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0); // A file's byte order mark.
    text = url::unquoted(url::trim(text));
    const std::size_t mark = text.find("://");
    if (mark == url::npos) {
        return url::read_without_scheme(text);
    }
    const auto scheme = url::scheme_named(lower(url::trim(text.substr(0, mark))));
    if (!scheme) {
        url::refuse_scheme(text);
    }
    // Celery lists sentinels as whole URLs with a ';' between them.
    const std::string separator = ';' + std::string{text.substr(0, mark + 3)};
    text = url::trim(text.substr(mark + 3));
    url::Reader reader;
    if (scheme->form == url::Form::socket ||
        (scheme->form == url::Form::hosts && !scheme->tls && url::is_socket_path(text))) {
        reader.read_socket(text);
        return reader.finish(url::Form::socket);
    }
    for (std::size_t end = 0;
         scheme->form == url::Form::other_sentinel && (end = text.find(separator)) != url::npos;) {
        reader.read_hosts(text.substr(0, end), *scheme);
        text.remove_prefix(end + separator.size());
    }
    reader.read_hosts(text, *scheme);
    return reader.finish(scheme->form);
}

} // namespace redlock::detail
