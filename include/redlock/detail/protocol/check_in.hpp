#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <string_view>

/// The scripts that begin a hold where a plain SET will not do.
namespace redlock::detail {

/// Who checks in. An empty `name` only tries for the lock, and joins no queue. A name other than
/// the token is a barrier: a writer that polls, and holds back the readers behind it.
struct Waiter {
    std::string_view name;
    std::string_view ticket;       ///< Its place, to get back after being taken for dead; or "0".
    std::string_view wake_address; ///< Where a release can tell it of its turn; or empty.
    Millis due_in;                 ///< It is taken for dead unless it checks in again by then.
};

/// What a check-in that is refused tells its waiter.
struct Advice {
    enum class Pace {
        wait,    ///< A release will wake it.
        poll,    ///< Nobody will wake it.
        at_once, ///< Dead waiters are still in the way, and each check-in removes some.
    };

    explicit Advice(const Reply& reply) noexcept
        : ticket{reply[1].number}, holder_ends_in{reply[2].number},
          pace{static_cast<Pace>(reply[3].number)}, server_micros{reply[4].number} {}

    std::int64_t ticket;   ///< Zero if it has no place in the queue.
    Millis holder_ends_in; ///< Negative if that is not known.
    Pace pace;
    std::int64_t server_micros; ///< The server's time; zero if it has no place in the queue.
};

/// Takes the lock if it is ours, reserved for us, or has room with nobody ahead. Otherwise joins
/// the queue or keeps the place there. Safe to repeat.
/// Replies {1}, or with the fields of `Advice`.
inline Request check_in_request(const LockConfig& config, std::string_view token, Waiter waiter) {
    static constinit ScriptSource source{R"lua(
        -- The lock stands idle until this is done, so it comes before the functions are defined.
        if ARGV[2] == 'x' and redis.pcall('GET', KEYS[1]) == 'next ' .. ARGV[1] then
            redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
            return {1}
        end
    )lua",
                                         lua::holds, lua::queue, R"lua(
        local ttl, name, ticket, address = tonumber(ARGV[3]), ARGV[4], ARGV[5], ARGV[6]
        if mode ~= 'x' and holds('next ' .. token) then
            take_over('next ' .. token, ttl)
            return {1}
        end
        if holds(token) then
            prolong(token, ttl)
            return {1}
        end

        local barrier = name ~= '' and name ~= token
        local first = serve(name)
        local our_turn = not first or first.name == name or first.unseen and name == ''
        if (our_turn or barrier) and has_room(mode) then
            admit(token, mode, ttl)
            if first then
                dequeue(name)
                serve()
            end
            return {1}
        end
        if name == '' or not queue then
            -- Changes nothing, but a replica or a full server refuses it: neither is "busy".
            if redis.call('EXISTS', key) == 1 then redis.call('SET', key, '', 'NX', 'PX', 1) end
            return {0, 0, -1, 1}
        end

        local place = ticket_of(name)
        if place then
            redis.call('ZREMRANGEBYSCORE', queue, place, place)
        elseif ticket ~= '0' and redis.call('ZCOUNT', queue, ticket, ticket) == 0 then
            place = ticket
        else
            local last = redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2] or 0
            place = digits(math.max(micros(), last + 1))
        end
        local due = digits(millis() + ARGV[7])
        local entry = {'1', due, barrier and 'b' or mode, address == '' and '-' or address, name}
        redis.call('ZADD', queue, place, table.concat(entry, ' '), '-' .. place, 'at ' .. name)
        redis.call('PEXPIRE', queue, digits(math.max(2000, ARGV[7], redis.call('PTTL', queue))))

        local ends_in = redis.call('PTTL', key)
        if mode:sub(1, 1) == 's' then
            local after = digits(millis() + 1)
            local soonest = peek('ZRANGEBYSCORE', key, after, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
            if soonest and soonest[2] then ends_in = math.min(ends_in, soonest[2] - millis()) end
        end
        local must_poll = first and first.wants == 'b' or our_turn and not hands_over()
        local pace = first and first.unseen and 2 or must_poll and 1 or 0
        return {0, tonumber(place), ends_in, pace, micros()}
    )lua"};
    Request request{.script = source.script(),
                    .keys = 2,
                    .words = {config.key, config.queue_key, token, config.kind.mode,
                              config.ttl_text(), waiter.name, waiter.ticket, waiter.wake_address,
                              std::to_string(waiter.due_in.count())},
                    .companion_optional = true};
    if (!config.serves_queue() && waiter.name.empty()) {
        request.drop_companion();
    }
    return request;
}

/// Moves the hold of `previous` to `token`. Safe to repeat.
inline Request adopt_request(const LockConfig& config, std::string_view token,
                             std::string_view previous) {
    static constinit ScriptSource source{lua::holds, R"lua(
        local ttl, previous = tonumber(ARGV[3]), ARGV[4]
        if holds(token) then
            prolong(token, ttl)
        elseif not holds(previous) then
            return 0
        elseif mode == 'x' then
            take_over(previous, math.max(ttl, redis.call('PTTL', key)))
        elseif redis.call('ZSCORE', key, 'redlock 1 ' .. mode) then
            take_over(previous, math.max(ttl, redis.call('ZSCORE', key, previous) - millis()))
        else
            return 0
        end
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 1,
            .words = {config.key, token, config.kind.mode, config.ttl_text(), previous}};
}

} // namespace redlock::detail
