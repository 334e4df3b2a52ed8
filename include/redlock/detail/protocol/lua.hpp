#pragma once

#include <string_view>

/// The Lua functions that scripts are built from. docs/format.md describes what they store.
///
/// Every script gets the lock's key, then perhaps one companion key; and the token and the mode,
/// then its own arguments. The mode is 'x' (exclusive), 'r' (shared) or 's<limit>' (a permit).
namespace redlock::detail::lua {

/// Who holds the key. An exclusive hold is a string. Readers and permits are a sorted set of tokens
/// scored by their end in server time, with one member, scored 0, that names the mode.
inline constexpr std::string_view holds = R"lua(
    local key, token, mode = KEYS[1], ARGV[1], ARGV[2] or 'x'

    local clock, clock_millis
    local function micros()
        if not clock then
            local time = redis.call('TIME')
            clock = time[1] * 1000000 + time[2]
        end
        return clock
    end
    local function millis()
        clock_millis = clock_millis or math.floor(micros() / 1000)
        return clock_millis
    end
    -- Lua's own conversion keeps only 14 digits.
    local function digits(number) return string.format('%.0f', number) end

    -- A key of another type reads as nothing. Any other error, such as an ACL's, is raised.
    local function peek(...)
        local reply = redis.pcall(...)
        if type(reply) ~= 'table' or not reply.err then return reply end
        if reply.err:find('WRONGTYPE') then return false end
        return redis.call(...)
    end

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

/// The queue, a sorted set with two members for each waiter: its entry, scored by its ticket, and
/// 'at <name>', scored by the negated ticket. Without its key, scripts act as if it were empty.
inline constexpr std::string_view queue = R"lua(
    local queue = KEYS[2]
    -- Set when the key's string is ours to replace. Overwriting it, unlike DEL and then SET, also
    -- works on the source of a migrating slot.
    local vacated = false
    -- The key's string, or false if it has none. It is nil until it has been read.
    local value

    local function string_value()
        if value == nil then value = peek('GET', key) end
        return value
    end

    local function has_room(wants, size)
        if value and not vacated then return false end
        if vacated or redis.call('EXISTS', key) == 0 then return true end
        if wants == 'x' or not peek('ZSCORE', key, 'redlock 1 ' .. wants) then return false end
        local limit = tonumber(wants:sub(2))
        return not limit or redis.call('ZCOUNT', key, digits(millis() + 1), '+inf') + (size or 1) <= limit
    end

    local function vacate()
        if vacated then
            vacated, value = false, false
            redis.call('DEL', key)
        end
    end

    -- `ttl` is in digits.
    local function admit(name, wants, ttl, size)
        if wants == 'x' then
            redis.call('SET', key, name, 'PX', ttl)
            vacated, value = false, name
        else
            vacate()
            redis.call('ZADD', key, 0, 'redlock 1 ' .. wants)
            add_members(name, size or 1, ttl)
            trim()
        end
    end

    local function parse(entry)
        local due, wants, address, rest = entry:match('^1 (%d+) ([^ ]+) ([^ ]+) ()')
        if not due then return {entry = entry, due = 0} end
        local size
        if wants ~= 'x' and wants:find('^s%d+%*%d+$') then wants, size = wants:match('(.*)%*(.*)') end
        return {entry = entry, due = due + 0, wants = wants, size = size, address = address,
            name = entry:sub(rest)}
    end

    -- The server does nothing else while a script runs, so each removes only so many waiters.
    local drops_left = 500
    local function drop(waiter)
        drops_left = drops_left - 1
        redis.call('ZREM', queue, waiter.entry, 'at ' .. (waiter.name or ''))
    end

    -- The entry behind the waiter that `head` has found.
    local second

    -- The first waiter that is not overdue for a check-in. pcall, because the source of a
    -- migrating slot refuses to read a set that this script has just emptied.
    local function head()
        while queue do
            -- What this script has no time left to look at stands in the way like a barrier.
            if drops_left <= 0 then return {wants = 'b', unseen = true} end
            local front = redis.pcall('ZRANGEBYSCORE', queue, '0', '+inf', 'LIMIT', '0', '2')
            if not front[1] then return nil end
            local waiter = parse(front[1])
            second = front[2]
            if waiter.due > millis() then return waiter end
            drop(waiter)
        end
    end

