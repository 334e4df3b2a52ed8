#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/acquire.hpp>
#include <redlock/detail/runtime/caller.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/hold.hpp>
#include <redlock/detail/runtime/operation.hpp>
#include <redlock/detail/runtime/token.hpp>
#include <redlock/guard.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock::detail {

/// Connects the acquire machine (protocol/acquire.hpp) to this process: the stop tokens, the other
/// callers of the Client, the subscription, and the hold that a grant becomes.
class AcquireCall final : public Operation {
public:
    /// What only some calls need. Whatever it points to must outlive the call.
    struct Extras {
        const FifoSemaphore::Permit* permit = nullptr; ///< Nothing is sent until it is granted.
        const std::string_view* adopted = nullptr;     ///< The token whose hold to take over.
        bool in_batch = false; ///< It is sent with others, and does not wait for room by itself.
    };

    /// The `budget` must have begun by the first step.
    AcquireCall(const Caller& caller, std::shared_ptr<Lock> lock, RetryBudget& budget,
                Extras extras)
        : lock_{std::move(lock)}, client_{lock_->backend->client_state()}, budget_{budget},
          waker_{caller.waker}, permit_{extras.permit}, machine_{*lock_->config, budget, make_token,
                                                                 extras.adopted},
          stop_{std::in_place, caller, shutdown_token(client_)}, asynchronous_{caller.asynchronous},
          waits_for_room_{caller.asynchronous && !extras.in_batch} {
        if (waits_for_room_ && budget.start() < budget.deadline()) {
            // Its first step comes later, and a blocking call must not get ahead of it meanwhile.
            if (lock_->config->hands_over_locally()) {
                local_place_.emplace(client_->handover, *lock_->config, permit_, waker_);
            } else {
                place_.emplace(client_->lines, *lock_->config, waker_, Clock::now(), true);
            }
        }
        if (client_ != nullptr) {
            ++client_->counters.waiting;
        }
    }

    ~AcquireCall() override { AcquireCall::unregister(); }

    [[nodiscard]] bool stopped() const noexcept override { return stop_ && stop_->requested(); }

    void unregister() noexcept override {
        leave_local_line(); // While the call still counts, so that a shutdown waits for it.
        if (stop_ && client_ != nullptr) {
            --client_->counters.waiting;
        }
        ended_ = stop_ ? Clock::now() : ended_;
        stop_.reset();
        room_.reset();
        subscription_.reset();
        place_.reset();
    }

    /// Null unless the lock was granted.
    [[nodiscard]] const std::shared_ptr<Hold>& hold() const noexcept { return hold_; }

    /// Whether it ended with an error that waiting will not cure.
    [[nodiscard]] bool failed_for_good() const noexcept {
        return has_failed() || (machine_.outcome() == Outcome::failed &&
                                (client_ == nullptr || !machine_.fault().transient()));
    }
    [[nodiscard]] bool met_fault() const noexcept { return machine_.outcome() == Outcome::failed; }

    /// Sends the event, whose callback may destroy the caller's lock. Throws if the call failed.
    void report() const {
        count();
        rethrow_if_failed();
        const Errc code = met_fault()                                ? machine_.fault().code()
                          : machine_.outcome() == Outcome::cancelled ? Errc::cancelled
                                                                     : Errc::timeout;
        const std::string cause = hold_ ? "" : failure();
        if (hold_) {
            hold_->lingers = lock_->config->min_hold > Millis::zero();
            hold_->events->open();
        }
        if (lock_->observer) {
            lock_->observer->emit({.kind = hold_         ? Event::Kind::acquired
                                           : met_fault() ? Event::Kind::error
                                                         : Event::Kind::gave_up,
                                   .waited = to_millis(waited()),
                                   .attempts = machine_.attempts(),
                                   .error = hold_ ? std::error_code{} : make_error_code(code),
                                   .wait_time = waited()},
                                  lock_->config->key, cause);
        }
        if (hold_) {
            hold_->events->announce_loss();
        } else if (!cause.empty()) {
            throw lock_->error(code, cause);
        }
    }

    Guard finish() const {
        Guard guard = GuardAccess::make(hold_);
        report();
        return guard;
    }

private:
    using Outcome = AcquireMachine::Outcome;

