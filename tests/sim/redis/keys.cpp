// The commands for keys of any type.

#include "sim/redis/commands.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fnmatch.h>

namespace sim::redis {
namespace {

Reply del(const Call& call) {
    std::size_t removed = 0;
    for (const std::string& key : std::span{call.words}.subspan(1)) {
        if (call.step.find(call.client.database, key) != nullptr) {
            call.step.put(call.client.database, key, std::nullopt);
            ++removed;
        }
    }
    return count(removed);
}

Reply exists(const Call& call) {
    std::size_t found = 0;
    for (const std::string& key : std::span{call.words}.subspan(1)) {
        found += call.step.find(call.client.database, key) != nullptr ? 1U : 0U;
    }
    return count(found);
}

Reply pttl(const Call& call) {
    const Entry* const entry = call.entry();
    if (entry == nullptr || !entry->expires_at) {
        return number(entry == nullptr ? -2 : -1);
    }
    return number(std::max<std::int64_t>(*entry->expires_at - call.step.milliseconds, 0));
}

Reply expire_after(const Call& call, std::int64_t base) {
    const std::int64_t amount = to_integer(call.words[2]);
    if (amount > std::numeric_limits<std::int64_t>::max() - base) {
        throw Refusal{"ERR invalid expire time in '" + call.keyword(0) + "' command"};
    }
    const Entry* const entry = call.entry();
    if (entry == nullptr) {
        return number(0);
    }
    if (base + amount <= call.step.milliseconds && !call.server().master) {
        call.put(std::nullopt);
    } else {
        call.put(Entry{entry->value, base + amount});
    }
    return number(1);
}

Reply pexpire(const Call& call) { return expire_after(call, call.step.milliseconds); }
Reply pexpireat(const Call& call) { return expire_after(call, 0); }

Reply persist(const Call& call) {
    const Entry* const entry = call.entry();
    if (entry == nullptr || !entry->expires_at) {
        return number(0);
    }
    call.put(Entry{entry->value});
    return number(1);
}

const char* type_name(const Entry* entry) {
    return entry != nullptr ? std::array{"string", "zset", "list"}[entry->value.index()] : "none";
}

Reply type(const Call& call) { return status(type_name(call.entry())); }

/// The cursor is a slot, so a key that is there throughout is found once, whatever else changes.
Reply scan(const Call& call) {
    const std::int64_t cursor = to_integer(call.words[1], "ERR invalid cursor");
    std::map<std::string, std::string> options{{"match", "*"}, {"count", "10"}, {"type", ""}};
    for (std::size_t index = 2; index < call.words.size(); index += 2) {
        if (!options.contains(call.keyword(index)) || index + 1 == call.words.size()) {
            throw Refusal{syntax_error};
        }
        options[call.keyword(index)] = call.words[index + 1];
    }
    std::map<std::int64_t, Words> slots;
    for (const auto& [key, entry] : call.server().databases[call.client.database]) {
        slots[slot_of(key)].push_back(key);
    }
    Words found;
    auto next = slots.lower_bound(cursor);
    for (auto left = to_integer(options["count"]); left > 0 && next != slots.end(); ++next) {
        for (const std::string& key : next->second) {
            --left;
            const Entry* const entry = call.step.find(call.client.database, key);
            if (entry != nullptr && ::fnmatch(options["match"].c_str(), key.c_str(), 0) == 0 &&
                (options["type"].empty() || options["type"] == type_name(entry))) {
                found.push_back(key);
            }
        }
    }
    return array({text(std::to_string(next == slots.end() ? 0 : next->first)), texts(found)});
}

Reply flushall(const Call& call) {
    invalidate_all(call.world(), call.server());
    call.step.load({});
    return ok();
}

} // namespace

std::span<const Command> key_commands() {
    static constexpr std::array commands{
        Command{"del", -2, KeyWords::all, writes, del},
        Command{"exists", -2, KeyWords::all, reads, exists},
        Command{"pttl", 2, KeyWords::second, reads, pttl},
        Command{"pexpire", 3, KeyWords::second, writes, pexpire},
        Command{"pexpireat", 3, KeyWords::second, writes, pexpireat},
        Command{"persist", 2, KeyWords::second, writes, persist},
        Command{"type", 2, KeyWords::second, reads, type},
        Command{"scan", -2, KeyWords::none, reads, scan},
        Command{"flushall", -1, KeyWords::none, writes, flushall},
    };
    return commands;
}

} // namespace sim::redis
