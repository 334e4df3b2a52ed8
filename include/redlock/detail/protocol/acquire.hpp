#pragma once

#include <redlock/detail/protocol/adopt.hpp>
#include <redlock/detail/protocol/budget.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/footprint.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/pacing.hpp>
#include <redlock/detail/protocol/starvation.hpp>
#include <redlock/detail/protocol/waiter.hpp>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// How an acquire has ended.
struct AcquireResult {
    enum class Outcome {
        granted,
        busy,
        not_tried, ///< Another thread kept the object locked, so nothing was ever sent.
        cancelled,
        too_late, ///< The last grant arrived after its ttl had run out.
        failed,   ///< See `fault`.
    };

    Outcome outcome = Outcome::not_tried;
    int attempts = 0; ///< As the retry policy counts them.
    Duration waited{};
    Fault fault{};              ///< If the lock was busy, its text may say who has it.
    std::exception_ptr error{}; ///< What cut the acquire short, if anything did.
};

/// Makes `request` an attempt at the lock, with `undo` to be sent behind it if it gets no answer.
inline Request as_attempt(const LockConfig& config, Request request, Request undo) {
    request.vote_rule = VoteRule::contest;
    request.replicas = config.replicas;
    request.grants = true;
    request.undo.push_back(std::move(undo));
    return request;
}

/// The plain SET that a call sends first if the lock may be free, and its result.
struct FirstAttempt {
    Time began;
    std::string token{};
    Exchange exchange{};
};

/// The general acquire, for every kind of lock on every deployment. It starts at `run`.
class Acquisition {
public:
    /// Attempts, waits, and attempts again, until the lock is granted or the budget is used up. A
    /// call that fails then leaves nothing behind on the server. With `adopted`, it takes over that
    /// token's hold instead of a free lock. `first` may be null. It is moved from before the first
    /// suspension, so it need not outlive that.
    static REDLOCK_COROUTINE Task<> run(Operation& operation, const LockConfig& config,
                                        RetryBudget& budget, Waiter& waiter, AcquireResult& result,
                                        const std::string_view* adopted, FirstAttempt* first) {
        Acquisition call{operation, config, budget, waiter, result, adopted};
        try {
            if (first != nullptr) {
                call.footprint_.use_token(std::move(first->token));
                co_await call.continue_from(*first);
            } else {
                co_await call.act_on_wake_up();
            }
            while (!call.over_) {
                (void)waiter.may_send(Urgency::none);
                if (budget.runs_user_code(call.woke_, operation.now())) {
                    co_await operation.enter_user_code();
                }
                const Time next = call.retry_or_give_up();
                if (!call.over_) {
                    co_await call.sleep_until(next);
                    co_await call.act_on_wake_up();
                }
            }
            if (result.outcome != Outcome::granted && !call.take_local_handover(/*last=*/true)) {
                co_await call.give_up();
            }
        } catch (...) {
            result.error = std::current_exception();
        }
        if (result.error) {
            try {
                call.cut_short();
                co_await call.give_up();
            } catch (...) {
                call.leave_to_background();
            }
        }
        result.attempts = budget.attempts() + (call.uncounted_ ? 1 : 0);
        result.waited = operation.now() - budget.start();
    }

private:
    using Outcome = AcquireResult::Outcome;
    using Turn = LocalState::Turn;

    Acquisition(Operation& operation, const LockConfig& config, RetryBudget& budget, Waiter& waiter,
                AcquireResult& result, const std::string_view* adopted) noexcept
        : operation_{operation}, config_{config}, budget_{budget}, waiter_{waiter}, result_{result},
          adopted_{adopted} {}

