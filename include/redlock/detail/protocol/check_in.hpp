#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua_queue.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <string_view>

/// The requests that begin a hold. A check-in is one script that takes the lock if it can, and
/// otherwise joins the server's queue or keeps its place there.
namespace redlock::detail {

/// Who checks in. An empty `name` only tries for the lock, and joins no queue. A name other than
/// the token is a poller's. If that is a writer, its entry is a barrier to the readers behind it.
struct QueueEntry {
    std::string_view name;
    std::string_view ticket;       ///< Its place, to get back after being taken for dead; or "0".
    std::string_view wake_address; ///< Where a release can tell it of its turn; or empty.
    Millis due_in;                 ///< It is taken for dead unless it checks in again by then.
    Millis claim_for{0};           ///< How long the check-in stands as a claim, if it can be one.
};

/// What a check-in that is refused tells its waiter.
struct Refusal {
    enum class Pace {
        wait,    ///< A release will wake it.
        poll,    ///< Nobody will wake it.
        at_once, ///< Dead waiters are still in the way, and each check-in removes some.
    };

    explicit Refusal(const Reply& reply)
        : ticket{reply[1].number}, holder_ends_in{reply[2].number}, pace{static_cast<Pace>(
                                                                        reply[3].number)},
          server_micros{reply[4].number}, obstacle{reply[5].text} {}

    std::int64_t ticket;   ///< Zero if it has no place in the queue.
    Millis holder_ends_in; ///< Negative if that is not known.
    Pace pace;
    std::int64_t server_micros; ///< The server's time; zero if it has no place in the queue.
    /// For a waiter that polls: the start of the key's string, or else of the first waiter's name.
    std::string obstacle;
};

/// The plain recipe. Its other half, the compare-and-delete, is in release.hpp.
inline Request set_request(const LockConfig& config, std::string_view token) {
    return {.keys = 1, .words = {"SET", config.key, token, "NX", "PX", config.expiry_text()}};
}

/// The plain SET, for a poller that also wants to know who keeps it out. It needs no more than the
/// plain recipe's ACL. Replies as a check-in does.
inline Request watchful_set_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{R"lua(
        if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return {1} end
        local value = redis.pcall('GET', KEYS[1])
        return {0, 0, -1, 1, 0, type(value) == 'string' and value:sub(1, 38) or ''}
    )lua"};
    return {
        .script = source.script(), .keys = 1, .words = {config.key, token, config.expiry_text()}};
}

