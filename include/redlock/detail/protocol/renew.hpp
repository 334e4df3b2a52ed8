#pragma once

#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/retry.hpp>
#include <redlock/detail/protocol/validity.hpp>

#include <algorithm>
#include <string>
#include <string_view>

namespace redlock::detail {

/// Makes the hold last at least `ttl` from now. Replies 0 if it is not ours. It is safe to repeat.
inline Request renew_request(const LockConfig& config, std::string_view token, Millis ttl) {
    static constinit ScriptSource source{lua::basics, lua::holds, R"lua(
        if not holds(token) then return 0 end
        prolong(token, tonumber(ARGV[3]))
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 1,
            .words = {config.key, token, config.kind.mode, std::to_string(ttl.count())},
            .replicas = config.replicas,
            .grants = true};
}

/// Replies 0 if the hold is not ours, as a renewal does, but writes nothing.
inline Request verify_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{lua::basics, lua::holds, "return holds(token) and 1 or 0"};
    return {.script = source.script(), .keys = 1, .words = {config.key, token, config.kind.mode}};
}

/// A hold is renewed when its latest grant or renewal is this old.
constexpr Duration renewal_interval(Duration ttl) noexcept { return ttl / 3; }

/// `start + interval`, rounded down to a grid, so that renewals go out in batches.
constexpr Time on_grid(Time start, Duration interval) noexcept {
    const Time due = start + interval;
    return due - due.time_since_epoch() % std::min<Duration>(interval * 3 / 32, Millis{20});
}

constexpr Time renewal_due(Time sent, Duration ttl) noexcept {
    return on_grid(sent, renewal_interval(ttl));
}

/// When to renew after a renewal whose result came at `now`. Retries are on the grid too, so that
/// after an outage they share one attempt to connect.
inline Time next_renewal(const Result& result, Time now, Duration ttl) noexcept {
    return result.yes ? renewal_due(result.sent, ttl)
                      : on_grid(now, std::min<Duration>(ttl / 24, Millis{250}));
}

} // namespace redlock::detail
