#pragma once

#include <redlock/detail/protocol/adopt.hpp>
#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/protocol/claim.hpp>
#include <redlock/detail/protocol/conditions.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/grant.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/pacing.hpp>
#include <redlock/detail/protocol/retry.hpp>
#include <redlock/detail/protocol/turnover.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// The acquire, for every kind of lock on every deployment: attempt, wait, and attempt again, until
/// the lock is granted or the budget is used up; and then leave nothing behind on the server.
///
///     waiting --> (undoing) --> attempting --> (fencing) --> done, granted
///      |   ^                         |
///      |   |                   (taking_back)
///      |   +---- (asking_policy) <---+
///      v
///     (withdrawing) --> (explaining) --> done
///
/// It also goes from `waiting` straight to `done` when a release grants its early claim.
class AcquireMachine {
public:
    enum class State {
        waiting,       ///< Before the first attempt, or between two.
        undoing,       ///< Repeating the release of a spent token, whose key would keep us out.
        attempting,    ///< A SET or a check-in is in flight.
        fencing,       ///< Drawing a fence that did not come with the grant.
        taking_back,   ///< Releasing a grant that too few replicas have, before waiting for them.
        asking_policy, ///< About to ask the user's retry policy whether and when to try again.
        withdrawing,   ///< Removing the key or the place in the queue of a call that has failed.
        explaining,    ///< Asking who has the lock, for the message of a timeout.
        done,
    };

    enum class Outcome {
        granted,
        busy,
        not_tried, ///< Another thread kept the object locked, so nothing was ever sent.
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
        if (conditions.notified) {
            pacing_.note_message();
        }
        claim_.note_proof(conditions.proof);
        if (const Step step = request_ ? request_->resume(now) : Step{}; !step.finished()) {
            return step;
        }
        switch (state_) {
        case State::waiting: return on_wake(now, conditions);
        case State::undoing: return on_undone(now, conditions);
        case State::attempting: return on_answer(now, conditions);
        case State::fencing: return draw_fence(now, conditions);
        case State::taking_back: return on_taken_back(now, conditions);
        case State::asking_policy: return retry_or_give_up(now, conditions);
        case State::withdrawing: return on_withdrawn(now, conditions);
        case State::explaining: return on_explained();
        case State::done: break;
        }
        return Step::finish();
    }

    /// What `resume` would send now, so that the driver can decide whether it is `throttled`.
    [[nodiscard]] Urgency urgency(Time now, const Conditions& conditions) const noexcept {
        if (state_ != State::waiting || conditions.turn == Turn::locked_out) {
            return Urgency::none;
        }
        if (conditions.stopped || now >= budget_.deadline()) {
            return Urgency::normal;
        }
        if (now < pacing_.next_attempt(conditions, found_busy_)) {
            return Urgency::none;
        }
        const bool settled =
            found_busy_ && (!config_.queued || claim_.role() == Claim::Role::queued);
        return pacing_.notified() || conditions.notified ? Urgency::urgent
               : settled                                 ? Urgency::routine
                                                         : Urgency::normal;
    }

    /// Gives up, even after a grant, because something threw or the hold is not wanted after all.
    Step abort(Time now) {
        if (state_ == State::attempting && request_) {
            claim_.note_result({.fault = out_of_memory(), .unsure = true}, now);
        }
        woke_ = now;
        return give_up(Outcome::cancelled, now, {});
    }

    [[nodiscard]] State state() const noexcept { return state_; }
    [[nodiscard]] Outcome outcome() const noexcept { return outcome_; }
    [[nodiscard]] const Claim& claim() const noexcept { return claim_; }
    [[nodiscard]] const Fault& fault() const noexcept { return faults_.latest(); }
    [[nodiscard]] bool found_busy() const noexcept { return found_busy_; }
    /// When the latest attempt that got an answer was sent. A hold's validity counts from then.
    [[nodiscard]] Time sent() const noexcept { return sent_; }
    /// What a hold needs, once the outcome is `granted`.
    [[nodiscard]] Grant grant() const {
        return {claim_.token(), sent_, claim_.granted_by_release() ? woke_ : sent_,
                !config_.queued && claim_.role() == Claim::Role::queued, fence_};
    }
    /// What the latest refusal said. It is there to be taken once.
    [[nodiscard]] std::optional<Advice> take_advice() noexcept {
        return std::exchange(advice_, {});
    }
    /// As the retry policy counts them.
    [[nodiscard]] int attempts() const noexcept {
        return budget_.attempts() + (uncounted_ ? 1 : 0);
    }
    /// Who has the lock, in words, if a call that insists has timed out and could find out.
    [[nodiscard]] const std::string& explanation() const noexcept { return explanation_; }
    /// Whether the server could not be told to remove the claim, so that a Client should go on.
    [[nodiscard]] bool needs_clean_up() const noexcept { return needs_clean_up_; }
    /// The release of an attempt that a proxy has given up on, once. The proxy's server may still
    /// run that attempt after any release that is sent now, so a Client repeats this one later.
    [[nodiscard]] std::vector<Request> take_late_undo() noexcept {
        return std::exchange(late_undo_, {});
    }

private:
    using Turn = Conditions::Turn;