/// Takes the lock if it is ours, reserved for us, or has room with nobody ahead. Otherwise joins
/// the queue or keeps the place there. Safe to repeat.
/// Replies {1}, or with the fields of `Refusal`.
inline Request check_in_request(const LockConfig& config, std::string_view token,
                                QueueEntry waiter) {
    static constinit ScriptSource source{R"lua(
        -- The lock stands idle until this is done, so it comes before the functions are defined.
        local seen = ARGV[2] == 'x' and redis.pcall('GET', KEYS[1])
        if seen == 'next ' .. ARGV[1] then
            redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
            return {1}
        end
    )lua",     lua::basics,    lua::queue, lua::standing, R"lua(
        local name, ticket, address = ARGV[4], ARGV[5], ARGV[6]
        local polls = name ~= '' and name ~= token
        local barrier = polls and mode == 'x'
        local size = mode ~= 'x' and tonumber(ARGV[8])
        local first, our_turn, passes
        if type(seen) == 'string' then value = seen end
        if value and value ~= token then
            -- Someone else has the key to itself, so all that is left to do is to wait.
            first = head(true)
            our_turn = not first or first.name == name
        else
    )lua",
                                         lua::holds, lua::hand_over, lua::serve, R"lua(
            local ttl = tonumber(ARGV[3])
            local reservation = mode ~= 'x' and 'next ' .. (polls and name or token)
            local reserved = reservation and holds(reservation)
            if reserved and not size then
                take_over(reservation, ttl)
                return {1}
            elseif reserved then
                -- Version 0.1.0 reserves one member for a waiter for several permits, which only lets it try.
                remove_members(reservation)
                trim()
            end
            if value or holds(token) then
                prolong(token, ttl)
                return {1}
            end

            first = reserved and head() or serve(name)
            our_turn = reserved or not first or first.name == name or first.unseen and name == ''
            -- A reader that polls joins the queue only after writers have had turns, so it goes
            -- ahead of the barriers of writers that poll.
            passes = polls and mode == 'r' and first and first.wants == 'b' and not first.unseen
            if (our_turn or barrier or passes) and has_room(mode, size) then
                admit(token, mode, ARGV[3], size)
                if first then
                    dequeue(name)
                    serve()
                end
                return {1}
            end
        end
        local obstacle = address == '' and
            (string_value() or first and first.wants ~= 'b' and first.name or ''):sub(1, 38) or nil
        if name == '' or not queue then
            -- Changes nothing, but a replica or a full server refuses it: neither is "busy".
            if redis.call('EXISTS', key) == 1 then redis.call('SET', key, '', 'NX', 'PX', 1) end
            return {0, 0, -1, 1, 0, obstacle}
        end

        local place, follows_own = ticket_of(name)
        if place then redis.call('ZREMRANGEBYSCORE', queue, place, place) end
        if passes then
            place = digits(ticket_of(first.name) - 1)
        elseif not place then
            local last = redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')
            local back, channel = (last[2] or 0) + 0, address:match(':.*')
            local free = ticket ~= '0' and (ticket + 0 > back or redis.call('ZCOUNT', queue, ticket, ticket) == 0)
            place = free and ticket or digits(math.max(micros(), back + 1))
            follows_own = channel and last[1] and place + 0 > back and last[1]:find(channel .. ' ', 1, true)
        end
        -- For mode 'x', ARGV[8] is how many milliseconds an early claim stands, and otherwise it is a
        -- number of permits. The claim's end goes into the address, as `ClaimDigits` describes.
        -- Behind a waiter of its own Client a claim adds little risk. If that process freezes, the
        -- waiter ahead usually holds up the queue until the claim has run out.
        if (our_turn or follows_own) and mode == 'x' and ARGV[8] then
            address = ('%s%014.0f%s'):format(address:sub(1, 1), millis() + ARGV[8], address:sub(16))
        end
        local due = digits(millis() + ARGV[7])
        local entry = '1 ' .. due .. ' ' .. (barrier and 'b' or mode) .. (size and '*' .. size or '') .. ' '
            .. (address == '' and '-' or address) .. ' ' .. name
        redis.call('ZADD', queue, place, entry, '-' .. place, 'at ' .. name)
        -- With a little to spare, most check-ins of a busy queue need not write its expiry.
        local keep_for = math.max(ARGV[7] + 0, 2000)
        if redis.call('PTTL', queue) < keep_for then redis.call('PEXPIRE', queue, digits(keep_for + 50)) end

        local ends_in = redis.call('PTTL', key)
        if mode ~= 'x' and mode ~= 'r' then
            local after = digits(millis() + 1)
            local soonest = peek('ZRANGEBYSCORE', key, after, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
            if soonest and soonest[2] then ends_in = math.min(ends_in, soonest[2] - millis()) end
        end
        local must_poll = first and first.wants == 'b' or our_turn and not hands_over()
        local pace = first and first.unseen and 2 or must_poll and 1 or 0
        return {0, tonumber(place), ends_in, pace, micros(), obstacle}
    )lua"};
    Request request{.script = source.script(),
                    .keys = 2,
                    .words = {config.key, config.queue_key, token, config.kind.mode,
                              config.expiry_text(), waiter.name, waiter.ticket, waiter.wake_address,
                              std::to_string(waiter.due_in.count())},
                    .companion_optional = true};
    if (waiter.claim_for > Millis::zero()) {
        request.words.add(std::to_string(waiter.claim_for.count()));
    } else if (config.kind.permits > 1) {
        request.words.add(std::to_string(config.kind.permits));
    }
    if (!config.serves_queue() && waiter.name.empty()) {
        request.drop_companion();
    }
    return request;
}

} // namespace redlock::detail
