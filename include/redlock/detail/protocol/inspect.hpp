#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/request.hpp>
#include <redlock/holder.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string>

/// An operator's view of a key, whoever holds it.
namespace redlock::detail {

/// Replies {number of holders, Holder::Kind, token, ttl, waiters}.
inline Request inspect_request(const LockConfig& config) {
    static constinit ScriptSource source{lua::holds, lua::queue, R"lua(
        local ttl = redis.call('PTTL', key)
        if ttl == -2 then return {0} end
        local waiters = 0
        for _, entry in ipairs(queue and peek('ZRANGEBYSCORE', queue, 0, '+inf') or {}) do
            if parse(entry).due > millis() then waiters = waiters + 1 end
        end
        local value = peek('GET', key)
        if value then return {1, 0, value, ttl, waiters} end
        local shared = group_mode()
        if not shared then return {1, 3, '', ttl, waiters} end
        local count = redis.call('ZCOUNT', key, digits(millis() + 1), '+inf')
        return {count, shared == 'r' and 1 or 2, redis.call('ZRANGE', key, -1, -1)[1], ttl, waiters}
    )lua"};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, config.queue_key},
            .companion_optional = true,
            .tally = Tally::survey};
}

/// Among the replies of one server or a quorum: nobody if a majority is free, and otherwise the
/// holder, and number of holders, that most servers name.
inline std::optional<Holder> holder_in(const Result& result) {
    const std::span replies =
        result.replies.empty() ? std::span{&result.reply, 1} : std::span{result.replies};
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
    if (best == nullptr || free >= result.majority) {
        return std::nullopt;
    }
    const Reply& row = *best;
    return Holder{.token = row[2].text,
                  .ttl = row[3].number < 0 ? std::nullopt : std::optional{Millis{row[3].number}},
                  .waiters = static_cast<std::size_t>(row[4].number),
                  .kind = static_cast<Holder::Kind>(row[1].number),
                  .count = static_cast<std::size_t>(row[0].number)};
}

/// Why a lock is busy, for a timeout's message.
inline std::string explain(const std::optional<Holder>& holder) {
    if (!holder) {
        return "it has come free since";
    }
    const std::string count = std::to_string(holder->count);
    std::string text = "held by ";
    switch (holder->kind) {
    case Holder::Kind::exclusive: text += in_quotes(holder->token); break;
    case Holder::Kind::shared:
        text += count + " reader(s), last " + in_quotes(holder->token);
        break;
    case Holder::Kind::permits:
        text += count + " semaphore permit(s), last " + in_quotes(holder->token);
        break;
    case Holder::Kind::other: text += "a value that is not a string or a lock"; break;
    }
    return text + (holder->ttl
                       ? ", which expires in " + std::to_string(holder->ttl->count()) + " ms"
                       : ", which never expires");
}

/// Removes the key and serves the queue. It is never sent twice, since the second would remove the
/// next holder's.
inline Request force_release_request(const LockConfig& config) {
    static constinit ScriptSource source{lua::holds, lua::queue, R"lua(
        local existed = redis.call('EXISTS', key)
        vacated = existed == 1
        pcall(serve)
        vacate()
        return existed
    )lua"};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, config.queue_key},
            .companion_optional = true,
            .repeatable = false,
            .tally = Tally::survey};
}

} // namespace redlock::detail
