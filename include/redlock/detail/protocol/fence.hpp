#pragma once

#include <redlock/detail/protocol/renew.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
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

/// Draws a fence for a hold. One request is enough, except on a quorum and in a half-migrated slot.
class FenceMachine {
public:
    enum class State {
        drawing,           ///< One script checks the hold and draws.
        drawing_unchecked, ///< The counter and the lock are on different nodes.
        confirming,        ///< The fence is good if the hold is still there after it was drawn.
        drawn,             ///< Final: see `fence`.
        taken,             ///< Final: the key is not ours.
        failed,            ///< Final: see `fault`.
    };

    /// `token` must outlive the machine. On a quorum, `drawn` may be the largest fence that a
    /// majority has drawn for it already.
    FenceMachine(const LockConfig& config, std::string_view token, Time deadline,
                 std::int64_t drawn = 0)
        : config_{config}, token_{token}, deadline_{deadline}, counter_{fence_key(config)},
          request_{std::in_place, config,
                   fence_request(config, token, counter_, std::to_string(drawn)), deadline},
          state_{drawn > 0 ? State::confirming : State::drawing}, fence_{drawn} {}

    Step resume(Time now) {
        const Step step = request_->resume(now);
        if (!step.finished()) {
            return step;
        }
        const Result& result = request_->result();
        unsure_ = unsure_ || result.unsure;
        if (state_ == State::drawing && result.fault.cause == Cause::split) {
            return send(State::drawing_unchecked, unchecked_fence_request(config_, counter_), now);
        }
        if (result.yes && state_ != State::confirming) {
            fence_ = result.reply.number;
            for (const Reply& reply : result.replies) {
                fence_ = std::max(fence_, reply.number);
            }
            if (state_ == State::drawing_unchecked) {
                return send(State::confirming, renew_request(config_, token_, Millis{1}), now);
            }
            if (config_.topology == Topology::quorum) {
                // The largest goes back to a majority, of which any later majority includes one.
                return send(State::confirming,
                            fence_request(config_, token_, counter_, std::to_string(fence_)), now);
            }
        }
        state_ = result.fault ? State::failed : result.yes ? State::drawn : State::taken;
        return step;
    }

    [[nodiscard]] State state() const noexcept { return state_; }
    [[nodiscard]] Fault& fault() noexcept { return request_->result().fault; }

    /// Whether one of its tries had no answer, and so may yet take effect.
    [[nodiscard]] bool unsure() const noexcept { return unsure_; }
    [[nodiscard]] std::uint64_t fence() const noexcept {
        return static_cast<std::uint64_t>(fence_);
    }

private:
    Step send(State next, Request request, Time now) {
        state_ = next;
        return request_.emplace(config_, std::move(request), deadline_).resume(now);
    }

    const LockConfig& config_;
    std::string_view token_;
    Time deadline_;
    std::string counter_;
    std::optional<RequestMachine> request_;
    State state_;
    std::int64_t fence_;
    bool unsure_ = false;
};

} // namespace redlock::detail