    Step on_wake(Time now, const Conditions& conditions) {
        const Urgency wanted = urgency(now, conditions);
        woke_ = now;
        if (conditions.stopped) {
            return give_up(Outcome::cancelled, now, conditions);
        }
        // After a message so late that the hold would be due for renewal, a check-in does better.
        if (claim_.granted_by_release() && now < sent_ + Span{config_.ttl} / 3) {
            return on_grant(sent_, 0, now, conditions);
        }
        if (wanted == Urgency::none) {
            return consult_policy(now, conditions);
        }
        if (conditions.turn == Turn::behind && conditions.known_busy) {
            // Its time is up, and it never had a turn.
            return give_up(Outcome::busy, now, conditions);
        }
        if (conditions.throttled) {
            return wait_for_room(now, conditions);
        }
        if (will_wait() && config_.queued && claim_.role() != Claim::Role::queued &&
            (found_busy_ || conditions.known_busy)) {
            claim_.join_queue(conditions.ticket);
            return {Step::Kind::subscribe};
        }
        if (wanted == Urgency::normal && will_wait() && !config_.queued && conditions.known_busy &&
            pacing_.due() == Time{}) {
            // The holder is a caller of this Client, whose release will notify us.
            pacing_.set_due(now + Pacing::poll_for_others_every);
            return consult_policy(now, conditions);
        }
        uncounted_ = true;
        routine_ = wanted == Urgency::routine;
        return attempt(now, conditions);
    }

    /// A call whose time is up waits a little longer for room to make its last attempt, unless it
    /// has a recent answer already.
    Step wait_for_room(Time now, const Conditions& conditions) {
        const Time last_chance = after(budget_.deadline(), config_.io_timeout / 2);
        if (!will_wait() && outcome_ == Outcome::busy &&
            now - sent_ < 2 * check_in_every(conditions)) {
            return give_up(Outcome::busy, now, conditions);
        }
        if (now < last_chance) {
            return Step::wait(will_wait() ? budget_.deadline() : last_chance);
        }
        faults_.note({Cause::unready, overload_text, true});
        return give_up(Outcome::failed, now, conditions);
    }

    Step attempt(Time now, const Conditions& conditions) {
        if (conditions.stopped) { // The stop came while the request before this one was in flight.
            return give_up(Outcome::cancelled, now, conditions);
        }
        // A message comes to the waiter that is next, and a key that has just changed hands may
        // well do so again. At other times a claim would only add to the cost of a freeze.
        const bool early = pacing_.notified() || (!found_busy_ && conditions.known_busy);
        pacing_.note_attempt(now, conditions);
        raced_release_ = conditions.behind_release;
        if (claim_.token_state() == Claim::Token::spent) {
            return send_release(State::undoing, claim_.undo(), attempt_deadline(), now);
        }
        if (claim_.token_state() == Claim::Token::none) {
            claim_.use_token(make_token_(config_));
        }
        if (will_wait() && found_busy_ && turnover_.calls_for_entry(claim_)) {
            claim_.enter_as_poller();
        }
        Request request =
            adopted_ != nullptr ? adopt_request(config_, claim_.token(), *adopted_)
            : !claim_.is_plain()
                ? claim_.check_in(conditions.wake_address, Pacing::overdue_after(conditions), early)
            : turnover_.watches(budget_.attempts()) ? watchful_set_request(config_, claim_.token())
                                                    : set_request(config_, claim_.token());
        request.companion_optional = request.companion_optional && !claim_.asks_to_join();
        request.tally = Tally::contest;
        request.replicas = config_.replicas;
        request.lane = routine_ ? Request::routine_lane : 0;
        request.grants = true;
        request.undo.push_back(claim_.undo());
        if (config_.fenced && !routine_) {
            request.follow_up.push_back(
                fence_request(config_, claim_.token(), fence_key(config_), "0"));
        }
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
        const bool asked_to_join = claim_.asks_to_join();
        switch (claim_.note_result(result, now)) {
        case Claim::Answer::granted:
            return on_grant(result.sent, result.follow_up, now, conditions);
        case Claim::Answer::failed:
            if (result.fault.cause == Cause::proxy && result.undone) {
                late_undo_ = answered->request().undo;
            }
            if (result.undone && names_companion_ && answered->request().keys < 2 &&
                config_.topology == Topology::quorum) {
                // The vote has been undone, so the script's one-key form needs a new token.
                companion_refused_ = true;
                return attempt(now, conditions);
            }
            if (waits_for_replicas(result.fault)) {
                faults_.note(std::move(result.fault));
                claim_.spend_token();
                return conditions.stopped
                           ? give_up(Outcome::cancelled, now, conditions)
                           : send_release(State::taking_back, claim_.undo(), limit(), now);
            }
            if (asked_to_join && result.fault.concerns_companion()) {
                // An ACL may allow no more than the plain recipe.
                claim_.go_back_to_polling();
                turnover_.stop_watching();
                return attempt(now, conditions);
            }
            return on_fault(std::move(result.fault), now, conditions);
        case Claim::Answer::too_late:
            outcome_ = Outcome::too_late;
            pacing_.set_due(now);
            break;
        case Claim::Answer::refused:
            sent_ = pacing_.attempted();
            on_refusal(advice_.emplace(result.reply), now, conditions);
            break;
        }
        faults_.note({});
        return consult_policy(now, conditions);
    }

