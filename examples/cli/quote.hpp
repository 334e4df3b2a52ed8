#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

namespace cli {

/// Removes the first UTF-8 character of `bytes` and returns it. A stray byte gives U+FFFD.
inline char32_t take_character(std::string_view& bytes) {
    constexpr std::array<char32_t, 5> lowest{0, 0x110000, 0x80, 0x800, 0x10000};
    const auto lead = static_cast<unsigned char>(bytes.front());
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    bool sound = ones < lowest.size() && ones <= bytes.size();
    char32_t code = lead & (0x7fU >> ones);
    for (std::size_t index = 1; sound && index < ones; ++index) {
        const auto next = static_cast<unsigned char>(bytes[index]);
        sound = next >> 6U == 2;
        code = code << 6U | (next & 0x3fU);
    }
    sound = sound && code >= lowest[ones] && code < 0x110000 && (code < 0xd800 || code > 0xdfff);
    bytes.remove_prefix(sound ? std::max<std::size_t>(ones, 1) : 1);
    return sound ? code : 0xfffd;
}

/// A JSON string of printable ASCII, which is also safe to show on a terminal.
inline std::string quote(std::string_view bytes) {
    std::string out = "\"";
    const auto escape = [&out](unsigned unit) {
        std::array<char, 12> text{};
        (void)std::snprintf(text.data(), text.size(), "\\u%04x", unit);
        out += text.data();
    };
    while (!bytes.empty()) {
        const char32_t code = take_character(bytes);
        if (code > 0xffff) {
            escape(0xd7c0 + (code >> 10U));
            escape(0xdc00 + (code & 0x3ffU));
        } else if (code < 0x20 || code > 0x7e) {
            escape(code);
        } else {
            out.append(code == '"' || code == '\\' ? 1 : 0, '\\') += static_cast<char>(code);
        }
    }
    return out + '"';
}

/// A message with no character left in it that a terminal would act on.
inline std::string escape_controls(std::string_view text) {
    std::string out;
    while (!text.empty()) {
        const std::string_view before = text;
        const char32_t code = take_character(text);
        const std::string_view character = before.substr(0, before.size() - text.size());
        if (code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0xfffd) {
            const std::string quoted = quote(character);
            out.append(quoted, 1, quoted.size() - 2);
        } else {
            out += character;
        }
    }
    return out;
}

} // namespace cli
