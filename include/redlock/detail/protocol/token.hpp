#pragma once

#include <redlock/detail/protocol/script.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

/// Reading a token: 32 hexadecimal digits, a mark, and the owner. runtime/acquire/token.hpp makes
/// them.
namespace redlock::detail {

/// Whether the holder of `token` serves the queue when it releases.
inline bool serves_queue(std::string_view token) noexcept {
    return token.size() > 32 && token[32] == '+';
}

/// A token of the same owner that nobody holds, and that serves no queue.
inline std::string retired(std::string_view token) {
    return concat({sha1_hex(std::string{token}).substr(0, 32), ":",
                   token.substr(std::min<std::size_t>(33, token.size()))});
}

/// The owner that ends a token of this library; nothing for any other string.
inline std::optional<std::string_view> owner_in(std::string_view token) noexcept {
    const bool ours = token.size() > 32 && token.find_first_not_of(hex_digits) == 32 &&
                      (token[32] == '+' || token[32] == ':');
    return ours ? std::optional{token.substr(33)} : std::nullopt;
}

/// The same for a waiter's name, in which a poller puts a word before its token.
inline std::optional<std::string_view> owner_of_waiter(std::string_view name) noexcept {
    const bool polls = name.starts_with("writer ") || name.starts_with("poller ");
    return owner_in(polls ? name.substr(name.find(' ') + 1) : name);
}

/// The owner that a reservation names; nothing for any other string.
inline std::optional<std::string_view> owner_of_reservation(std::string_view value) noexcept {
    return value.starts_with("next ") ? owner_of_waiter(value.substr(5)) : std::nullopt;
}

/// Whether this library wrote `value` as a key's string or as a member of its sorted set.
inline bool is_lock_value(std::string_view value) noexcept {
    return owner_in(value) || owner_of_reservation(value);
}

} // namespace redlock::detail
