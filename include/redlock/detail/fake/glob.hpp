#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace redlock::detail {

/// Removes what stands for one character (`a`, `\*`, `?` or `[^a-z]`) from the front of `pattern`,
/// and returns whether `letter` fits it.
inline bool take_glob_element(std::string_view& pattern, char letter) noexcept {
    const auto take = [&pattern] {
        const char first = pattern.front();
        pattern.remove_prefix(1);
        return first;
    };
    const char first = take();
    if (first != '[') {
        return first == '?' || (first == '\\' && !pattern.empty() ? take() : first) == letter;
    }
    const bool negated = pattern.starts_with('^');
    pattern.remove_prefix(negated ? 1 : 0);
    bool fits = false;
    while (!pattern.empty()) {
        char from = take();
        char to = from;
        if (from == ']') {
            break;
        }
        if (from == '\\' && !pattern.empty()) {
            from = to = take();
        } else if (pattern.size() >= 2 && pattern.front() == '-') {
            take();
            to = take();
        }
        fits = fits || (std::min(from, to) <= letter && letter <= std::max(from, to));
    }
    return fits != negated;
}

/// Whether `key` matches `pattern` as SCAN's MATCH reads it.
inline bool matches_glob(std::string_view pattern, std::string_view key) noexcept {
    // After a mismatch, the latest star takes one more character and the match goes on from there.
    bool starred = false;
    std::string_view after_star;
    std::size_t star_end = 0;
    for (std::size_t at = 0; at < key.size();) {
        if (pattern.starts_with('*')) {
            pattern.remove_prefix(1);
            starred = true;
            after_star = pattern;
            star_end = at;
        } else if (!pattern.empty() && take_glob_element(pattern, key[at])) {
            ++at;
        } else if (starred) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*') == std::string_view::npos;
}

} // namespace redlock::detail