    Step resume(Time now) override {
        const bool waiting = machine_.state() == AcquireMachine::State::waiting;
        const LocalHandover::Place::Status local = look_at_local_line(now, waiting);
        if (local.offered) {
            return accept_offer(now) ? Step::finish() : resume(now);
        }
        Conditions current = conditions(now, waiting, local);
        if (waiting) {
            lock_->backend->prepare();
            current.throttled = !has_room(machine_.urgency(now, current));
        }
        Step step = machine_.resume(now, current);
        for (const Request& undo : machine_.take_late_undo()) {
            for (const int delay : {250, 1'000, 3'000, 10'000}) {
                lock_->backend->release_at(now + Millis{delay}, lock_->config, undo);
            }
        }
        if (step.kind == Step::Kind::subscribe) {
            subscription_ = lock_->backend->subscribe(lock_->config->key, waker_);
            return resume(now);
        }
        if (step.kind == Step::Kind::wait) {
            step.until = std::min(step.until, local.look_again);
        } else if (step.kind != Step::Kind::ask_policy && !local.leads && accept_offer(now)) {
            return Step::finish(); // The offer came just as its time in the line was over.
        }
        if (step.kind != Step::Kind::send && !current.throttled) {
            room_.reset();
        }
        if (const std::optional<Advice> advice = machine_.take_advice(); place_ && advice) {
            place_->note_refusal(*advice, machine_.sent());
        } else if (place_ && (met_fault() || machine_.outcome() == Outcome::granted)) {
            place_->note_end(!met_fault(), now);
        }
        return step.finished() ? conclude() : step;
    }

    Step abort(Time now) override {
        if (client_ != nullptr) {
            client_->handover.end_run(*lock_->config, machine_.claim().token());
        }
        const Step step = machine_.abort(now);
        return step.finished() ? conclude() : step;
    }

    /// A call that is in no line for a local hand-over leads itself.
    LocalHandover::Place::Status look_at_local_line(Time now, bool waiting) {
        if (!local_place_ && lock_->config->hands_over_locally() && waiting &&
            machine_.outcome() == Outcome::not_tried && now < budget_.deadline()) {
            local_place_.emplace(client_->handover, *lock_->config, permit_, waker_);
        }
        return local_place_ ? local_place_->look(now) : LocalHandover::Place::Status{.leads = true};
    }

    /// Takes the hold that another caller has passed on, if one has. No other is offered after
    /// this.
    bool accept_offer(Time now) {
        offer_ = local_place_->close();
        if (!offer_ || stopped() || now >= valid_until(offer_->sent, lock_->config->ttl)) {
            leave_local_line();
            return false;
        }
        hold_ = std::make_shared<Hold>(lock_, *offer_, asynchronous_);
        offer_.reset();
        return true;
    }

    /// An offer that has not become a hold goes to the next caller, or is released on the server.
    void leave_local_line() noexcept try {
        if (local_place_ && !offer_) {
            offer_ = local_place_->close();
        }
        local_place_.reset();
        const LockConfig& config = *lock_->config;
        const std::optional<Grant> offer = std::exchange(offer_, std::nullopt);
        if (offer && !client_->handover.pass_on(config, offer->token, offer->path,
                                                valid_until(offer->sent, config.ttl))) {
            Request release = release_request(config, offer->token);
            release.path = offer->path;
            // It is the key's first release, which the end of the Client waits for. The lease has
            // never been a hold, and marking it lost keeps it from sending an event.
            const auto lease = std::make_shared<Lease>(lock_->config, *offer);
            lease->validity.lose();
            lock_->backend->release_in_background(lock_->config, std::move(release), lease, {});
        }
    } catch (const std::bad_alloc&) {
        // The key is left to expire.
    }

    Conditions conditions(Time now, bool waiting, const LocalHandover::Place::Status& local) {
        using Turn = Conditions::Turn;
        const LockConfig& config = *lock_->config;
        const Turn turn = permit_ != nullptr && !permit_->granted() ? Turn::locked_out
                          : local.leads                             ? Turn::ours
                                                                    : Turn::behind;
        if (!place_ && client_ != nullptr && waiting && turn == Turn::ours &&
            now < budget_.deadline()) {
            place_.emplace(client_->lines, config, waker_, now);
        }
        // For a moment after this lock has handed the key to a waiter, the key is certainly taken.
        const Time handed_over = lock_->handed_over.load(std::memory_order_relaxed);
        std::optional<std::string> message =
            subscription_ ? subscription_->take_message() : std::nullopt;
        Conditions current{
            .stopped = stopped(),
            .turn = turn,
            .notified = message.has_value(),
            .known_busy = turn == Turn::behind ? local.known_busy
                                               : config.queued && (local.known_busy ||
                                                                   now - handed_over < Millis{250}),
            .wake_address = subscription_ ? subscription_->wake_address(machine_.found_busy()) : "",
            .proof = std::move(message).value_or("")};
        if (place_) {
            place_->describe(current, now);
        }
        return current;
    }

    /// Threads limit themselves, so only their routine requests have to wait for room.
    bool has_room(Urgency urgency) {
        if (urgency != std::exchange(room_for_, urgency)) {
            room_.reset();
        }
        if (!room_ && client_ != nullptr &&
            (urgency == Urgency::routine || (urgency == Urgency::normal && waits_for_room_))) {
            room_.emplace(*lock_->backend->room_for(lock_->config->key, urgency), 1, waker_);
        }
        return !room_ || room_->granted();
    }

    Step conclude() {
        if (machine_.outcome() == Outcome::granted) {
            const Grant grant = machine_.grant();
            begin_run(grant.token);
            hold_ = std::make_shared<Hold>(lock_, grant, asynchronous_);
        } else if (machine_.needs_clean_up()) {
            lock_->backend->release_in_background(lock_->config, machine_.claim().withdrawal(),
                                                  nullptr, {});
        }
        return Step::finish();
    }

    void begin_run(const std::string& token) {
        if (lock_->config->hands_over_locally()) {
            client_->handover.begin_run(*lock_->config, token,
                                        local_place_ ? &*local_place_ : nullptr, Clock::now());
        }
    }

    [[nodiscard]] Span waited() const noexcept { return ended_ - budget_.start(); }

    void count() const noexcept {
        if (client_ != nullptr) {
            Counters& counters = client_->counters;
            ++(hold_ ? counters.holds : met_fault() ? counters.failed : counters.gave_up);
            counters.wait_time += waited().count();
        }
    }

    /// Why the call throws; empty if an empty guard is its answer.
    [[nodiscard]] std::string failure() const {
        const Outcome outcome = machine_.outcome();
        if (outcome == Outcome::failed) {
            const Fault& fault = machine_.fault();
            return fault.text == overload_text ? lock_->local_cause(fault.text) : fault.text;
        }
        std::string cause = "after " + std::to_string(to_millis(waited()).count()) + " ms, ";
        if (outcome == Outcome::too_late) {
            cause +=
                "the grant arrived too late for its ttl of " + lock_->config->ttl_text() + " ms";
        } else if (outcome == Outcome::cancelled && client_ != nullptr &&
                   client_->shutdown.stop_requested()) {
            cause += shut_down_text;
        } else if (!budget_.insists()) {
            return {};
        } else if (outcome == Outcome::busy) {
            cause += machine_.explanation().empty() ? "the lock is busy" : "the lock is busy: ";
            cause += machine_.explanation();
        } else {
            cause += outcome == Outcome::cancelled
                         ? "a stop was requested"
                         : "another thread of this process still has the lock";
        }
        return lock_->local_cause(cause);
    }

    const std::shared_ptr<Lock> lock_;
    ClientState* const client_; ///< Null on a context.
    RetryBudget& budget_;
    Waker& waker_;
    const FifoSemaphore::Permit* permit_;
    AcquireMachine machine_;
    std::optional<StopSignals> stop_; ///< Set until the call is unregistered.
    std::optional<WaitLines::Place> place_;
    std::optional<LocalHandover::Place> local_place_;
    std::optional<Grant> offer_; ///< Taken from the line, and not yet a hold.
    std::optional<FifoSemaphore::Permit> room_;
    std::unique_ptr<Subscription> subscription_;
    std::shared_ptr<Hold> hold_;
    Time ended_{};
    Urgency room_for_ = Urgency::none;
    bool asynchronous_;
    bool waits_for_room_;
};

} // namespace redlock::detail
