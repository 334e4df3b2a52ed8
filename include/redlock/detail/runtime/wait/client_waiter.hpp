#pragma once

#include <redlock/detail/runtime/acquire/acquire_call.hpp>
#include <redlock/detail/runtime/client/client_runtime.hpp>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// What a Client adds to an acquire: its turn among the Client's other callers, leave to send, the
/// subscription, and local hand-over.
template <class = void> class ClientWaiter final : public BasicWaiter {
public:
    ClientWaiter(ClientRuntime<>& client, Operation& operation, AcquireCall& call) noexcept
        : BasicWaiter{call}, client_{client}, operation_{operation} {}

    /// A blocked caller of a lock that has one holder at a time can read its own wake-ups.
    ClientWaiter(ClientRuntime<>& client, BlockingOperation& operation, AcquireCall& call) noexcept
        : ClientWaiter{client, static_cast<Operation&>(operation), call} {
        listener_ = config_.kind.shared() ? nullptr : &operation;
    }

    ~ClientWaiter() override {
        if (listener_ != nullptr) {
            listener_->subscription = nullptr;
        }
        leave_local_line();
    }

    [[nodiscard]] LocalState observe(Time now) override {
        using Turn = LocalState::Turn;
        if (!operation_.stopped()) {
            client_.start(); // So that a lock is never granted without the threads that it needs.
        }
        const bool will_wait = now < call_.budget.deadline();
        if (!handover_place_ && config_.hands_over_locally() && will_wait && !asks_server_) {
            handover_place_ = std::make_unique<LocalHandover<>::Place>(client_.handover, config_,
                                                                       call_.permit, operation_);
        }
        // Without local hand-over, the call asks the server directly.
        const LocalHandover<>::Place::Status local =
            handover_place_ ? handover_place_->observe(now)
                            : LocalHandover<>::Place::Status{.leads = true};
        leads_ = local.leads;

        LocalState current = BasicWaiter::observe(now);
        current.changes_by = local.changes_by;
        current.behind_release = client_.releases.any(config_.key, call_.budget.start());
        if (current.turn == Turn::ours && !local.leads) {
            current.turn = Turn::behind;
            current.known_busy = local.known_busy;
        } else if (config_.queued && local.known_busy) {
            current.known_busy = true;
        }
        if (!wait_place_ && current.turn == Turn::ours && will_wait) {
            wait_place_.emplace(client_.lines, config_, operation_, now, call_.asynchronous);
        }
        if (subscription_) {
            if (std::optional<std::string> proof = subscription_->take_message()) {
                current.notified = true;
                current.proof = std::move(*proof);
            }
            current.wake_address = subscription_->wake_address(found_busy_);
        }
        if (wait_place_) {
            wait_place_->describe(current, now);
        }
        return current;
    }

    void accept(Grant grant, Time now) override {
        BasicWaiter::accept(std::move(grant), now);
        if (wait_place_) {
            wait_place_->note_end(true, now);
        }
        if (config_.hands_over_locally()) {
            client_.handover.begin_run(config_, call_.hold->lease->token, handover_place_.get(),
                                       Clock::now());
        }
    }

    /// Threads limit themselves, so only their routine requests are throttled.
    [[nodiscard]] bool may_send(Urgency urgency) override {
        if (urgency != std::exchange(send_permit_for_, urgency)) {
            send_permit_.reset();
        }
        const bool routine = urgency == Urgency::routine;
        if (!send_permit_ &&
            (routine || (urgency == Urgency::normal && call_.asynchronous && !call_.in_batch))) {
            Sender<>::Capacity& capacity = client_.sender.capacity_for(config_.key);
            send_permit_.emplace(routine ? capacity.routine : capacity.acquires, 1, operation_);
        }
        return !send_permit_ || send_permit_->granted();
    }

    void subscribe() override {
        subscription_ = client_.subscribe(config_.key, operation_, listener_ != nullptr);
        if (listener_ != nullptr) {
            listener_->subscription = subscription_.get();
        }
    }

    [[nodiscard]] bool take_local_handover(Time now, bool last) override {
        asks_server_ = asks_server_ || last;
        if (!handover_place_ || !((last && !leads_) || handover_place_->has_offer())) {
            return false;
        }
        std::optional<Grant>& offer = handover_place_->close();
        if (!offer || operation_.stopped() || now >= valid_until(offer->sent, config_.ttl)) {
            leave_local_line();
            return false;
        }
        BasicWaiter::accept(*offer, now);
        offer.reset();
        return true;
    }

    void note_refusal(const Refusal& refusal, Time sent) noexcept override {
        found_busy_ = true;
        if (wait_place_) {
            wait_place_->note_refusal(refusal, sent);
        }
    }

    void note_fault() noexcept override {
        if (wait_place_) {
            wait_place_->note_end(false, {});
        }
    }

    void clean_up(const Request& release, Time from) override {
        client_.background.clean_up(call_.lock->config, release, from);
    }

private:
    /// An offer that has not become a hold goes to the next caller, or is released on the server.
    void leave_local_line() noexcept try {
        const std::optional<Grant> offer =
            handover_place_ ? std::move(handover_place_->close()) : std::nullopt;
        handover_place_.reset();
        if (offer && !client_.handover.pass_on(config_, offer->token,
                                               valid_until(offer->sent, config_.ttl))) {
            // It is the key's first release, which the end of the Client waits for. The lease has
            // never been a hold, and marking it lost keeps it from sending an event.
            const auto lease = std::make_shared<Lease>(call_.lock->config, *offer);
            lease->validity.lose();
            client_.release_in_background(lease, release_request(config_, offer->token), Time{});
        }
    } catch (const std::exception&) {
        // The key is left to expire.
    }

    ClientRuntime<>& client_;
    Operation& operation_;
    BlockingOperation* listener_ = nullptr;
    const Counted waiting_{&client_.counters.waiting}; ///< A shutdown waits for the call.
    std::optional<WaitLines<>::Place> wait_place_;
    std::unique_ptr<LocalHandover<>::Place> handover_place_;
    std::optional<FifoSemaphore::Permit> send_permit_;
    std::unique_ptr<Subscription> subscription_;
    Urgency send_permit_for_ = Urgency::none;
    bool leads_ = true; ///< At the latest `observe`, it was the one of its line to ask the server.
    bool asks_server_ = false; ///< It has made an attempt, or has given up.
    bool found_busy_ = false;
};

} // namespace redlock::detail
