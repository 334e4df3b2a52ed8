#pragma once

#include <redlock/detail/protocol/renew.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

namespace lua {

/// Sets the counter, the last key, to the next fence; or, given a floor, to at least that. Server
/// time keeps fences rising after the counter has expired or been lost.
inline constexpr std::string_view draw_fence = R"lua(
    local counter, floor = KEYS[#KEYS], tonumber(ARGV[3])
    local last = tonumber(redis.call('GET', counter)) or 0
    local fence = floor > 0 and math.max(last, floor) or math.max(last + 1, micros())
    local ahead = math.max(fence - micros(), 0) / 1000
    redis.call('SET', counter, digits(fence), 'PX', digits(ahead + 60000))
    return fence
)lua";

} // namespace lua

inline std::string fence_key(const LockConfig& config) {
    return config.key + companion_suffix(config.key, "fence");
}

/// Replies with a fence, or with 0 if the hold is not ours.
inline Request fence_request(const LockConfig& config, std::string_view token,
                             std::string_view counter, std::string_view floor) {
    static constinit ScriptSource source{lua::basics, lua::holds,
                                         "if not holds(token) then return 0 end", lua::draw_fence};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, counter, token, config.kind.mode, floor},
            .replicas = config.replicas,
            .grants = true};
}

/// Replies with a fence without looking at the lock's key, for a slot that is half migrated.
inline Request unchecked_fence_request(const LockConfig& config, std::string_view counter) {
    static constinit ScriptSource source{lua::basics, lua::draw_fence};
    return {.script = source.script(),
            .keys = 1,
            .words = {counter, "", "", "0"},
            .replicas = config.replicas,
            .grants = true};
}

/// Draws a fence for a hold, by the deadline of `exchange`. It gives zero if there is none, and the
/// exchange's result then says why. On a quorum, `fence` may be the largest that a majority has
/// drawn for the hold already.
inline REDLOCK_COROUTINE Task<std::int64_t> draw_fence(Operation& operation,
                                                       const LockConfig& config,
                                                       std::string_view token, Exchange& exchange,
                                                       std::int64_t fence = 0) {
    const std::string counter = fence_key(config);
    const Result& result = exchange.result;
    bool split = false;
    if (fence == 0) {
        exchange.request = fence_request(config, token, counter, "0");
        co_await send(operation, config, exchange);
        split = result.fault.cause == Cause::split;
        if (split) { // The counter and the lock are on different nodes.
            exchange.request = unchecked_fence_request(config, counter);
            co_await send(operation, config, exchange);
        }
        if (!result.yes) {
            co_return 0;
        }
        for (const Reply& reply : replies_in(result)) {
            fence = std::max(fence, reply.number);
        }
    }
    if (split || config.topology == Topology::quorum) {
        // An unchecked fence is good if the hold is still there after it was drawn. A quorum's goes
        // back to a majority, of which any later majority includes one.
        exchange.request = split ? renew_request(config, token, Millis{1})
                                 : fence_request(config, token, counter, std::to_string(fence));
        co_await send(operation, config, exchange);
    }
    co_return result.yes ? fence : 0;
}

} // namespace redlock::detail
