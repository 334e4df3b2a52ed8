#pragma once

#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/protocol/claim.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/retry.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// The plain recipe. Its other half, the compare-and-delete, is in release.hpp.
inline Request set_request(const LockConfig& config, std::string_view token) {
    return {.keys = 1, .words = {"SET", config.key, token, "NX", "PX", config.ttl_text()}};
}

/// What the driver knows at the moment that it resumes an acquire.
struct Conditions {
    bool stopped = false;       ///< The caller has asked for a stop.
    bool admitted = true;       ///< No other thread of this process has locked the same object.
    bool notified = false;      ///< A message has come since the last step: it may be our turn.
    bool known_busy = false;    ///< The key is known to be taken, so a first SET would be wasted.
    std::string wake_address{}; ///< Where a release can wake us; empty while nobody can.
};

/// The acquire, for every kind of lock on every deployment: attempt, wait, and attempt again, until
/// the lock is granted or the budget is used up; and then leave nothing behind on the server.
///
///     waiting --> (undoing) --> attempting --> done, granted
///      |   ^                         |
///      |   +---- (asking_policy) <---+
///      v
///     (withdrawing) --> (explaining) --> done
class AcquireMachine {
public:
    enum class State {
        waiting,       ///< Before the first attempt, or between two.
        undoing,       ///< Repeating the release of a spent token, whose key would keep us out.
        attempting,    ///< A SET or a check-in is in flight.
        asking_policy, ///< About to ask the user's retry policy whether and when to try again.
        withdrawing,   ///< Removing the key or the place in the queue of a call that has failed.
        explaining,    ///< Asking who has the lock, for the message of a timeout.
        done,
    };

    enum class Outcome {
        granted,
        busy,
        locked_locally, ///< Another thread kept the object locked, so nothing was ever sent.
        cancelled,
        too_late, ///< The last grant arrived after its ttl had run out.
        failed,   ///< See `fault`.
    };

    using MakeToken = std::string (*)(const LockConfig&);

    /// With `adopted`, it takes over that token's hold instead of a free lock.
    AcquireMachine(const LockConfig& config, RetryBudget& budget, MakeToken make_token,
                   const std::string_view* adopted = nullptr) noexcept
        : config_{config}, budget_{budget}, make_token_{make_token}, adopted_{adopted} {}

    Step resume(Time now, const Conditions& conditions) {
        notified_ = notified_ || conditions.notified;
        if (const Step step = request_ ? request_->resume(now) : Step{}; !step.finished()) {
            return step;
        }
        switch (state_) {
        case State::waiting: return on_wake(now, conditions);
        case State::undoing: return on_undone(now, conditions);
        case State::attempting: return on_answer(now, conditions);
        case State::asking_policy: return retry_or_give_up(now, conditions);
        case State::withdrawing: return on_withdrawn(now);
        case State::explaining: return on_explained();
        case State::done: break;
        }
        return Step::finish();
    }

    /// Gives up, even after a grant, because something threw or the hold is not wanted after all.
    Step abort(Time now) {
        if (state_ == State::attempting && request_) {
            claim_.note_result({.fault = out_of_memory(), .unsure = true}, now);
        }
        woke_ = now;
        return give_up(Outcome::cancelled, now);
    }

    [[nodiscard]] State state() const noexcept { return state_; }
    [[nodiscard]] Outcome outcome() const noexcept { return outcome_; }
    [[nodiscard]] const Claim& claim() const noexcept { return claim_; }
    [[nodiscard]] const Fault& fault() const noexcept { return faults_.latest(); }
    [[nodiscard]] bool found_busy() const noexcept { return found_busy_; }
    /// When the request that won the lock was sent. The hold's validity counts from then.
    [[nodiscard]] Time sent() const noexcept { return sent_; }
    /// As the retry policy counts them.
    [[nodiscard]] int attempts() const noexcept {
        return budget_.attempts() + (uncounted_ ? 1 : 0);
    }
    /// Who has the lock, in words, if a call that insists has timed out and could find out.
    [[nodiscard]] const std::string& explanation() const noexcept { return explanation_; }
    /// Whether the server could not be told to remove the claim, so that a Client should go on.
    [[nodiscard]] bool needs_clean_up() const noexcept { return needs_clean_up_; }

private:
    /// Just under the second that a reservation lasts, in case its message is lost.
    static constexpr Millis check_in_every{900};
    static constexpr Millis check_in_unsubscribed_every{400};

