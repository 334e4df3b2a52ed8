// The commands for strings and lists.

#include "sim/redis/commands.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace sim::redis {
namespace {

Reply get(const Call& call) {
    const auto* const value = call.value<std::string>();
    return value != nullptr ? text(*value) : Reply{};
}

/// `unit` is one of SET's ex, px, exat and pxat.
std::int64_t expiry_of(const Call& call, const std::string& unit, const std::string& word) {
    const std::int64_t amount = to_integer(word);
    const std::int64_t scale = unit.starts_with('e') ? 1000 : 1;
    const std::int64_t base = unit.ends_with("at") ? 0 : call.step.milliseconds;
    if (amount <= 0 || amount > (std::numeric_limits<std::int64_t>::max() - base) / scale) {
        throw Refusal{call.server().is(Version::v6_2) ? "ERR invalid expire time in set"
                                                      : "ERR invalid expire time in 'set' command"};
    }
    return base + amount * scale;
}

Reply set(const Call& call) {
    std::string condition;
    std::string unit;
    std::string amount;
    const auto choose = [](std::string& choice, const std::string& option) {
        if (!choice.empty() && choice != option) {
            throw Refusal{syntax_error};
        }
        choice = option;
    };
    for (std::size_t index = 3; index < call.words.size(); ++index) {
        const std::string option = call.keyword(index);
        if (option == "nx" || option == "xx") {
            choose(condition, option);
        } else if (option == "keepttl") {
            choose(unit, option);
        } else if ((option == "px" || option == "pxat" || option == "ex" || option == "exat") &&
                   ++index < call.words.size()) {
            choose(unit, option);
            amount = call.words[index];
        } else {
            throw Refusal{syntax_error};
        }
    }
    Entry next{call.words[2]};
    if (!unit.empty() && unit != "keepttl") {
        next.expires_at = expiry_of(call, unit, amount);
    }
    const Entry* const old = call.entry();
    if (condition == (old != nullptr ? "nx" : "xx")) {
        return {};
    }
    if (unit == "keepttl" && old != nullptr) {
        next.expires_at = old->expires_at;
    }
    call.put(std::move(next));
    return ok();
}

Reply getrange(const Call& call) {
    const std::int64_t start = to_integer(call.words[2]);
    const std::int64_t stop = to_integer(call.words[3]);
    const auto value = call.copy<std::string>();
    // Unlike LRANGE, it takes a stop that lies before the start of the string for 0.
    const auto position = [&value](std::int64_t index) {
        return static_cast<std::size_t>(
            index < 0 ? std::max<std::int64_t>(index + std::ssize(value), 0) : index);
    };
    if ((start < 0 && stop < start) || position(start) > std::min(position(stop), value.size())) {
        return text("");
    }
    return text(value.substr(position(start), position(stop) - position(start) + 1));
}

Reply add_to_counter(const Call& call, std::int64_t amount) {
    const auto* const value = call.value<std::string>();
    std::int64_t sum = 0;
    if (__builtin_add_overflow(value != nullptr ? to_integer(*value) : 0, amount, &sum)) {
        throw Refusal{"ERR increment or decrement would overflow"};
    }
    call.update(std::to_string(sum));
    return number(sum);
}

Reply incr(const Call& call) { return add_to_counter(call, 1); }
Reply decr(const Call& call) { return add_to_counter(call, -1); }
Reply incrby(const Call& call) { return add_to_counter(call, to_integer(call.words[2])); }

Reply append(const Call& call) {
    const std::string value = call.copy<std::string>() + call.words[2];
    call.update(value);
    return count(value.size());
}

Reply rpush(const Call& call) {
    auto list = call.copy<List>();
    list.insert(list.end(), call.words.begin() + 2, call.words.end());
    call.update(list);
    return count(list.size());
}

Reply lrange(const Call& call) {
    index_range(call, 0); // A bad number is reported before a wrong type.
    const auto list = call.copy<List>();
    const auto [first, end] = index_range(call, list.size());
    return texts({list.data() + first, list.data() + end});
}

} // namespace

std::span<const Command> value_commands() {
    static constexpr std::array commands{
        Command{"get", 2, KeyWords::second, reads, get},
        Command{"set", -3, KeyWords::second, writes | grows, set},
        Command{"getrange", 4, KeyWords::second, reads, getrange},
        Command{"incr", 2, KeyWords::second, writes | grows, incr},
        Command{"decr", 2, KeyWords::second, writes | grows, decr},
        Command{"incrby", 3, KeyWords::second, writes | grows, incrby},
        Command{"append", 3, KeyWords::second, writes | grows, append},
        Command{"rpush", -3, KeyWords::second, writes | grows, rpush},
        Command{"lrange", 4, KeyWords::second, reads, lrange},
    };
    return commands;
}

} // namespace sim::redis
