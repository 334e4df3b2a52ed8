#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace redlock::detail {

inline constexpr std::string_view hex_digits = "0123456789abcdef";

inline void append_hex(std::string& out, unsigned char byte) {
    out += hex_digits[byte >> 4U];
    out += hex_digits[byte & 15U];
}

/// The parts end to end. It compiles to far less code than a chain of `+`.
inline std::string concat(std::initializer_list<std::string_view> parts) {
    std::string text;
    for (const std::string_view part : parts) {
        text += part;
    }
    return text;
}

/// `bytes` made safe for a log line: printable ASCII only, and cut after `limit` bytes.
inline std::string printable(std::string_view bytes, std::size_t limit = 300) {
    std::string out;
    for (const char letter : bytes.substr(0, limit)) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte < 0x20 || byte > 0x7e) {
            out += "\\x";
            append_hex(out, byte);
            continue;
        }
        if (letter == '\\' || letter == '"') {
            out += '\\';
        }
        out += letter;
    }
    if (bytes.size() > limit) {
        return concat({out, "... (", std::to_string(bytes.size()), " bytes)"});
    }
    return out;
}

inline std::string in_quotes(std::string_view bytes) {
    return concat({"\"", printable(bytes, 160), "\""});
}

inline bool contains(std::string_view text, std::string_view part) noexcept {
    return text.find(part) != std::string_view::npos;
}

inline std::string lower(std::string_view text) {
    std::string out{text};
    for (char& letter : out) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return out;
}

/// The number that is the whole of `text`, if it lies in [low, high].
inline std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t low,
                                                std::int64_t high, int base = 10) noexcept {
    std::int64_t value = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc{} || stop != end || text.front() == '-' || value < low || value > high) {
        return std::nullopt;
    }
    return value;
}

} // namespace redlock::detail
