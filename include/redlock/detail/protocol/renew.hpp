#pragma once

#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/lua.hpp>
#include <redlock/detail/protocol/retry.hpp>
#include <redlock/detail/protocol/validity.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Makes the hold last at least `ttl` from now. Replies 0 if it is not ours. It is safe to repeat.
/// With an `age`, it also records when the hold began.
inline Request renew_request(const LockConfig& config, std::string_view token, Millis ttl,
                             OnDissent on_missing = {}, std::optional<Millis> age = {}) {
    static constinit ScriptSource source{lua::basics, lua::holds, R"lua(
        if not holds(token) then return 0 end
        prolong(token, tonumber(ARGV[3]))
        return 1
    )lua"};
    return {.script = source.script(),
            .keys = 1,
            .words = {config.key, token, config.kind.mode, std::to_string(ttl.count())},
            .replicas = config.replicas,
            .grants = true,
            .follow_up = age ? std::vector{record_age_request(config, token, *age, ttl)}
                             : std::vector<Request>{},
            .on_dissent = std::move(on_missing)};
}

/// Replies 0 if the hold is not ours, as a renewal does, but writes nothing.
inline Request verify_request(const LockConfig& config, std::string_view token) {
    static constinit ScriptSource source{lua::basics, lua::holds, "return holds(token) and 1 or 0"};
    return {.script = source.script(), .keys = 1, .words = {config.key, token, config.kind.mode}};
}

/// When to renew next. Times are rounded down to a grid, so that renewals go out in batches.
constexpr Time renewal_due(Time sent, Span ttl) noexcept {
    const Time due = sent + ttl / 3;
    return due - due.time_since_epoch() % std::min<Span>(ttl / 32, Millis{20});
}

/// Prolongs a hold, for `extend` and for the renewer. Every state but the first is final.
class RenewMachine {
public:
    enum class State {
        renewing,
        renewed, ///< The hold may be trusted until `valid_until`.
        taken,   ///< The server says that the key is not ours.
        failed,  ///< No answer came: see `fault`. The hold lasts as long as it would have.
    };

    /// `on_missing` is told of each server of a quorum that lacks a hold which the others renewed.
    RenewMachine(const LockConfig& config, std::string_view token, Millis ttl, Time deadline,
                 Retries retries, OnDissent on_missing = {}, std::optional<Millis> age = {})
        : request_{config, renew_request(config, token, ttl, std::move(on_missing), age), deadline,
                   retries},
          ttl_{ttl} {}

    Step resume(Time now) {
        const Step step = request_.resume(now);
        if (const Result& result = request_.result(); step.finished()) {
            state_ = result.fault ? State::failed : result.yes ? State::renewed : State::taken;
        }
        return step;
    }

    [[nodiscard]] State state() const noexcept { return state_; }
    [[nodiscard]] Fault& fault() noexcept { return request_.result().fault; }

    /// Whether one of its tries had no answer, and so may yet take effect.
    [[nodiscard]] bool unsure() noexcept { return request_.result().unsure; }
    [[nodiscard]] Time valid_until() noexcept {
        return detail::valid_until(request_.result().sent, ttl_);
    }

    /// Until when the record of the hold's age lasts, if this renewal has written it.
    [[nodiscard]] Time age_kept_until() noexcept {
        return request_.request().follow_up.empty() ? Time{}
                                                    : request_.result().sent + age_kept_for(ttl_);
    }

    /// When the renewer should try again. Retries are on the grid too, so that after an outage
    /// they share one attempt to connect.
    [[nodiscard]] Time next_due(Time now) noexcept {
        return state_ == State::renewed
                   ? renewal_due(request_.result().sent, ttl_)
                   : renewal_due(now, std::min<Span>(Span{ttl_} / 8, Millis{750}));
    }

private:
    RequestMachine request_;
    Millis ttl_;
    State state_ = State::renewing;
};

} // namespace redlock::detail
