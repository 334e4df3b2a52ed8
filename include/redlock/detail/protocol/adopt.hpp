#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua_queue.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <string_view>

/// The requests that make a hold out of one that exists.
namespace redlock::detail {

/// Replaces the writer `previous` by the reader `token`, and lets in the readers that are next in
/// the queue. Safe to repeat.
inline Request downgrade_request(const LockConfig& config, std::string_view token,
                                 std::string_view previous) {
    static constinit ScriptSource source{lua::basics,    lua::holds, lua::queue, lua::standing,
                                         lua::hand_over, lua::serve, R"lua(
        if holds(token) then
            prolong(token, tonumber(ARGV[3]))
            return 1
        end
        if peek('GET', key) ~= ARGV[4] then return 0 end
        vacated = true
        admit(token, mode, ARGV[3])
        pcall(serve)
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, config.queue_key, token, config.kind.mode, config.expiry_text(),
                      previous},
            .companion_optional = true};
}

/// Moves the hold of `previous` to `token`. Safe to repeat.
inline Request adopt_request(const LockConfig& config, std::string_view token,
                             std::string_view previous) {
    if (config.kind.from_writer) {
        return downgrade_request(config, token, previous);
    }
    static constinit ScriptSource source{lua::basics, lua::holds, R"lua(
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
            .words = {config.key, token, config.kind.mode, config.expiry_text(), previous}};
}

} // namespace redlock::detail
