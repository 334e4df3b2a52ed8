#pragma once

#include <redlock/detail/runtime/acquire_call.hpp>
#include <redlock/detail/runtime/client_runtime.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// What a Client adds to an acquire: its turn among the Client's other callers, room to send, the
/// subscription, local hand-over, and the counters.
class ClientAcquireCall final : public AcquireCall {
public:
    ClientAcquireCall(ClientRuntime& client, const Caller& caller, std::shared_ptr<Lock> lock,
                      RetryBudget& budget, AcquireExtras extras)
        : AcquireCall{caller, std::move(lock), budget, extras, client.state.shutdown.get_token()},
          client_{client}, waker_{caller.waker}, waits_for_room_{caller.asynchronous &&
                                                                 !extras.in_batch} {
        if (waits_for_room_ && budget.start() < budget.deadline()) {
            // Its first step comes later, and a blocking call must not get ahead of it meanwhile.
            if (lock_->config->hands_over_locally()) {
                local_place_.emplace(client_.handover, *lock_->config, permit_, waker_);
            } else {
                place_.emplace(client_.lines, *lock_->config, waker_, Clock::now(), true);
            }
        }
        ++client_.state.counters.waiting;
    }

    ~ClientAcquireCall() override { ClientAcquireCall::unregister(); }

    void unregister() noexcept override {
        if (!registered()) {
            return;
        }
        leave_local_line(); // While the call still counts, so that a shutdown waits for it.
        --client_.state.counters.waiting;
        AcquireCall::unregister();
        room_.reset();
        subscription_.reset();
        place_.reset();
    }

    void report() const override {
        Counters& counters = client_.state.counters;
        ++(hold_ ? counters.holds : met_fault() ? counters.failed : counters.gave_up);
        counters.wait_time += waited().count();
        AcquireCall::report();
    }

private:
    Step resume(Time now) override {
        const bool waiting = machine_.state() == AcquireMachine::State::waiting;
        const LocalHandover::Place::Status local = look_at_local_line(now, waiting);
        if (local.offered) {
            return accept_offer(now) ? Step::finish() : resume(now);
        }
        Conditions current = conditions_in_line(now, waiting, local);
        if (waiting && !current.stopped) {
            client_.start(); // So that a lock is never granted without the threads that it needs.
        }
        if (waiting) {
            current.throttled = !has_room(machine_.urgency(now, current));
        }
        Step step = machine_.resume(now, current);
        for (const Request& undo : machine_.take_late_undo()) {
            for (const int delay : {250, 1'000, 3'000, 10'000}) {
                client_.clean_up(lock_->config, undo, now + Millis{delay});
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
        const bool granted = machine_.outcome() == Outcome::granted;
        if (const std::optional<Advice> advice = machine_.take_advice(); place_ && advice) {
            place_->note_refusal(*advice, machine_.sent());
        } else if (place_ && (met_fault() || granted)) {
            place_->note_end(granted, now);
        }
        if (granted && lock_->config->hands_over_locally()) {
            client_.handover.begin_run(*lock_->config, machine_.claim().token(),
                                       local_place_ ? &*local_place_ : nullptr, Clock::now());
        }
        return step.finished() ? conclude() : step;
    }

    Step abort(Time now) override {
        client_.handover.end_run(*lock_->config, machine_.claim().token());
        return AcquireCall::abort(now);
    }

    /// A call that is in no line for a local hand-over leads itself.
    LocalHandover::Place::Status look_at_local_line(Time now, bool waiting) {
        if (!local_place_ && lock_->config->hands_over_locally() && waiting &&
            machine_.outcome() == Outcome::not_tried && now < budget_.deadline()) {
            local_place_.emplace(client_.handover, *lock_->config, permit_, waker_);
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
        if (offer &&
            !client_.handover.pass_on(config, offer->token, valid_until(offer->sent, config.ttl))) {
            // It is the key's first release, which the end of the Client waits for. The lease has
            // never been a hold, and marking it lost keeps it from sending an event.
            const auto lease = std::make_shared<Lease>(lock_->config, *offer);
            lease->validity.lose();
            client_.release_in_background(lease, release_request(config, offer->token), Time{});
        }
    } catch (const std::exception&) {
        // The key is left to expire.
    }

    Conditions conditions_in_line(Time now, bool waiting,
                                  const LocalHandover::Place::Status& local) {
        using Turn = Conditions::Turn;
        Conditions current = conditions(now);
        current.behind_release = client_.state.releases.any(lock_->config->key, budget_.start());
        if (current.turn == Turn::ours && !local.leads) {
            current.turn = Turn::behind;
            current.known_busy = local.known_busy;
        } else if (lock_->config->queued && local.known_busy) {
            current.known_busy = true;
        }
        if (!place_ && waiting && current.turn == Turn::ours && now < budget_.deadline()) {
            place_.emplace(client_.lines, *lock_->config, waker_, now);
        }
        if (subscription_) {
            if (std::optional<std::string> proof = subscription_->take_message()) {
                current.notified = true;
                current.proof = std::move(*proof);
            }
            current.wake_address = subscription_->wake_address(machine_.found_busy());
        }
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
        const bool routine = urgency == Urgency::routine;
        if (!room_ && (routine || (urgency == Urgency::normal && waits_for_room_))) {
            Sender::Capacity& capacity = client_.sender.capacity_for(lock_->config->key);
            room_.emplace(routine ? capacity.routine : capacity.acquires, 1, waker_);
        }
        return !room_ || room_->granted();
    }

    ClientRuntime& client_;
    Waker& waker_;
    std::optional<WaitLines::Place> place_;
    std::optional<LocalHandover::Place> local_place_;
    std::optional<Grant> offer_; ///< Taken from the line, and not yet a hold.
    std::optional<FifoSemaphore::Permit> room_;
    std::unique_ptr<Subscription> subscription_;
    Urgency room_for_ = Urgency::none;
    bool waits_for_room_;
};

} // namespace redlock::detail
