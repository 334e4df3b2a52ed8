#pragma once

#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>

/// The record of when a hold began. It is the follow-up of a renewal, so that a short hold pays
/// nothing for it, and so that a server which refuses it still renews.
namespace redlock::detail {

/// However long the ttl, the first renewal comes this soon, so that the hold's age is known.
inline constexpr Millis first_renewal_within{10'000};

inline std::string since_key(const LockConfig& config) {
    return config.key + companion_suffix(config.key, "since");
}

/// For how long a renewal to `ttl` keeps the record. Most renewals then need not touch it.
constexpr Millis age_kept_for(Millis ttl) noexcept {
    return ttl + std::min<Millis>(3 * ttl, std::chrono::hours{1});
}

inline Request record_age_request(const LockConfig& config, std::string_view token, Millis age,
                                  Millis ttl) {
    static constinit ScriptSource source{lua::basics, lua::holds, R"lua(
        if not holds(token) then return 0 end
        local since = KEYS[2]
        local extends = redis.call('PTTL', since) < tonumber(ARGV[4])
        redis.call('ZADD', since, 'NX', digits(millis() - ARGV[3]), token)
        if extends then redis.call('PEXPIRE', since, ARGV[4]) end
        -- Holders that died have left their records. They go once they are half of all.
        if redis.call('ZCARD', since) > (mode == 'x' and 1 or 2 * redis.call('ZCARD', key)) then
            for _, name in ipairs(redis.call('ZRANGE', since, 0, 1999)) do
                if not holds(name) then redis.call('ZREM', since, name) end
            end
        end
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 2,
            .words = {config.key, since_key(config), token, config.kind.mode,
                      std::to_string(age.count()), std::to_string(age_kept_for(ttl).count())}};
}

/// It names the lock's key too, so that a proxy sends it to the server that has the record.
inline Request forget_age_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{"return redis.call('ZREM', KEYS[2], ARGV[1])"};
    return {.script = source.script(), .keys = 2, .words = {config.key, since_key(config), token}};
}

} // namespace redlock::detail
