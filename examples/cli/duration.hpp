#pragma once

#include "text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cli {

/// How many milliseconds `name`, in lower case, stands for.
inline double unit_length(std::string_view name) {
    struct Unit {
        std::string_view names;
        double length;
    };
    static constexpr std::array<Unit, 5> units{{
        {" ms msec msecs millisecond milliseconds ", 1},
        {" s sec secs second seconds ", 1e3},
        {" m min mins minute minutes ", 6e4},
        {" h hr hrs hour hours ", 3.6e6},
        {" d day days ", 8.64e7},
    }};
    const std::string word = ' ' + std::string{name} + ' ';
    for (const Unit& unit : units) {
        if (unit.names.find(word) != std::string_view::npos) {
            return unit.length;
        }
    }
    throw std::invalid_argument{"each number needs one of the units ms, s, m, h and d"};
}

/// Reads "30s", "1h 30m", "1.5 minutes" and the like, up to ten years. A number alone is seconds,
/// as for flock(1). Throws `std::invalid_argument` with the cause.
inline std::chrono::milliseconds parse_duration(std::string_view typed) {
    const std::string lower = lower_case(typed);
    std::string_view rest = lower;
    const auto take = [&rest](std::string_view letters) {
        const std::string_view taken = rest.substr(0, rest.find_first_not_of(letters));
        rest.remove_prefix(taken.size());
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
        return taken;
    };
    take("");
    double total = 0;
    for (bool first = true; first || !rest.empty(); first = false) {
        const std::string_view digits = take("0123456789.");
        const char* const end = digits.data() + digits.size();
        double number = 0;
        const auto [stop, error] = std::from_chars(digits.data(), end, number);
        if (error != std::errc{} || stop != end || rest.starts_with(',')) {
            throw std::invalid_argument{"write a duration as 500ms, 1.5s, 5m or 1h30m"};
        }
        const std::string_view unit = take("abcdefghijklmnopqrstuvwxyz");
        total += number * unit_length(first && unit.empty() && rest.empty() ? "s" : unit);
    }
    if (total > 3653 * unit_length("d")) {
        throw std::invalid_argument{"it is longer than ten years"};
    }
    if (total > 0 && total < 1) {
        throw std::invalid_argument{"it is shorter than a millisecond"};
    }
    return std::chrono::milliseconds{std::llround(total)};
}

} // namespace cli