    /// Does what a wake-up calls for, which is an attempt if one is due.
    REDLOCK_COROUTINE Task<> act_on_wake_up() {
        while (!take_local_handover(/*last=*/false)) {
            observe();
            woke_ = now();
            const Urgency wanted = urgency();
            throttled_ = !waiter_.may_send(wanted);
            if (operation_.stopped()) {
                end(Outcome::cancelled);
            } else if (footprint_.granted_by_release() &&
                       now() < sent_ + renewal_interval(config_.ttl)) {
                // Any later, the hold would be due for renewal, and a check-in does better.
                co_await accept(0);
            } else if (wanted == Urgency::none) {
                // Only the retry policy has something to do.
            } else if (local_.turn == Turn::behind && local_.known_busy) {
                end(Outcome::busy); // Its time is up, and it never had a turn.
            } else if (throttled_) {
                const Time until = wait_out_throttle();
                if (!over_) {
                    co_await sleep_until(until);
                    continue;
                }
            } else if (will_wait() && config_.queued &&
                       footprint_.role() != Footprint::Role::queued &&
                       (found_busy_ || local_.known_busy)) {
                footprint_.join_queue(local_.ticket);
                waiter_.subscribe();
                continue;
            } else if (wanted == Urgency::normal && will_wait() && !config_.queued &&
                       local_.known_busy && pacing_.due() == Time{}) {
                // The holder is a caller of this Client, whose release will notify us.
                pacing_.set_due(now() + Pacing::poll_for_others_every);
            } else if (!take_local_handover(/*last=*/true)) {
                co_await attempt(wanted == Urgency::routine);
            }
            break;
        }
    }

    /// Sends a SET or a check-in. A `routine` one only keeps a place in the queue, or polls.
    REDLOCK_COROUTINE Task<> attempt(bool routine) {
        uncounted_ = true;
        for (bool again = true; again;) {
            if (operation_.stopped()) { // The stop came while the request before was in flight.
                end(Outcome::cancelled);
                break;
            }
            // An early claim lets a release grant us the key outright, but if we then stall, the
            // key stays locked for a whole ttl. So we make one only when a release is likely soon:
            // after a wake-up, or on arriving at a key that is known to be busy.
            const bool claims_early = pacing_.notified() || (!found_busy_ && local_.known_busy);
            pacing_.note_attempt(now(), local_);
            raced_release_ = local_.behind_release;

            Exchange exchange;
            exchange.deadline = std::min(config_.io_deadline(woke_), limit());
            if (footprint_.token_state() == Footprint::Token::spent) { // Its key would keep us out.
                exchange.request = footprint_.undo();
                co_await send_removal(exchange);
                again = !exchange.result.fault;
                again ? footprint_.note_undone() : note_fault(std::move(exchange.result.fault));
                continue;
            }
            exchange.request = next_request(routine, claims_early);
            const bool names_queue = exchange.request.keys == 2;
            co_await send(operation_, config_, exchange, Retries::none);
            observe();
            again = goes_without_queue(exchange, names_queue);
            if (!again) {
                co_await take_answer(exchange);
            }
        }
    }

