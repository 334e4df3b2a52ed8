#pragma once

#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua_queue.hpp>
#include <redlock/detail/protocol/retry.hpp>
#include <redlock/detail/protocol/token.hpp>

#include <string>
#include <string_view>

namespace redlock::detail {

/// The plain recipe's release: delete the key only if it still holds our token.
inline Request compare_and_delete_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{R"lua(
        local value = redis.pcall('GET', KEYS[1])
        if value == ARGV[1] then return redis.call('DEL', KEYS[1]) end
        if type(value) == 'table' and not value.err:find('WRONGTYPE') then return value end
        return 0
    )lua"};
    return {.script = source.script(), .keys = 1, .words = {config.key, token}};
}

/// Ends whatever `token` has: a hold, a reservation, and the place in the queue of `waiter`, if one
/// is named. Serves whoever is next. It is safe to repeat.
/// Replies 0 if the token had no hold, 2 if the key has gone to a waiter, and otherwise 1.
inline Request release_request(const LockConfig& config, std::string_view token,
                               std::string_view waiter = {}) {
    // A writer that polls serves the queue too, or it could keep a reader out for ever.
    if (!config.serves_queue() && !config.kind.bars_readers && waiter.empty()) {
        return compare_and_delete_request(config, token);
    }
    static constinit ScriptSource source{R"lua(
        -- The usual case comes before the functions, which take time to define.
        -- Under the plain recipe's ACL, which refuses EXISTS, it is the only case.
        local ours = not ARGV[2] and redis.pcall('GET', KEYS[1]) == ARGV[1]
        if ours and not (KEYS[2] and redis.pcall('EXISTS', KEYS[2]) == 1) then
            return redis.call('DEL', KEYS[1])
        end
    )lua",     lua::basics,   lua::queue, lua::hand_over, R"lua(
        -- The next most usual: the first waiter wants the key to itself, and is still there.
        if ours then
            local ok, written = pcall(function()
                local waiter = head()
                return waiter and waiter.wants == 'x' and hand_over(waiter)
            end)
            if ok and written then return 2 end
        end
    )lua",
                                         lua::holds, lua::standing, lua::serve, R"lua(
        local name = ARGV[3] or ''
        local held = ours or holds(token)
        local first = name ~= '' and head()
        local was_first = first and first.name == name
        dequeue(name)
        if mode == 'x' then
            vacated = held or holds('next ' .. token)
        elseif (peek('ZREM', key, token, 'next ' .. token, 'next ' .. name) or 0) > 0 then
            remove_members(token)
            trim()
        end

        -- Trouble with the queue must not keep the key locked. Its waiters check in anyway.
        local ok, waiter, served = pcall(serve)
        vacate()
        -- The waiter that is now first must learn that it has to poll.
        if ok and waiter and waiter.address and was_first and not served and not hands_over() then
            wake(waiter.address)
        end
        return held and (served and 2 or 1) or 0
    )lua"};
    Request request{.script = source.script(),
                    .keys = 2,
                    .words = {config.key, config.queue_key, token},
                    .companion_optional = true};
    if (config.kind.shared() || !waiter.empty()) {
        request.words.add(config.kind.mode);
        request.words.add(waiter);
    }
    return request;
}

/// The release of a hold that is younger than its `min_hold`. It leaves the key for `left` longer,
/// under a token that nobody has, so that no late renewal can prolong it. Replies as a release
/// does.
inline Request linger_request(const LockConfig& config, std::string_view token, Millis left) {
    static constinit ScriptSource source{lua::basics, lua::holds, lua::queue, lua::hand_over, R"lua(
        local previous, left = ARGV[3], tonumber(ARGV[4])
        if not holds(previous) then return 0 end
        -- It never makes the key last longer. The plain recipe's ACL refuses PTTL.
        local remaining = mode == 'x' and tonumber(redis.pcall('PTTL', key)) or left
        if mode ~= 'x' then remaining = redis.call('ZSCORE', key, previous) - millis() end
        take_over(previous, remaining > 0 and math.min(left, remaining) or left)
        -- The first waiter must learn when the key ends, since no release will tell it.
        local ok, first = pcall(head)
        if ok and first and first.address then wake(first.address) end
        return 1
    )lua"};
    Request request{.script = source.script(),
                    .keys = 2,
                    .words = {config.key, config.queue_key, retired(token), config.kind.mode, token,
                              std::to_string(left.count())},
                    .companion_optional = true};
    if (!config.serves_queue()) {
        request.drop_companion();
    }
    return request;
}

/// Removes the key and serves the queue. It is never sent twice, since the second would remove the
/// next holder's.
inline Request force_release_request(const LockConfig& config) {
    static constinit ScriptSource source{lua::basics,    lua::holds, lua::queue, lua::standing,
                                         lua::hand_over, lua::serve, R"lua(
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
            .vote_rule = VoteRule::survey};
}

/// Ends the hold of `token`, of whatever kind it is, and serves the queue. It is never sent twice,
/// since the second would say that there was no such hold.
inline Request revoke_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{lua::basics,    lua::holds, lua::queue, lua::standing,
                                         lua::hand_over, lua::serve, R"lua(
        mode = group_mode() or 'x'
        -- The further members of a hold of several permits are no tokens.
        if not holds(token) or mode ~= 'x' and token:sub(1, 1) == '#' then return 0 end
        if mode == 'x' then
            vacated = true
        else
            remove_members(token)
            trim()
        end
        pcall(serve)
        vacate()
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, config.queue_key, token},
            .companion_optional = true,
            .repeatable = false,
            .vote_rule = VoteRule::survey,
            .follow_up = {forget_age_request(config, token)}};
}

inline constexpr const char* unconfirmed_release_text =
    "the key is gone, but no reply shows that this release removed it";

enum class ReleaseOutcome {
    released,
    handed_over, ///< Released, and the key is granted to a waiter or reserved for one.
    taken,       ///< The key was not ours, although the hold had seemed valid.
    unconfirmed, ///< The key is gone, but an earlier try or its ttl may have removed it.
    failed,      ///< No answer came.
};

/// Reads the result, which came at `now`, of the release of a hold that was valid until then.
inline ReleaseOutcome release_outcome(const Result& result, Time now, Time valid_until) noexcept {
    if (result.fault) {
        return ReleaseOutcome::failed;
    }
    if (result.yes) {
        return result.reply.number == 2 ? ReleaseOutcome::handed_over : ReleaseOutcome::released;
    }
    return !result.unsure && now < valid_until ? ReleaseOutcome::taken
                                               : ReleaseOutcome::unconfirmed;
}

} // namespace redlock::detail
