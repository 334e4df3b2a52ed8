#pragma once

#include "sim/redis/host.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

/// Reads a lock's key and its queue, as docs/internals/format.md describes them.
namespace sim::check {

struct Stored {
    enum class Role { holder, reservation, waiter };

    Role role;
    std::string token;
    std::int64_t ends; ///< The first millisecond, by the server's clock, in which it is over.
};

inline std::int64_t end_of(const redis::Entry& entry) {
    return entry.expires_at.value_or(4'000'000'000'000) + 1;
}

inline std::string last_word(const std::string& words) {
    return words.substr(words.rfind(' ') + 1);
}

/// The holders and reservations in a lock's key, which may be null.
inline std::vector<Stored> read_lock(const redis::Entry* entry) {
    std::vector<Stored> found;
    const auto add = [&](const std::string& value, std::int64_t ends) {
        found.push_back(
            {value.starts_with("next ") ? Stored::Role::reservation : Stored::Role::holder,
             last_word(value), std::min(ends, end_of(*entry))});
    };
    if (entry == nullptr) {
        return found;
    }
    if (const auto* const value = std::get_if<std::string>(&entry->value)) {
        add(*value, end_of(*entry));
    } else if (const auto* const set = std::get_if<redis::SortedSet>(&entry->value)) {
        for (const auto& [member, score] : *set) {
            if (score > 0 && !member.starts_with('#')) {
                add(member, static_cast<std::int64_t>(score));
            }
        }
    }
    return found;
}

/// The waiters in a queue, which may be null.
inline std::vector<Stored> read_queue(const redis::Entry* entry) {
    std::vector<Stored> found;
    if (entry == nullptr) {
        return found;
    }
    for (const auto& [member, score] : std::get<redis::SortedSet>(entry->value)) {
        if (member.starts_with("1 ")) {
            std::int64_t due = 0;
            std::from_chars(member.data() + 2, member.data() + member.size(), due);
            found.push_back(
                {Stored::Role::waiter, last_word(member), std::min(due, end_of(*entry))});
        }
    }
    return found;
}

/// Whether a writer that polls has its barrier in a queue, which may be null.
inline bool has_barrier(const redis::Entry* entry) {
    return entry != nullptr &&
           std::ranges::any_of(std::get<redis::SortedSet>(entry->value), [](const auto& scored) {
               return scored.first.starts_with("at writer ");
           });
}

} // namespace sim::check
