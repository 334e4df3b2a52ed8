#pragma once

#include <redlock/detail/protocol/lua.hpp>

#include <string_view>

/// The Lua functions for waiters. Each part needs `basics`, and most need the parts above them.
namespace redlock::detail::lua {

/// The queue, a sorted set with two members for each waiter: its entry, scored by its ticket, and
/// 'at <name>', scored by the negated ticket. Without its key, scripts act as if it were empty.
inline constexpr std::string_view queue = R"lua(
    local queue = KEYS[2]

    -- A plain search is several times faster than a pattern over the long fields.
    local function parse(entry)
        local due, wants, start = entry:match('^1 (%d+) (%S+) ()')
        local space = due and entry:find(' ', start, true)
        if not space then return {entry = entry, due = 0} end
        local size
        if wants ~= 'x' and wants:find('^s%d+%*%d+$') then wants, size = wants:match('(.*)%*(.*)') end
        return {entry = entry, due = due + 0, wants = wants, size = size,
            address = entry:sub(start, space - 1), name = entry:sub(space + 1)}
    end

    -- The server does nothing else while a script runs, so each removes only so many waiters.
    local drops_left = 500
    local function drop(waiter)
        drops_left = drops_left - 1
        redis.call('ZREM', queue, waiter.entry, 'at ' .. (waiter.name or ''))
    end

    -- The first waiter that is not overdue for a check-in. Unless it is wanted `alone`, the entry
    -- behind it comes too. pcall, because the source of a migrating slot refuses to read a set
    -- that this script has just emptied.
    local function head(alone)
        while queue do
            -- What this script has no time left to look at stands in the way like a barrier.
            if drops_left <= 0 then return {wants = 'b', unseen = true} end
            local front = redis.pcall('ZRANGEBYSCORE', queue, '0', '+inf', 'LIMIT', '0', alone and '1' or '2')
            if not front[1] then return nil end
            local waiter = parse(front[1])
            waiter.behind = front[2]
            if waiter.due > millis() then return waiter end
            drop(waiter)
        end
    end
)lua";

/// What the key holds, and where a waiter stands.
inline constexpr std::string_view standing = R"lua(
    -- The key's string, or false if it has none. It is nil until it has been read.
    local value
    local function string_value()
        if value == nil then value = peek('GET', key) end
        return value
    end

    -- The mode of the key's holders, if they are readers or permits.
    local function group_mode()
        return ((peek('ZRANGE', key, 0, 0) or {})[1] or ''):match('^redlock 1 (%w+)')
    end

    -- Whether the present holder's release will serve the queue.
    local function hands_over()
        if not string_value() then return group_mode() end
        return value:sub(33, 33) == '+' and value:find('%X') == 33 or value:sub(1, 5) == 'next '
    end

    -- As text, which the server reads back as the same score.
    local function ticket_of(name)
        local score = queue and name ~= '' and redis.call('ZSCORE', queue, 'at ' .. name)
        return score and digits(-score)
    end
)lua";

/// Passing the key to a waiter for an exclusive hold. It needs only `basics` and `queue`.
inline constexpr std::string_view hand_over = R"lua(
    -- Tells a waiter to check in. False only if it is certainly gone: a refused publish proves
    -- nothing. PUBLISH also counts pattern subscribers, so there NUMSUB has the last word.
    local function wake(address)
        local kind, message, rest = address:match('^([sp])(%d+)()')
        if not kind then return true end
        local channel = key .. address:sub(rest)
        if kind == 's' then return redis.pcall('SPUBLISH', channel, message) ~= 0 end
        return redis.pcall('PUBLISH', channel, message) ~= 0
            and tonumber(redis.pcall('PUBSUB', 'NUMSUB', channel)[2]) ~= 0
    end

    -- Tells the waiter that has come first, if it can claim, to do so while the holder works. One
    -- whose claim will stand for another 50 ms is left alone, unless it has to learn that the holder's
    -- `ttl` may end before its next check-in.
    local function invite(entry, caller, ttl)
        local start = (entry or ''):match('^1 %d+ x ()[sp]0')
        local claimed = start and (ttl or 0) >= 1000
            and (tonumber(entry:sub(start + 1, start + 14)) or 0) > millis() + 50
        local space = start and not claimed and entry:find(' ', start, true)
        if space and not (caller and entry:sub(space + 1) == caller) then
            wake(entry:sub(start, space - 1))
        end
    end

    -- A reservation ends when its waiter is due, so any number of frozen waiters cost one delay.
    local function reservation_time(waiter) return digits(math.min(1000, waiter.due - millis())) end

    -- Gives the key, with its full ttl, to a waiter whose claim stands, and otherwise reserves it.
    -- early_claim.hpp is the waiter's half. A grant that has been published is never taken back,
    -- since a replica or another node may deliver a message that counted nobody here. So listeners
    -- are counted first. Returns the key's new string, or nothing if the waiter has gone.
    local function hand_over(waiter, caller)
        drop(waiter)
        -- The server writes to its clients in reverse order, so the urgent message goes last.
        invite(waiter.behind, caller, tonumber(waiter.address:sub(16, 26)))
        local kind, message, rest = waiter.address:match('^([sp])(0%d+)()')
        local written
        if kind and message:sub(1, 14) + 0 > millis() then
            local channel, shard = key .. waiter.address:sub(rest), kind == 's'
            local listeners = redis.pcall('PUBSUB', shard and 'SHARDNUMSUB' or 'NUMSUB', channel)[2]
            if (tonumber(listeners) or 0) > 0 then
                local proof = redis.sha1hex(waiter.name:sub(1, 32) .. message:sub(15))
                redis.call('SET', key, waiter.name, 'PX', message:sub(15, 25):match('^0*(%d+)'))
                written = waiter.name
                local sent = redis.pcall(shard and 'SPUBLISH' or 'PUBLISH', channel, message .. ' ' .. proof)
                if type(sent) == 'number' then return written end
            end
        end
        if not wake(waiter.address) then return written end
        redis.call('SET', key, 'next ' .. waiter.name, 'PX', reservation_time(waiter))
        return 'next ' .. waiter.name
    end
)lua";

/// Letting in waiters of every kind. It also needs `holds`.
inline constexpr std::string_view serve = R"lua(
    -- Set when the key's string is ours to replace. Overwriting it, unlike DEL and then SET, also
    -- works on the source of a migrating slot.
    local vacated = false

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

    local function dequeue(name)
        local ticket = ticket_of(name)
        if ticket then
            redis.call('ZREMRANGEBYSCORE', queue, ticket, ticket)
            redis.call('ZREM', queue, 'at ' .. name)
        end
    end

    -- Grants or reserves the key for each waiter in turn that fits, up to `caller`. A barrier ('b')
    -- is a writer that polls: it gets no reservation, and nobody passes it. The same goes for a
    -- waiter for several permits, but that one is woken when there is room for it.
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
            if waiter.wants == 'x' then
                local written = hand_over(waiter, caller)
                if written then
                    vacated, value = false, written
                    return waiter, true
                end
            else
                drop(waiter)
                if not waiter.size and wake(waiter.address) then
                    admit('next ' .. waiter.name, waiter.wants, reservation_time(waiter))
                    served = true
                end
            end
        end
    end
)lua";

} // namespace redlock::detail::lua