    /// A promoted master has no replicas at first. But a server that has never had enough is more
    /// likely set up wrongly, so a call that has set no deadline and has not had to wait is told.
    [[nodiscard]] bool waits_for_replicas(const Fault& fault) const noexcept {
        const bool patient = found_busy_ || !budget_.insists();
        return will_wait() && config_.topology != Topology::context &&
               (fault.cause == Cause::lacks_replicas ||
                (fault.cause == Cause::not_replicated && patient));
    }

    /// The key is free until the next attempt, for callers that need fewer replicas.
    Step on_taken_back(Time now, const Conditions& conditions) {
        if (!std::exchange(request_, nullptr)->result().fault) {
            claim_.note_undone();
        }
        outcome_ = Outcome::failed;
        pacing_.note_fault(faults_.retry_at(now));
        return consult_policy(now, conditions);
    }

    void on_refusal(const Advice& advice, Time now, const Conditions& conditions) {
        const bool first = !std::exchange(found_busy_, true);
        outcome_ = Outcome::busy;
        pacing_.note_refusal(advice, claim_.role(), woke_, now, conditions);
        turnover_.note(advice.obstacle, now);
        if (claim_.role() != Claim::Role::poller) {
            pacing_.set_due(std::min(pacing_.due(), turnover_.next_check_in(now)));
        } else if (will_wait() &&
                   ((first && config_.queued) || turnover_.calls_for_entry(claim_))) {
            pacing_.set_due(now); // It joins the queue, or raises its barrier, at once.
        }
    }

    Step on_fault(Fault fault, Time now, const Conditions& conditions) {
        faults_.note(std::move(fault));
        outcome_ = Outcome::failed;
        pacing_.note_fault(faults_.retry_at(now));
        if (conditions.stopped && faults_.latest().transient()) {
            return give_up(Outcome::cancelled, now, conditions);
        }
        return faults_.worth_retrying(config_) || waits_for_primary()
                   ? consult_policy(now, conditions)
                   : give_up(Outcome::failed, now, conditions);
    }

    /// An address may lead to a demoted primary for a few seconds. It may also be a replica's by
    /// mistake, so only a call that has been given a time to wait rides that out.
    [[nodiscard]] bool waits_for_primary() const noexcept {
        return fault().cause == Cause::read_only && config_.topology != Topology::context &&
               will_wait() && !budget_.insists() && budget_.deadline() != never;
    }

    Step consult_policy(Time now, const Conditions& conditions) {
        state_ = State::asking_policy;
        return budget_.runs_user_code(woke_, now) ? Step{Step::Kind::ask_policy}
                                                  : retry_or_give_up(now, conditions);
    }

    /// The retry: counts the failed attempt, and waits until the next one is due.
    Step retry_or_give_up(Time now, const Conditions& conditions) {
        const bool has_time = budget_.spend(woke_, now);
        if (std::exchange(uncounted_, false)) {
            pacing_.follow_policy(budget_.next_attempt());
        }
        state_ = State::waiting;
        if (!has_time && outcome_ == Outcome::not_tried && conditions.turn != Turn::locked_out) {
            // Every call makes an attempt, so that it can tell busy from down.
            return Step::wait(now);
        }
        if (!has_time && outcome_ == Outcome::busy && raced_release_ && !conditions.stopped) {
            return outwait_own_release(now, conditions);
        }
        if (!has_time && !gets_another_try()) {
            return give_up(outcome_, now, conditions);
        }
        if (conditions.stopped) {
            return give_up(Outcome::cancelled, now, conditions);
        }
        return Step::wait(has_time ? std::min(pacing_.next_attempt(conditions, found_busy_),
                                              budget_.next_decision())
                                   : pacing_.due());
    }

