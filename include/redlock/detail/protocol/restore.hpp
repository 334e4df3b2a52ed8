#pragma once

#include <redlock/detail/protocol/acquire.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/renew.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// Writes a hold again on one server of a quorum, which had no copy when a majority renewed it.
///
/// This cannot admit a second holder. It writes only where an acquire could, so it takes no copy
/// from anyone; and it makes no hold valid, which only a later renewal by a majority does. It never
/// sends a release while the hold lasts, since a late one could remove a copy that was counted.
///
/// If the connection is replaced meanwhile, the hold's own release may overtake the write. So the
/// copy is brief at first. Its reply shows that it has been written: if the hold still lasts then,
/// the release is yet to come and the copy may have its full time, and otherwise it is removed.
/// Without a reply it expires by itself.
///
///     writing --> prolonging or removing --> done
class RestoreMachine {
public:
    enum class State { ready, writing, prolonging, removing, done };

    static constexpr Millis brief_copy{1'000};

    /// `config` and `token` must outlive it.
    RestoreMachine(const LockConfig& config, std::string_view token, std::size_t server) noexcept
        : config_{config}, token_{token}, server_{server} {}

    /// `until` is the end of the hold's validity as it is now, or zero if the hold has ended.
    Step resume(Time now, Time until) {
        if (const Step step = request_ ? request_->resume(now) : Step{}; !step.finished()) {
            return step;
        }
        const bool held = until > now;
        if (state_ == State::ready && held) {
            return send(State::writing, write(std::min(brief_copy, covering(until - now))), now);
        }
        // After a local hand-over the token lives on in another hold, so then the copy just
        // expires.
        if (state_ == State::writing && request_->result().yes &&
            (held || !config_.hands_over_locally())) {
            return held ? send(State::prolonging,
                               renew_request(config_, token_, covering(until - now)), now)
                        : send(State::removing, release_request(config_, token_), now);
        }
        state_ = State::done;
        return Step::finish();
    }

    [[nodiscard]] State state() const noexcept { return state_; }

private:
    /// A ttl that is trusted for `left` at least. After `extend`, that is more than the lock's own.
    static Millis covering(Span left) noexcept {
        return std::chrono::ceil<Millis>(left + left / 64) + Millis{51};
    }

    /// A reader passes the writers that wait, as it has the lock already.
    [[nodiscard]] Request write(Millis ttl) const {
        LockConfig brief = config_;
        brief.ttl = ttl;
        brief.min_hold = Millis::zero();
        Request request = config_.kind.shared()
                              ? check_in_request(brief, token_, {"", "0", "", Millis::zero()})
                              : set_request(brief, token_);
        request.drop_companion();
        return request;
    }

    Step send(State next, Request request, Time now) {
        request.server = server_;
        request.replicas = 0;
        request_.emplace(config_, std::move(request), config_.io_deadline(now), Retries::none);
        state_ = next;
        return request_->resume(now);
    }

    const LockConfig& config_;
    std::string_view token_;
    std::size_t server_;
    std::optional<RequestMachine> request_;
    State state_ = State::ready;
};

} // namespace redlock::detail