    Step on_wake(Time now, const Conditions& conditions) {
        woke_ = now;
        if (conditions.stopped) {
            return give_up(Outcome::cancelled, now);
        }
        if (!conditions.admitted || (now < next_request(conditions) && will_wait())) {
            return consult_policy(now, conditions);
        }
        if (will_wait() && config_.queued && claim_.role() != Claim::Role::queued &&
            (found_busy_ || conditions.known_busy)) {
            claim_.join_queue();
            return {Step::Kind::subscribe};
        }
        uncounted_ = true;
        return attempt(now, conditions);
    }

    Step attempt(Time now, const Conditions& conditions) {
        notified_ = false;
        subscribed_ = !conditions.wake_address.empty();
        if (claim_.token_state() == Claim::Token::spent) {
            return send_release(State::undoing, claim_.undo(), attempt_deadline(), now);
        }
        if (claim_.token_state() == Claim::Token::none) {
            claim_.use_token(make_token_(config_));
        }
        if (will_wait() && found_busy_ && config_.kind.bars_readers &&
            claim_.role() == Claim::Role::poller) {
            claim_.raise_barrier();
        }
        Request request = adopted_ != nullptr ? adopt_request(config_, claim_.token(), *adopted_)
                          : claim_.is_plain() ? set_request(config_, claim_.token())
                                              : claim_.check_in(conditions.wake_address);
        request.tally = Tally::contest;
        request.replicas = config_.replicas;
        request.undo.push_back(claim_.undo());
        if (request.keys < 2 || companion_refused_) {
            request.drop_companion();
        }
        names_companion_ = request.keys == 2;
        return send(State::attempting, std::move(request), attempt_deadline(), now);
    }

    Step on_undone(Time now, const Conditions& conditions) {
        if (Fault fault = std::exchange(request_, nullptr)->result().fault) {
            return on_fault(std::move(fault), now, conditions);
        }
        claim_.note_undone();
        return attempt(now, conditions);
    }

    Step on_answer(Time now, const Conditions& conditions) {
        const std::unique_ptr<RequestMachine> answered = std::move(request_);
        Result& result = answered->result();
        switch (claim_.note_result(result, now)) {
        case Claim::Answer::granted:
            sent_ = result.sent;
            outcome_ = Outcome::granted;
            state_ = State::done;
            return Step::finish();
        case Claim::Answer::failed:
            if (result.undone && names_companion_ && answered->request().keys < 2 &&
                config_.topology == Topology::quorum) {
                // The vote has been undone, so the script's one-key form needs a new token.
                companion_refused_ = true;
                return attempt(now, conditions);
            }
            return on_fault(std::move(result.fault), now, conditions);
        case Claim::Answer::too_late:
            outcome_ = Outcome::too_late;
            due_ = now;
            break;
        case Claim::Answer::refused: on_refusal(result.reply, now); break;
        }
        faults_.note({});
        return consult_policy(now, conditions);
    }

    /// Works out when to try again. A poller's next attempt is left to the retry policy.
    void on_refusal(const Reply& advice, Time now) noexcept {
        const bool first = !std::exchange(found_busy_, true);
        outcome_ = Outcome::busy;
        polls_ = true;
        if (claim_.role() == Claim::Role::queued) {
            polls_ = !subscribed_ || advice[3].number != 0;
            due_ = woke_ + (subscribed_ ? check_in_every : check_in_unsubscribed_every);
            if (advice[2].number >= 0) {
                // Behind a holder that renews a short ttl, looking at each expiry would be polling.
                const Time soonest =
                    woke_ >= expiry_check_ ? woke_ + check_in_every * 2 / 3 : woke_;
                const Millis ends_in = std::min(Millis{advice[2].number + 1}, check_in_every);
                expiry_check_ = std::max(now + ends_in, soonest);
                due_ = std::min(due_, expiry_check_);
            }
        } else if (first && will_wait() && (config_.queued || config_.kind.bars_readers)) {
            due_ = now; // It joins the queue, or raises its barrier, at once.
        } else {
            due_ =
                claim_.role() == Claim::Role::barrier ? woke_ + check_in_unsubscribed_every : never;
        }
    }

    Step on_fault(Fault fault, Time now, const Conditions& conditions) {
        faults_.note(std::move(fault));
        outcome_ = Outcome::failed;
        polls_ = false;
        due_ = faults_.retry_at(now);
        return faults_.worth_retrying(config_) ? consult_policy(now, conditions)
                                               : give_up(Outcome::failed, now);
    }

