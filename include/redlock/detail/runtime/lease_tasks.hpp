#pragma once

#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/protocol/restore.hpp>
#include <redlock/detail/runtime/callback_runner.hpp>
#include <redlock/detail/runtime/hold_events.hpp>
#include <redlock/detail/runtime/look_task.hpp>

#include <memory>
#include <utility>

/// The requests that the `Renewer` starts for a lease. They run on the I/O thread.
namespace redlock::detail {

/// What a task tells when it has changed a lease.
class RenewalSchedule {
public:
    /// Also notices if the lease has ended.
    virtual void renew_at(Lease& lease, Time when) noexcept = 0;

protected:
    ~RenewalSchedule() = default;
};

/// One try at renewing one lease.
class Renewal final : public SimpleTask {
public:
    Renewal(LoopDriver& driver, RenewalSchedule& schedule, CallbackRunner& callbacks,
            std::shared_ptr<Lease> lease, Time deadline, OnDissent restorer)
        : SimpleTask{driver}, schedule_{schedule}, callbacks_{callbacks}, lease_{std::move(lease)},
          machine_(*lease_->config, lease_->token, lease_->config->ttl, deadline, Retries::none,
                   std::move(restorer), lease_->age_to_record(Clock::now(), lease_->config->ttl)) {}

private:
    /// The event of a renewal.
    struct Notice final : Job {
        Notice(std::shared_ptr<Lease> renewed, Fault failure) noexcept
            : lease{std::move(renewed)}, fault{std::move(failure)} {}

        void call_back() noexcept override {
            if (const auto events = lease->events.lock(); events && lease->validity.valid()) {
                events->emit(fault ? Event::Kind::error : Event::Kind::renewed,
                             fault ? fault.code() : std::error_code{}, fault.text);
            }
        }

        std::shared_ptr<Lease> lease;
        Fault fault;
    };

    Step resume(Time now) override {
        const Step step = machine_.resume(now);
        if (step.finished()) {
            lease_->note_renewal(machine_);
            schedule_.renew_at(*lease_, machine_.next_due(now));
        }
        if (step.finished() && lease_->observed && lease_->validity.valid()) {
            callbacks_.post_event(std::make_shared<Notice>(lease_, machine_.fault()));
        }
        return step;
    }

    Step abort(Time now) override {
        schedule_.renew_at(*lease_, machine_.next_due(now));
        return Step::finish();
    }

    RenewalSchedule& schedule_;
    CallbackRunner& callbacks_;
    std::shared_ptr<Lease> lease_;
    RenewMachine machine_;
};

/// One try at restoring one lease on one server. If it fails, the next renewal starts another.
class Restoration final : public SimpleTask {
public:
    Restoration(LoopDriver& driver, std::shared_ptr<Lease> lease, std::size_t server) noexcept
        : SimpleTask{driver}, lease_{std::move(lease)},
          machine_(*lease_->config, lease_->token, server) {}

private:
    Step resume(Time now) override { return machine_.resume(now, lease_->validity.until()); }

    std::shared_ptr<Lease> lease_;
    RestoreMachine machine_;
};

/// Asks whether the key still holds the token, each time that it changes, until the lease ends.
class DeletionWatch final : public LookTask {
public:
    DeletionWatch(LoopDriver& driver, RenewalSchedule& schedule, Tracker& tracker,
                  const std::shared_ptr<Lease>& lease)
        : LookTask{driver, tracker, lease->config, verify_request(*lease->config, lease->token)},
          schedule_{schedule}, lease_{lease} {}

private:
    [[nodiscard]] bool wanted(LookMachine& /*look*/) noexcept override {
        return lease_->validity.valid();
    }

    void on_look(LookMachine& look, Time /*now*/) override {
        if (!look.result().fault && !look.result().yes) {
            lease_->lose(Lease::Loss::taken);
            schedule_.renew_at(*lease_, never);
        }
    }

    RenewalSchedule& schedule_;
    std::shared_ptr<Lease> lease_;
};

} // namespace redlock::detail