    /// The key may have been this Client's own, whose release was still on its way. That is not
    /// "busy", so the call goes on trying for as long as a single-shot call may take.
    Step outwait_own_release(Time now, const Conditions& conditions) {
        const Time again = now + Millis{conditions.behind_release ? 5 : 0};
        if (again + Millis{1} < limit()) {
            return Step::wait(again);
        }
        faults_.note({Cause::unready, unfinished_release_text});
        return give_up(Outcome::failed, now, conditions);
    }

    /// With no waiting time left, a transient fault is still worth another try within the time of a
    /// single-shot call; and a connection that breaks under the last attempt gets one more.
    [[nodiscard]] bool gets_another_try() const noexcept {
        const bool just_broke = faults_.length() == 1 && fault().cause == Cause::broken;
        const Time end = just_broke ? limit() : config_.io_deadline(budget_.start());
        return fault() && fault().cause != Cause::read_only && pacing_.due() + Millis{1} < end;
    }

    /// `drawn` is the fence that came with the grant, if one did. A quorum's has yet to be written
    /// back.
    Step on_grant(Time sent, std::int64_t drawn, Time now, const Conditions& conditions) {
        sent_ = sent;
        if (!config_.fenced || (drawn > 0 && config_.topology != Topology::quorum)) {
            return succeed(static_cast<std::uint64_t>(drawn));
        }
        fencing_ = std::make_unique<FenceMachine>(
            config_, claim_.token(), std::min(config_.io_deadline(now), limit()), drawn);
        state_ = State::fencing;
        return draw_fence(now, conditions);
    }

    Step draw_fence(Time now, const Conditions& conditions) {
        if (const Step step = fencing_->resume(now); !step.finished()) {
            return step;
        }
        const std::unique_ptr<FenceMachine> ended = std::move(fencing_);
        if (ended->state() == FenceMachine::State::drawn && now < valid_until(sent_, config_.ttl)) {
            return succeed(ended->fence());
        }
        claim_.spend_token();
        if (ended->fault()) {
            return on_fault(std::move(ended->fault()), now, conditions);
        }
        outcome_ = Outcome::too_late;
        pacing_.set_due(now);
        faults_.note({});
        return consult_policy(now, conditions);
    }

    Step succeed(std::uint64_t fence) noexcept {
        fence_ = fence;
        outcome_ = Outcome::granted;
        state_ = State::done;
        return Step::finish();
    }

    Step give_up(Outcome outcome, Time now, const Conditions& conditions) {
        request_.reset();
        outcome_ = outcome;
        budget_.end_at(woke_);
        needs_clean_up_ = claim_.left_anything();
        if (conditions.throttled) {
            state_ = State::done; // The clean-up can wait for room in the background.
            return Step::finish();
        }
        // A server that has just been silent would only use up the rest of the caller's time.
        return needs_clean_up_ && fault().cause != Cause::timed_out
                   ? send_release(State::withdrawing, claim_.withdrawal(), limit(), now)
                   : explain_timeout(now, conditions);
    }

    Step on_withdrawn(Time now, const Conditions& conditions) {
        needs_clean_up_ = std::exchange(request_, nullptr)->result().fault.may_pass();
        return explain_timeout(now, conditions);
    }

    Step explain_timeout(Time now, const Conditions& conditions) {
        if (outcome_ == Outcome::busy && budget_.insists() && !conditions.stopped) {
            return send(State::explaining, inspect_request(config_, Detail::summary), limit(), now);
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
    std::unique_ptr<FenceMachine> fencing_;
    std::vector<Request> late_undo_;
    Pacing pacing_;
    Turnover turnover_{config_};
    FaultStreak faults_;
    std::string explanation_;
    Time woke_{}; ///< When the latest attempt, or the latest look at the policy, began.
    Time sent_{};
    std::uint64_t fence_ = 0;
    std::optional<Advice> advice_;
    State state_ = State::waiting;
    Outcome outcome_ = Outcome::not_tried;
    bool found_busy_ = false;
    bool routine_ = false;         ///< The latest attempt only keeps a place, or polls.
    bool raced_release_ = false;   ///< It was sent while the call was `behind_release`.
    bool uncounted_ = false;       ///< The budget has yet to count the latest attempt.
    bool names_companion_ = false; ///< The latest attempt named the queue's key.
    bool companion_refused_ = false;
    bool needs_clean_up_ = false;
};

} // namespace redlock::detail
