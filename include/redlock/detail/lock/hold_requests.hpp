#pragma once

#include <redlock/detail/lock/lua.hpp>
#include <redlock/detail/lock/terms.hpp>
#include <redlock/detail/net/request.hpp>

#include <string_view>

/// The requests that keep, fence and end a hold. All are safe to repeat.
namespace redlock::detail {

/// Makes the hold last at least `ttl` from now. No: it is not ours.
inline Request renew_request(const Terms& terms, std::string_view token, std::string_view ttl) {
    static constinit ScriptSource source{lua::holds, R"lua(
        if not holds(token) then return 0 end
        prolong(token, tonumber(ARGV[3]))
        return 1
    )lua"};
    return {.key = terms.key,
            .script = source.script(),
            .keys = 1,
            .words = {terms.key, token, terms.kind.mode, ttl}};
}

/// The reply of a release that reserved the key for a waiter.
inline constexpr int handed_over = 2;

/// Ends whatever `token` has: a hold, a reservation, and the place in the queue of `waiter`, if one
/// is named. Serves whoever is next. No: it had no hold.
inline Request release_request(const Terms& terms, std::string_view token,
                               std::string_view waiter = {}) {
    if (!terms.serves_queue() && waiter.empty()) {
        static constinit ScriptSource plain{R"lua(
            local value = redis.pcall('GET', KEYS[1])
            if value == ARGV[1] then return redis.call('DEL', KEYS[1]) end
            if type(value) == 'table' and not value.err:find('WRONGTYPE') then return value end
            return 0
        )lua"};
        return {.key = terms.key, .script = plain.script(), .keys = 1, .words = {terms.key, token}};
    }
    static constinit ScriptSource source{R"lua(
        -- The usual case comes before the functions, which take time to define.
        if not ARGV[2] and KEYS[2] and redis.call('EXISTS', KEYS[2]) == 0
            and redis.pcall('GET', KEYS[1]) == ARGV[1] then
            return redis.call('DEL', KEYS[1])
        end
    )lua",
                                         lua::holds, lua::queue, R"lua(
        local name = ARGV[3] or ''
        local held = holds(token)
        local first = name ~= '' and head()
        local was_first = first and first.name == name
        dequeue(name)
        if mode == 'x' then
            vacated = held or holds('next ' .. token)
        elseif (peek('ZREM', key, token, 'next ' .. token) or 0) > 0 then
            trim()
        end

        -- Trouble with the queue must not keep the key locked. Its waiters check in anyway.
        local ok, waiter, served = pcall(serve)
        vacate()
        -- The waiter that is now first must learn that it has to poll.
        if ok and waiter and was_first and not served and not hands_over() then ring(waiter) end
        return held and (served and 2 or 1) or 0
    )lua"};
    Request request{.key = terms.key,
                    .script = source.script(),
                    .keys = 2,
                    .words = {terms.key, terms.queue_key, token},
                    .companion_optional = true};
    if (terms.kind.shared() || !waiter.empty()) {
        request.words.add(terms.kind.mode);
        request.words.add(waiter);
    }
    return request;
}

namespace lua {

/// Sets the counter, the last key, to the next fence; or, given a floor, to at least that. Server
/// time keeps fences rising after the counter has expired or been lost.
inline constexpr std::string_view draw_fence = R"lua(
    local counter, floor = KEYS[#KEYS], tonumber(ARGV[3])
    local last = tonumber(redis.call('GET', counter)) or 0
    local fence = floor > 0 and math.max(last, floor) or math.max(last + 1, micros())
    local expiry = math.max(fence, micros()) / 1000 + 60000
    redis.call('SET', counter, digits(fence), 'PXAT', digits(expiry))
    return fence
)lua";

} // namespace lua

/// Replies with a fence. No: the hold is not ours.
inline Request fence_request(const Terms& terms, std::string_view token, std::string_view counter,
                             std::string_view floor) {
    static constinit ScriptSource source{lua::holds, "if not holds(token) then return 0 end",
                                         lua::draw_fence};
    return {.key = terms.key,
            .script = source.script(),
            .keys = 2,
            .words = {terms.key, counter, token, terms.kind.mode, floor}};
}

/// Replies with a fence without looking at the lock's key, for a slot that is half migrated.
inline Request unchecked_fence_request(const Terms& terms, std::string_view counter) {
    static constinit ScriptSource source{lua::holds, lua::draw_fence};
    return {
        .key = terms.key, .script = source.script(), .keys = 1, .words = {counter, "", "", "0"}};
}

} // namespace redlock::detail
