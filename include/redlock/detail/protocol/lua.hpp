#pragma once

#include <string_view>

/// The Lua functions that scripts are built from. docs/internals/format.md describes what they
/// store.
///
/// Every script gets the lock's key, then perhaps one companion key; and the token and the mode,
/// then its own arguments. The mode is 'x' (exclusive), 'r' (shared) or 's<limit>' (a permit).
///
/// Other servers run these scripts too. A score or a count of subscribers may be a number or a
/// string, so it goes through `tonumber` or arithmetic, and a number in a reply must be an integer
/// in Lua 5.4 as well.
///
/// A script defines its functions anew each time it runs, and defining them all costs as much as
/// six commands. So they come in parts, and the scripts of a hand-over deal with their usual case
/// before the parts that it does not need. This file has the parts about holds, and lua_queue.hpp
/// those about waiters.
namespace redlock::detail::lua {

/// What every other part needs.
inline constexpr std::string_view basics = R"lua(
    local key, token, mode = KEYS[1], ARGV[1], ARGV[2] or 'x'

    local clock
    local function micros()
        if not clock then
            local time = redis.call('TIME')
            clock = time[1] * 1000000 + time[2]
        end
        return clock
    end
    -- In Lua 5.4 a quotient is a float, which a reply would not carry as an integer.
    local function millis() return math.floor((clock or micros()) / 1000) end
    -- Lua's own conversion keeps only 14 digits.
    local function digits(number) return string.format('%.0f', number) end

    -- A key of another type reads as nothing. Any other error, such as an ACL's, is raised.
    local function peek(...)
        local reply = redis.pcall(...)
        if type(reply) ~= 'table' or not reply.err then return reply end
        if reply.err:find('WRONGTYPE') then return false end
        return redis.call(...)
    end
)lua";

/// Who holds the key. An exclusive hold is a string. Readers and permits are a sorted set of tokens
/// scored by their end in server time, with one member, scored 0, that names the mode.
inline constexpr std::string_view holds = R"lua(
    local function holds(name)
        if mode == 'x' then return peek('GET', key) == name end
        return (tonumber(peek('ZSCORE', key, name)) or 0) > millis()
    end

    -- Drops members that have ended. The key ends with its last holder, or now if there is none.
    local function trim()
        redis.call('ZREMRANGEBYSCORE', key, 1, digits(millis()))
        redis.call('PEXPIREAT', key, digits(redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]))
    end

    -- A hold of several permits has a member for each, so that every release counts them alike.
    local function member(name, index) return index > 1 and '#' .. index .. ' ' .. name or name end

    local function size_of(name)
        local size = 1
        while mode ~= 'r' and peek('ZSCORE', key, member(name, size + 1)) do size = size + 1 end
        return size
    end

    local function add_members(name, size, ttl)
        local ends = digits(millis() + ttl + 1)
        for index = 1, size do redis.call('ZADD', key, 'GT', ends, member(name, index)) end
    end

    local function remove_members(name)
        for index = 1, size_of(name) do redis.call('ZREM', key, member(name, index)) end
    end

    -- Never shortens a hold, and always writes, so that a WAIT behind it has something to cover.
    local function prolong(name, ttl)
        if mode == 'x' then
            redis.call('PEXPIRE', key, digits(math.max(ttl, redis.call('PTTL', key))))
        else
            -- A full server refuses ZADD unless another write has come first.
            trim()
            add_members(name, size_of(name), ttl)
            trim()
        end
    end

    -- Moves a hold to our token, to last exactly `ttl`.
    local function take_over(name, ttl)
        if mode == 'x' then
            redis.call('SET', key, token, 'PX', digits(ttl))
        else
            add_members(token, size_of(name), ttl)
            remove_members(name)
            trim()
        end
    end
)lua";

} // namespace redlock::detail::lua
