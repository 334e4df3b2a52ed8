#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

/// Reading text as people type it and as files hand it over.
namespace cli {

inline std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// `text` without the white space and the pair of quotes around it.
inline std::string_view unquoted(std::string_view text) {
    text = trimmed(text);
    const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                        (text.front() == '"' || text.front() == '\'');
    return quoted ? text.substr(1, text.size() - 2) : text;
}

inline std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& letter : lower) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return lower;
}

/// Empty unless all of `text` is a number from `least` to `most`.
inline std::optional<int> number_in(std::string_view text, int least, int most, int base = 10) {
    int number = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number, base);
    const bool sound = error == std::errc{} && stop == end && number >= least && number <= most;
    return sound ? std::optional{number} : std::nullopt;
}

} // namespace cli
