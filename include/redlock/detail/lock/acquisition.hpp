#pragma once

#include <redlock/detail/base/gate.hpp>
#include <redlock/detail/lock/budget.hpp>
#include <redlock/detail/lock/claim.hpp>
#include <redlock/detail/lock/inspect.hpp>
#include <redlock/detail/lock/lease.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// The one acquire loop, for every kind of lock on every topology. `run` does the work, and
/// `report` tells of it, so that a caller can record the hold before any callback sees it.
class Acquisition {
public:
    Acquisition(std::shared_ptr<Lock> lock, Budget& budget)
        : lock_{std::move(lock)}, budget_{budget} {}

    /// What wakes the loop; a `Gate::Place` given to `run` must ring it.
    [[nodiscard]] Signal& signal() noexcept { return signal_; }

    /// The hold, or null. With a `place`, nothing is sent until that has been admitted.
    std::shared_ptr<Lease> run(const Gate::Place* place = nullptr,
                               std::optional<std::string_view> adopted = {}) {
        const std::stop_callback on_stop{budget_.stop(), [this] { signal_.ring(); }};
        Claim claim{*lock_, signal_, adopted};
        try {
            if (wait_for_grant(claim, place)) {
                return begin_lease(claim);
            }
        } catch (...) {
            budget_.end_at(woke_);
            claim.withdraw(limit());
            throw;
        }
        budget_.end_at(woke_);
        claim.withdraw(limit());
        explain_failure(place == nullptr || place->admitted());
        return nullptr;
    }

    /// Sends the event, and throws if the call failed. The callback may destroy the caller's lock.
    void report() const {
        if (lock_->options().on_event) {
            const bool gave_up = code_ == Errc::timeout || code_ == Errc::cancelled;
            lock_->emit({.kind = step_.granted ? Event::Kind::acquired
                                 : gave_up     ? Event::Kind::gave_up
                                               : Event::Kind::error,
                         .waited = to_millis(Clock::now() - budget_.start()),
                         .attempts = budget_.attempts() + (counted_ ? 0 : 1),
                         .error = step_.granted ? std::error_code{} : make_error_code(code_),
                         .message = cause_});
        }
        if (!cause_.empty()) {
            throw lock_->error(code_, cause_);
        }
    }

private:
    /// The end of everything, clean-up included.
    [[nodiscard]] Time limit() const noexcept { return lock_->io_deadline(budget_.deadline()); }

    bool wait_for_grant(Claim& claim, const Gate::Place* place) {
        bool rung = true;
        Fault earlier;
        for (Time due = never;; woke_ = Clock::now()) {
            if (budget_.stop().stop_requested()) {
                code_ = Errc::cancelled;
                return false;
            }
            const bool will_wait = woke_ < budget_.deadline();
            const bool sends =
                (rung || woke_ >= due || !will_wait) && (place == nullptr || place->admitted());
            if (sends) {
                counted_ = false;
                step_ =
                    claim.attempt(will_wait, woke_, std::min(lock_->io_deadline(woke_), limit()));
                keep_cause(step_.fault, earlier);
                faults_ = step_.fault ? faults_ + 1 : 0;
                if (step_.granted || (step_.fault && !lock_->worth_retrying(step_.fault))) {
                    return step_.granted;
                }
            }
            const bool goes_on = budget_.spend(woke_);
            counted_ = true;
            if (sends) {
                due = next_request();
            }
            if (!goes_on && !riding_out(due)) {
                return false;
            }
            if (budget_.stop().stop_requested()) {
                code_ = Errc::cancelled; // With `woke_` as it is: the request was in flight.
                return false;
            }
            rung = signal_.wait_until(goes_on ? std::min(due, budget_.next_decision()) : due);
        }
    }

    [[nodiscard]] Time next_request() const noexcept {
        if (step_.fault) {
            return Clock::now() + pause_after_faults(faults_);
        }
        return step_.must_poll ? std::min(step_.again, budget_.next_attempt()) : step_.again;
    }

    /// With no waiting time left, a passing fault is still worth another try within the time of a
    /// single-shot call; and a connection that breaks under the last attempt gets one more.
    [[nodiscard]] bool riding_out(Time due) const noexcept {
        const bool just_broke = faults_ == 1 && step_.fault.cause == Cause::broken;
        const Time end = just_broke ? limit() : lock_->io_deadline(budget_.start());
        return step_.fault && due + Millis{1} < end;
    }

    std::shared_ptr<Lease> begin_lease(Claim& claim) {
        auto lease = std::make_shared<Lease>(lock_, claim.token(), step_.sent);
        if (Keeper* const keeper = lock_->keeper()) {
            keeper->keep(lease);
        }
        return lease;
    }

    /// Sets `cause_` if the call has to throw.
    void explain_failure(bool reached_server) {
        const auto locally = [this](const std::string& text) {
            const auto waited = to_millis(Clock::now() - budget_.start()).count();
            cause_ = lock_->topology().describe(lock_->terms().key) + ": after " +
                     std::to_string(waited) + " ms, " + text;
        };
        if (code_ == Errc::cancelled) {
            if (budget_.insists()) {
                locally("a stop was requested");
            }
        } else if (step_.fault) {
            code_ = step_.fault.code();
            cause_ = step_.fault.text;
        } else if (step_.late) {
            locally("the grant arrived too late for its ttl of " + lock_->ttl_text() + " ms");
        } else if (budget_.insists()) {
            locally(reached_server ? "the lock is busy" + who_holds()
                                   : "another thread of this process still has the lock");
        }
    }

    [[nodiscard]] std::string who_holds() const {
        try {
            return ": " + explain(find_holder(*lock_, limit()));
        } catch (const Error&) {
            return {}; // The timeout is the news, with or without the details.
        }
    }

    std::shared_ptr<Lock> lock_;
    Budget& budget_;
    Signal signal_;
    Claim::Step step_;
    Time woke_ = Clock::now();
    int faults_ = 0;
    bool counted_ = true; ///< The budget has seen the latest attempt.
    Errc code_ = Errc::timeout;
    std::string cause_;
};

} // namespace redlock::detail
