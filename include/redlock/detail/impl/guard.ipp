#pragma once

#include <redlock/detail/runtime/hold/hold_calls.hpp>
#include <redlock/detail/runtime/hold/release_call.hpp>
#include <redlock/guard.hpp>

namespace redlock {

Guard::operator bool() const& noexcept { return hold_ && !hold_->given_up(); }

detail::Time Guard::until() const noexcept { return hold_ ? hold_->until() : detail::Time{}; }

std::stop_token Guard::lost_token() const noexcept {
    if (valid() && hold_->client() != nullptr && !hold_->lease->wants_tracking.exchange(true)) {
        hold_->client()->track(*hold_->lease);
    }
    return hold_ ? hold_->events->lost_token(!hold_->inherited()) : std::stop_token{};
}

std::uint64_t Guard::fence() {
    if (!hold_) {
        throw Error{Errc::lost, "redlock: an empty guard has no fence"};
    }
    detail::check_has_fence(*hold_);
    detail::BlockingOperation operation{*hold_->lock->backend};
    return operation.run(detail::fence(operation, hold_));
}

bool Guard::extend_by(detail::Duration ttl) {
    const detail::Millis checked = detail::checked_ttl(ttl);
    if (!hold_) {
        return false;
    }
    detail::BlockingOperation operation{*hold_->lock->backend};
    return operation.run(detail::extend(operation, hold_, checked));
}

bool Guard::write(const std::vector<std::vector<std::string>>& commands) {
    if (!hold_) {
        return false;
    }
    detail::Request request = detail::checked_write(*hold_, commands);
    detail::BlockingOperation operation{*hold_->lock->backend};
    return operation.run(detail::write(operation, hold_, request));
}

Release Guard::release() noexcept {
    return hold_ ? detail::release_blocking(hold_, true) : Release::lost;
}

void Guard::let_go() noexcept {
    // A second release would only wait for events.
    if (!hold_->given_up() || hold_->lock->observer) {
        detail::release_blocking(hold_, false);
    }
}

void detail::discard(Guard& guard) noexcept {
    if (const std::shared_ptr<Hold> hold = GuardAccess::hold(guard)) {
        hold->lingers = false;
    }
}

const std::string& Guard::key() const noexcept {
    return hold_ ? hold_->lease->config->key : detail::immortal<std::string>();
}

const std::string& Guard::token() const noexcept {
    return hold_ ? hold_->lease->token : detail::immortal<std::string>();
}

std::string Guard::detach() {
    // With local hand-over, the token of a hold that has been released may be another guard's.
    const bool shared = hold_ && hold_->given_up() && hold_->lease->config->hands_over_locally();
    std::string kept = shared ? "" : token();
    if (const auto hold = std::exchange(hold_, nullptr); hold && hold->give_up()) {
        hold->end_run();
        hold->set_answer(Release::unknown);
        hold->events->close(hold->lease->config->io_deadline(detail::Clock::now()));
    }
    return kept;
}

} // namespace redlock