    local function ticket_of(name)
        local score = queue and name ~= '' and redis.call('ZSCORE', queue, 'at ' .. name)
        return score and digits(-score)
    end

    local function dequeue(name)
        local ticket = ticket_of(name)
        if ticket then
            redis.call('ZREMRANGEBYSCORE', queue, ticket, ticket)
            redis.call('ZREM', queue, 'at ' .. name)
        end
    end

    -- Tells a waiter to check in. False only if it is certainly gone: a refused publish proves
    -- nothing. PUBLISH also counts pattern subscribers, so there NUMSUB has the last word.
    local function wake(address)
        local kind, message, rest = address:match('^([sp])(%d+)()')
        if not kind then return true end
        local channel = key .. address:sub(rest)
        if kind == 's' then return redis.pcall('SPUBLISH', channel, message) ~= 0 end
        return redis.pcall('PUBLISH', channel, message) ~= 0
            and redis.pcall('PUBSUB', 'NUMSUB', channel)[2] ~= 0
    end

    -- Tells the waiter that has come first, if it can claim, to do so while the holder works.
    local function invite(entry, caller)
        local address, rest = (entry or ''):match('^1 %d+ x ([sp]0[^ ]+) ()')
        if address and not (caller and entry:sub(rest) == caller) then wake(address) end
    end

    -- Gives the key, with its full ttl, to a waiter whose claim stands. early_claim.hpp is the
    -- waiter's half. A grant that has been published is never taken back, since a replica or
    -- another node may deliver a message that counted nobody here. So listeners are counted first.
    local function grant(waiter)
        local kind, message, rest = waiter.address:match('^([sp])(0%d+)()')
        if not kind or tonumber(message:sub(1, 14)) <= millis() then return false end
        local channel, shard = key .. waiter.address:sub(rest), kind == 's'
        local count = redis.pcall('PUBSUB', shard and 'SHARDNUMSUB' or 'NUMSUB', channel)[2]
        if not count or count == 0 then return false end
        local proof = redis.sha1hex(waiter.name:sub(1, 32) .. message:sub(15))
        admit(waiter.name, 'x', digits(message:sub(15, 25)))
        local sent = redis.pcall(shard and 'SPUBLISH' or 'PUBLISH', channel, message .. ' ' .. proof)
        return type(sent) == 'number'
    end

    -- Grants or reserves the key for each waiter in turn that fits, up to `caller`. A reservation
    -- ends when its waiter is due, so any number of frozen waiters cost one delay in all. A barrier
    -- ('b') is a writer that polls: it gets no reservation, and nobody passes it. The same
    -- goes for a waiter for several permits, but that one is woken when there is room for it.
    -- Returns the last waiter that it looked at, if any, and whether it served anyone.
    local function serve(caller)
        local served = false
        while true do
            local waiter = head()
            if not waiter or waiter.name == caller or waiter.wants == 'b'
                or not has_room(waiter.wants, waiter.size) or waiter.size and wake(waiter.address) then
                if served and waiter then invite(waiter.entry, caller) end
                return waiter, served
            end
            drop(waiter)
            -- The server writes to its clients in reverse order, so the urgent message goes last.
            if waiter.wants == 'x' then invite(second, caller) end
            local granted = waiter.wants == 'x' and grant(waiter)
            if granted or not waiter.size and wake(waiter.address) then
                if not granted then
                    local left = digits(math.min(1000, waiter.due - millis()))
                    admit('next ' .. waiter.name, waiter.wants, left)
                end
                if waiter.wants == 'x' then return waiter, true end
                served = true
            end
        end
    end

    -- The mode of the key's holders, if they are readers or permits.
    local function group_mode()
        return ((peek('ZRANGE', key, 0, 0) or {})[1] or ''):match('^redlock 1 (%w+)')
    end

    -- Whether the present holder's release will serve the queue.
    local function hands_over()
        if not string_value() then return group_mode() end
        return value:find('^next ') or value:sub(1, 33):find('^%x+%+$')
    end
)lua";

} // namespace redlock::detail::lua
