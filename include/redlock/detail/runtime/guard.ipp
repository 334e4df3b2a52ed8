#pragma once

#include <redlock/detail/runtime/release_call.hpp>
#include <redlock/detail/runtime/write_call.hpp>
#include <redlock/guard.hpp>

namespace redlock {

Guard::operator bool() const& noexcept { return hold_ && !hold_->given_up(); }

detail::Time Guard::until() const noexcept { return hold_ ? hold_->until() : detail::Time{}; }

std::stop_token Guard::lost_token() const noexcept {
    if (valid() && !hold_->lease->wants_tracking.exchange(true)) {
        hold_->lock->backend->track(*hold_->lease);
    }
    return hold_ ? hold_->events->lost_token(!hold_->inherited()) : std::stop_token{};
}

std::uint64_t Guard::fence() {
    if (!hold_) {
        throw Error{Errc::lost, "redlock: an empty guard has no fence"};
    }
    detail::FenceCall::check_kind(*hold_);
    detail::FenceCall call{hold_};
    detail::run_blocking(call, *hold_->lock->backend);
    return call.finish();
}

bool Guard::extend_by(detail::Span ttl) {
    const detail::Millis checked = detail::checked_ttl(ttl);
    if (!hold_) {
        return false;
    }
    detail::ExtendCall call{hold_, checked};
    detail::run_blocking(call, *hold_->lock->backend);
    return call.finish();
}

bool Guard::write(const std::vector<std::vector<std::string>>& commands) {
    if (!hold_) {
        return false;
    }
    detail::Signal signal;
    detail::WriteCall call{hold_, detail::WriteCall::request_for(*hold_, commands), signal};
    detail::run_blocking(call, *hold_->lock->backend, signal);
    return call.finish();
}

Release Guard::release() noexcept {
    if (!hold_) {
        return Release::lost;
    }
    detail::Signal signal;
    detail::ReleaseCall call{hold_, signal};
    detail::run_blocking(call, *hold_->lock->backend, signal);
    return call.finish();
}

void Guard::let_go() noexcept {
    if (hold_->given_up() && !hold_->lock->observer) {
        return; // A second release would only wait for events.
    }
    detail::Signal signal;
    detail::ReleaseCall call{hold_, signal};
    call.need_no_answer();
    detail::run_blocking(call, *hold_->lock->backend, signal);
    call.finish();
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