    REDLOCK_COROUTINE Task<> take_answer(Exchange& exchange) {
        Result& result = exchange.result;
        const Footprint::Answer answer = footprint_.note_result(result, now());
        if (answer == Footprint::Answer::granted) {
            sent_ = result.sent;
            co_await accept(result.follow_up);
        } else if (answer == Footprint::Answer::refused) {
            note_refusal(Refusal{result.reply});
        } else if (answer == Footprint::Answer::too_late) {
            note_too_late();
        } else if (waits_for_replicas(result.fault)) {
            // The key is free until the next attempt, for callers that need fewer replicas.
            footprint_.spend_token();
            note_fault(std::move(result.fault), true);
            if (!over_) {
                exchange.request = footprint_.undo();
                exchange.deadline = limit();
                co_await send_removal(exchange);
                if (!result.fault) {
                    footprint_.note_undone();
                }
            }
        } else {
            if (result.fault.cause == Cause::proxy && result.undone) {
                // The proxy's server may still run the attempt after any release that is sent now.
                for (const int delay : {250, 1'000, 3'000, 10'000}) {
                    waiter_.clean_up(exchange.request.undo.front(), now() + Millis{delay});
                }
            }
            note_fault(std::move(result.fault));
        }
    }

    /// Makes a hold of the grant. `fence` is the one that came with it, if one did. A quorum's has
    /// yet to be written back.
    REDLOCK_COROUTINE Task<> accept(std::int64_t fence) {
        if (config_.fenced && (fence == 0 || config_.topology == Topology::quorum)) {
            Exchange exchange;
            exchange.deadline = std::min(config_.io_deadline(now()), limit());
            fence = co_await draw_fence(operation_, config_, footprint_.token(), exchange, fence);
            observe();
            if (fence == 0 || now() >= valid_until(sent_, config_.ttl)) {
                footprint_.spend_token();
                if (exchange.result.fault) {
                    note_fault(std::move(exchange.result.fault));
                } else if (now() < valid_until(sent_, config_.ttl)) {
                    note_fault({Cause::unready, "the key was removed before it had a fence"}, true);
                } else {
                    note_too_late();
                }
                co_return;
            }
        }
        waiter_.accept({footprint_.token(), sent_, footprint_.granted_by_release() ? woke_ : sent_,
                        !config_.queued && footprint_.role() == Footprint::Role::queued,
                        static_cast<std::uint64_t>(fence)},
                       now());
        end(Outcome::granted);
    }

    /// Removes the call's key or its place in the queue, and finds out why a lock was busy.
    REDLOCK_COROUTINE Task<> give_up() {
        budget_.end_at(woke_);
        result_.fault = faults_.latest();
        Exchange exchange;
        exchange.deadline = limit();
        bool left_behind = footprint_.left_anything();
        // A server that has just been silent would only use up the rest of the caller's time.
        if (left_behind && !throttled_ && faults_.latest().cause != Cause::timed_out) {
            exchange.request = footprint_.withdrawal();
            co_await send_removal(exchange);
            left_behind = exchange.result.fault.worth_repeating();
        }
        if (left_behind) {
            leave_to_background();
        }
        if (result_.outcome == Outcome::busy && budget_.throws_on_timeout() && !throttled_ &&
            !operation_.stopped()) {
            exchange.request = inspect_request(config_, Detail::summary);
            co_await send(operation_, config_, exchange, Retries::none);
            result_.fault.text = exchange.result.fault ? "" : explain(exchange.result);
        }
    }

    /// Counts the failed attempt, and returns when the next one is due; or ends the call.
    Time retry_or_give_up() {
        const bool has_time = budget_.spend(woke_, now());
        if (std::exchange(uncounted_, false)) {
            pacing_.follow_policy(budget_.next_attempt());
        }
        if (!has_time && result_.outcome == Outcome::not_tried && local_.turn != Turn::locked_out) {
            return now(); // Every call makes an attempt, so that it can tell busy from down.
        }
        if (!has_time && result_.outcome == Outcome::busy && raced_release_ &&
            !operation_.stopped()) {
            // The key may have been this Client's own, whose release was still on its way. That is
            // not "busy", so the call goes on trying for as long as a single-shot call may take.
            const Time again = now() + Millis{local_.behind_release ? 5 : 0};
            if (again + Millis{1} >= limit()) {
                fail_locally(unfinished_release_text, false);
            }
            return again;
        }
        if (!has_time && !gets_another_try()) {
            end(result_.outcome);
        } else if (operation_.stopped()) {
            end(Outcome::cancelled);
        }
        return has_time
                   ? std::min(pacing_.next_attempt(local_, found_busy_), budget_.next_decision())
                   : pacing_.due();
    }

    /// How much it matters that an attempt leaves now.
    [[nodiscard]] Urgency urgency() const noexcept {
        if (local_.turn == Turn::locked_out) {
            return Urgency::none;
        }
        if (operation_.stopped() || !will_wait()) {
            return Urgency::normal;
        }
        if (now() < pacing_.next_attempt(local_, found_busy_)) {
            return Urgency::none;
        }
        const bool settled =
            found_busy_ && (!config_.queued || footprint_.role() == Footprint::Role::queued);
        return pacing_.notified() ? Urgency::urgent : settled ? Urgency::routine : Urgency::normal;
    }

    [[nodiscard]] Request next_request(bool routine, bool claims_early) {
        if (footprint_.token_state() == Footprint::Token::none) {
            footprint_.use_token(waiter_.make_token());
        }
        if (will_wait() && found_busy_ && starvation_.calls_for_entry(footprint_)) {
            footprint_.enter_as_poller();
        }
        const std::string& token = footprint_.token();
        Request request = as_attempt(
            config_,
            adopted_ != nullptr ? adopt_request(config_, token, *adopted_)
            : !footprint_.is_plain()
                ? footprint_.check_in(local_.wake_address, Pacing::overdue_after(local_),
                                      claims_early)
            : starvation_.watches(budget_.attempts()) ? watchful_set_request(config_, token)
                                                      : set_request(config_, token),
            footprint_.undo());
        request.companion_optional = request.companion_optional && !footprint_.asks_to_join();
        request.lane = routine ? Request::routine_lane : 0;
        if (config_.fenced && !routine) {
            request.follow_up.push_back(fence_request(config_, token, fence_key(config_), "0"));
        }
        if (request.keys < 2 || queue_refused_) {
            request.drop_companion();
        }
        return request;
    }

    /// Whether the server has refused the queue's key, so that the attempt is made again without
    /// it.
    [[nodiscard]] bool goes_without_queue(const Exchange& exchange, bool named_queue) {
        const Result& result = exchange.result;
        if (config_.topology == Topology::quorum && named_queue && exchange.request.keys < 2 &&
            result.fault && result.undone) {
            // The vote has been undone, so the script's one-key form needs a new token.
            footprint_.spend_token();
            queue_refused_ = true;
            return true;
        }
        if (footprint_.asks_to_join() && result.fault.concerns_companion()) {
            // An ACL may allow no more than the plain recipe.
            footprint_.go_back_to_polling();
            starvation_.stop_watching();
            return true;
        }
        return false;
    }

    void note_refusal(const Refusal& refusal) {
        const bool first = !std::exchange(found_busy_, true);
        result_.outcome = Outcome::busy;
        faults_.note({});
        sent_ = pacing_.attempted();
        waiter_.note_refusal(refusal, sent_);
        pacing_.note_refusal(refusal, footprint_.role(), woke_, now(), local_);
        starvation_.note(refusal.obstacle, now());
        if (footprint_.role() != Footprint::Role::poller) {
            pacing_.set_due(std::min(pacing_.due(), starvation_.next_check_in(now())));
        } else if (will_wait() &&
                   ((first && config_.queued) || starvation_.calls_for_entry(footprint_))) {
            // With no sleep, `act_on_wake_up` then joins the queue, or `next_request` raises a
            // barrier.
            pacing_.set_due(now());
        }
    }

    void note_too_late() noexcept {
        result_.outcome = Outcome::too_late;
        faults_.note({});
        pacing_.set_due(now());
    }

    /// Ends the call, unless the fault can pass by itself or is one that it `waits_out`.
    void note_fault(Fault fault, bool waits_out = false) noexcept {
        result_.outcome = Outcome::failed;
        faults_.note(std::move(fault));
        waiter_.note_fault();
        pacing_.note_fault(faults_.retry_at(now()));
        if (operation_.stopped() && (waits_out || faults_.latest().transient())) {
            end(Outcome::cancelled);
        } else if (!waits_out && !worth_retrying(config_, faults_.latest()) &&
                   !waits_for_primary()) {
            end(Outcome::failed);
        }
    }

    /// A promoted master has no replicas at first. But a server that has never had enough is more
    /// likely set up wrongly, so a call that has set no deadline and has not had to wait is told.
    [[nodiscard]] bool waits_for_replicas(const Fault& fault) const noexcept {
        const bool patient = found_busy_ || !budget_.throws_on_timeout();
        return will_wait() && config_.topology != Topology::context &&
               (fault.cause == Cause::lacks_replicas ||
                (fault.cause == Cause::not_replicated && patient));
    }

    /// An address may lead to a demoted primary for a few seconds. It may also be a replica's by
    /// mistake, so only a call that has been given a time to wait rides that out.
    [[nodiscard]] bool waits_for_primary() const noexcept {
        return faults_.latest().cause == Cause::read_only &&
               config_.topology != Topology::context && will_wait() &&
               !budget_.throws_on_timeout() && budget_.deadline() != never;
    }

    /// With no waiting time left, a transient fault is still worth another try within the time of a
    /// single-shot call; and a connection that breaks under the last attempt gets one more.
    [[nodiscard]] bool gets_another_try() const noexcept {
        const Fault& fault = faults_.latest();
        const bool just_broke = faults_.length() == 1 && fault.cause == Cause::broken;
        const Time end = just_broke ? limit() : config_.io_deadline(budget_.start());
        return fault && fault.cause != Cause::read_only && pacing_.due() + Millis{1} < end;
    }

    /// Until when to wait for leave to send. A call whose time is up waits a little longer to make
    /// its last attempt, unless it has a recent answer already.
    Time wait_out_throttle() {
        const Time last_chance = after(budget_.deadline(), config_.io_timeout / 2);
        if (!will_wait() && result_.outcome == Outcome::busy &&
            now() - sent_ < 2 * check_in_every(local_)) {
            end(Outcome::busy);
        } else if (now() >= last_chance) {
            fail_locally(overload_text, true);
        }
        return will_wait() ? budget_.deadline() : last_chance;
    }

    REDLOCK_COROUTINE Task<> continue_from(FirstAttempt& first) {
        Exchange exchange = std::move(first.exchange);
        woke_ = first.began;
        uncounted_ = true;
        pacing_.note_attempt(woke_, local_);
        observe();
        co_await take_answer(exchange);
    }

    /// Something has thrown, perhaps with an attempt in flight.
    void cut_short() noexcept {
        end(Outcome::cancelled);
        footprint_.assume_in_use();
        woke_ = now();
    }

    void leave_to_background() {
        if (footprint_.left_anything()) {
            waiter_.clean_up(footprint_.withdrawal(), now());
        }
    }

    void observe() {
        local_ = waiter_.observe(now());
        footprint_.note_proof(local_.proof);
        if (local_.notified) {
            pacing_.note_message();
        }
    }

    /// A sleeping call keeps none of what it has observed, since it may be one of very many.
    Operation::Await sleep_until(Time until) noexcept {
        return operation_.sleep_until(std::min(until, std::exchange(local_, {}).changes_by));
    }

    bool take_local_handover(bool last) {
        if (waiter_.take_local_handover(now(), last)) {
            end(Outcome::granted);
        }
        return result_.outcome == Outcome::granted;
    }

    Task<> send_removal(Exchange& exchange) {
        exchange.request.vote_rule = VoteRule::survey;
        return send(operation_, config_, exchange, Retries::none);
    }

    void fail_locally(const char* cause, bool untried) {
        faults_.note({Cause::unready, cause, untried});
        end(Outcome::failed);
    }

    void end(Outcome outcome) noexcept {
        result_.outcome = outcome;
        over_ = true;
    }

    [[nodiscard]] Time now() const noexcept { return operation_.now(); }
    [[nodiscard]] bool will_wait() const noexcept { return woke_ < budget_.deadline(); }

    /// The end of everything, clean-up included.
    [[nodiscard]] Time limit() const noexcept { return config_.io_deadline(budget_.deadline()); }

    Operation& operation_;
    const LockConfig& config_;
    RetryBudget& budget_;
    Waiter& waiter_;
    AcquireResult& result_;
    const std::string_view* adopted_;

    LocalState local_; ///< This process's state at the latest `observe`.
    Footprint footprint_{config_};
    Pacing pacing_;
    StarvationDetector starvation_{config_};
    FaultStreak faults_;
    Time woke_{}; ///< When the call last woke.
    Time sent_{}; ///< When the latest attempt that got an answer was sent. A hold counts from then.
    bool over_ = false;
    bool found_busy_ = false;
    bool throttled_ = false; ///< `may_send` refused at the latest wake-up.
    bool raced_release_ =
        false;               ///< The latest attempt was sent while the call was `behind_release`.
    bool uncounted_ = false; ///< The budget has yet to count the latest attempt.
    bool queue_refused_ = false;
};

} // namespace redlock::detail
