#pragma once

#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua_queue.hpp>
#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/protocol/token.hpp>
#include <redlock/holder.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string>

/// An operator's view of a key, whoever holds it.
namespace redlock::detail {

enum class Detail { summary, each_hold };

/// Replies {number of holders, Holder::Kind, token, ttl, waiters, the names of the first hundred,
/// a semaphore's limit, the holds}. Each hold is {token, ttl, permits, age or -1}.
inline Request inspect_request(const LockConfig& config, Detail detail = Detail::each_hold) {
    static constinit ScriptSource source{lua::basics, lua::queue, lua::standing, R"lua(
        local ttl = redis.call('PTTL', key)
        if ttl == -2 then return {0} end
        -- Only the front of a long queue is searched for dead waiters, to bound the work.
        local front = queue and peek('ZRANGEBYSCORE', queue, 0, '+inf', 'LIMIT', 0, 2000) or {}
        local waiters, names = #front < 2000 and #front or redis.call('ZCOUNT', queue, 0, '+inf'), {}
        for _, entry in ipairs(front) do
            local waiter = parse(entry)
            if waiter.due <= millis() then
                waiters = waiters - 1
            elseif #names < 100 then
                names[#names + 1] = waiter.name
            end
        end
        local holds, wanted = {}, tonumber(ARGV[1])
        local function add(name, left, permits)
            if #holds < wanted and name:sub(1, 5) ~= 'next ' then
                local since = KEYS[3] and tonumber(peek('ZSCORE', KEYS[3], name))
                holds[#holds + 1] = {name, left, permits, since and math.max(millis() - since, 0) or -1}
            end
        end
        if string_value() then
            add(value, ttl, 1)
            return {1, 0, value, ttl, waiters, names, 0, holds}
        end
        local shared = group_mode()
        if not shared then return {1, 3, '', ttl, waiters, names} end
        local count = redis.call('ZCOUNT', key, digits(millis() + 1), '+inf')
        local last = redis.call('ZRANGE', key, -1, -1)[1]
        -- The further members of a hold of several permits sort before its first.
        local further = {}
        for from = 0, math.min(count, 100000) - 1, 1000 do
            if #holds >= wanted then break end
            local page = redis.call('ZRANGE', key, from - count, math.min(from + 999 - count, -1), 'WITHSCORES')
            for at = 1, #page, 2 do
                local of = page[at]:match('^#%d+ (.*)')
                if of then
                    further[of] = (further[of] or 0) + 1
                else
                    add(page[at], page[at + 1] - millis() - 1, 1 + (further[page[at]] or 0))
                end
            end
        end
        return {count, shared == 'r' and 1 or 2, last, ttl, waiters, names, tonumber(shared:sub(2)) or 0, holds}
    )lua"};
    const bool each = detail == Detail::each_hold;
    return {.script = source.script(),
            .keys = each ? 3U : 2U,
            .words = each ? Command{config.key, config.queue_key, since_key(config), "1000"}
                          : Command{config.key, config.queue_key, "0"},
            .companion_optional = true,
            .vote_rule = VoteRule::survey};
}

/// Replies with enough of a string for `is_lock_value`.
inline Request string_start_request(std::string_view key) {
    return {.keys = 1, .words = {"GETRANGE", key, "0", "63"}};
}

/// Replies 1 for readers and permits, whose mode is the one member with the score 0.
inline Request mode_count_request(std::string_view key) {
    return {.keys = 1, .words = {"ZCOUNT", key, "0", "0"}};
}

/// A script gives a negative time for one that there is not.
inline std::optional<Millis> time_in(const Reply& reply) noexcept {
    return reply.number < 0 ? std::nullopt : std::optional{Millis{reply.number}};
}

/// Among the replies of one server or a quorum: null if a majority is free, and otherwise one with
/// the holder, and number of holders, that most servers name.
inline const Reply* holders_reply(const Result& result) noexcept {
    const std::span replies = replies_in(result);
    const Reply* best = nullptr;
    std::ptrdiff_t most = 0;
    std::size_t free = 0;
    for (const Reply& reply : replies) {
        const auto copies = std::count_if(replies.begin(), replies.end(), [&](const Reply& other) {
            return other[0].number == reply[0].number && other[2].text == reply[2].text;
        });
        if (reply[0].number == 0) {
            ++free;
        } else if (copies > most) {
            most = copies;
            best = &reply;
        }
    }
    return free < result.majority ? best : nullptr;
}

inline std::optional<Holder> holder_in(const Result& result) {
    const Reply* const best = holders_reply(result);
    if (best == nullptr) {
        return std::nullopt;
    }
    const Reply& row = *best;
    const auto reserved_for = owner_of_reservation(row[2].text);
    Holder holder{.token = row[2].text,
                  .ttl = time_in(row[3]),
                  .waiters = static_cast<std::size_t>(row[4].number),
                  .kind = static_cast<Holder::Kind>(row[1].number),
                  .count = static_cast<std::size_t>(row[0].number),
                  .owner = std::string{reserved_for.value_or(owner_in(row[2].text).value_or(""))},
                  .reserved = reserved_for.has_value(),
                  .limit = static_cast<std::size_t>(row[6].number)};
    for (const Reply& name : row[5].items) {
        holder.waiting.emplace_back(owner_of_waiter(name.text).value_or(""));
    }
    for (const Reply& hold : row[7].items) {
        holder.holders.push_back({hold[0].text, std::string{owner_in(hold[0].text).value_or("")},
                                  time_in(hold[1]), static_cast<std::size_t>(hold[2].number),
                                  time_in(hold[3])});
        holder.age = std::max(holder.age, holder.holders.back().age);
    }
    if (holder.reserved && !holder.holders.empty()) { // A reservation outlasts readers or permits.
        holder.token = holder.holders.back().token;
        holder.owner = holder.holders.back().owner;
        holder.reserved = false;
    }
    return holder;
}

/// Whether two inspections of a key found the same holder, or both found nobody. Among several
/// readers or permits, the token that lasts longest changes with each renewal, so only their number
/// counts.
inline bool same_holder(const std::optional<Holder>& one,
                        const std::optional<Holder>& other) noexcept {
    return one && other ? one->kind == other->kind && one->count == other->count &&
                              (one->count > 1 || one->token == other->token)
                        : !one && !other;
}

/// When the key will first have expired on one of the servers whose replies came at `now`.
inline Time first_expiry(const Result& result, Time now) noexcept {
    Time first = never;
    for (const Reply& reply : replies_in(result)) {
        if (reply[0].number > 0 && reply[3].number >= 0) {
            first =
                std::min(first, after(after(now, to_duration(Millis{reply[3].number})), Millis{1}));
        }
    }
    return first;
}

/// Why a lock is busy, for a timeout's message.
inline std::string explain(const Result& inspection) {
    const Reply* const best = holders_reply(inspection);
    if (best == nullptr) {
        return "it has come free since";
    }
    const Reply& row = *best;
    const auto kind = static_cast<Holder::Kind>(row[1].number);
    const std::string count = std::to_string(row[0].number);
    const std::string token = in_quotes(row[2].text);
    const std::string holder =
        kind == Holder::Kind::exclusive ? token
        : kind == Holder::Kind::shared  ? concat({count, " reader(s), last ", token})
        : kind == Holder::Kind::permits ? concat({count, " semaphore permit(s) of ",
                                                  std::to_string(row[6].number), ", last ", token})
                                        : "a value that is not a string or a lock";
    return row[3].number < 0 ? concat({"held by ", holder, ", which never expires"})
                             : concat({"held by ", holder, ", which expires in ",
                                       std::to_string(row[3].number), " ms"});
}

} // namespace redlock::detail