    Step consult_policy(Time now, const Conditions& conditions) {
        state_ = State::asking_policy;
        return budget_.runs_user_code(woke_, now) ? Step{Step::Kind::ask_policy}
                                                  : retry_or_give_up(now, conditions);
    }

    /// The retry: counts the failed attempt, and waits until the next one is due.
    Step retry_or_give_up(Time now, const Conditions& conditions) {
        const bool has_time = budget_.spend(woke_, now);
        if (std::exchange(uncounted_, false) && polls_) {
            due_ = std::min(due_, budget_.next_attempt());
        }
        if (!has_time && !gets_another_try()) {
            return give_up(outcome_, now);
        }
        if (conditions.stopped) {
            return give_up(Outcome::cancelled, now);
        }
        state_ = State::waiting;
        const Time next = conditions.admitted ? next_request(conditions) : never;
        return Step::wait(has_time ? std::min(next, budget_.next_decision()) : due_);
    }

    /// A message, or a subscription that has come or gone, calls for a check-in at once.
    [[nodiscard]] Time next_request(const Conditions& conditions) const noexcept {
        return notified_ || subscribed_ == conditions.wake_address.empty() ? Time{} : due_;
    }

    /// With no waiting time left, a transient fault is still worth another try within the time of a
    /// single-shot call; and a connection that breaks under the last attempt gets one more.
    [[nodiscard]] bool gets_another_try() const noexcept {
        const bool just_broke = faults_.length() == 1 && fault().cause == Cause::broken;
        const Time end = just_broke ? limit() : config_.io_deadline(budget_.start());
        return fault() && due_ + Millis{1} < end;
    }

    Step give_up(Outcome outcome, Time now) {
        request_.reset();
        outcome_ = outcome;
        budget_.end_at(woke_);
        needs_clean_up_ = claim_.left_anything();
        // A server that has just been silent would only use up the rest of the caller's time.
        return needs_clean_up_ && fault().cause != Cause::timed_out
                   ? send_release(State::withdrawing, claim_.withdrawal(), limit(), now)
                   : explain_timeout(now);
    }

    Step on_withdrawn(Time now) {
        needs_clean_up_ = std::exchange(request_, nullptr)->result().fault.transient();
        return explain_timeout(now);
    }

    Step explain_timeout(Time now) {
        if (outcome_ == Outcome::busy && budget_.insists()) {
            return send(State::explaining, inspect_request(config_), limit(), now);
        }
        state_ = State::done;
        return Step::finish();
    }

    Step on_explained() {
        const std::unique_ptr<RequestMachine> answered = std::move(request_);
        state_ = State::done;
        explanation_ = answered->result().fault ? "" : explain(holder_in(answered->result()));
        return Step::finish();
    }

    Step send_release(State next, Request request, Time deadline, Time now) {
        request.tally = Tally::survey;
        return send(next, std::move(request), deadline, now);
    }

    Step send(State next, Request request, Time deadline, Time now) {
        request_ =
            std::make_unique<RequestMachine>(config_, std::move(request), deadline, Retries::none);
        state_ = next;
        return request_->resume(now);
    }

    [[nodiscard]] bool will_wait() const noexcept { return woke_ < budget_.deadline(); }
    /// The end of everything, clean-up included.
    [[nodiscard]] Time limit() const noexcept { return config_.io_deadline(budget_.deadline()); }
    [[nodiscard]] Time attempt_deadline() const noexcept {
        return std::min(config_.io_deadline(woke_), limit());
    }

    const LockConfig& config_;
    RetryBudget& budget_;
    MakeToken make_token_;
    const std::string_view* adopted_;
    Claim claim_{config_};
    std::unique_ptr<RequestMachine> request_; ///< The request in flight.
    FaultStreak faults_;
    std::string explanation_;
    Time woke_{}; ///< When the latest attempt, or the latest look at the policy, began.
    Time due_{};  ///< When to send the next attempt, unless something wakes us first.
    Time expiry_check_ = never;
    Time sent_{};
    State state_ = State::waiting;
    Outcome outcome_ = Outcome::locked_locally;
    bool found_busy_ = false;
    bool notified_ = false;
    bool subscribed_ = false;      ///< The latest attempt gave the server a wake address.
    bool polls_ = true;            ///< Nobody will wake us, so we try at the policy's pace.
    bool uncounted_ = false;       ///< The budget has yet to count the latest attempt.
    bool names_companion_ = false; ///< The latest attempt named the queue's key.
    bool companion_refused_ = false;
    bool needs_clean_up_ = false;
};

} // namespace redlock::detail
