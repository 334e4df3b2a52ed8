#pragma once

#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/runtime/blocking_driver.hpp>
#include <redlock/detail/runtime/hold.hpp>

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

/// The operations on a hold. Each applies what its machine finds to the lease at once, and tells
/// the user's code about it in `finish`.
namespace redlock::detail {

class HoldCall : public Operation {
public:
    void unregister() noexcept override { under_way_.reset(); }

protected:
    explicit HoldCall(std::shared_ptr<Hold> hold) noexcept
        : hold_{std::move(hold)}, client_{hold_->inherited()
                                              ? nullptr
                                              : hold_->lock->backend->client_state()} {
        if (client_ != nullptr) {
            under_way_.emplace(client_->calls);
        }
    }

    /// Whether the hold goes on. If it does and the server could not be asked, it throws.
    bool still_held(const Fault* fault) const {
        if (hold_->until() == Time{}) {
            if (!hold_->inherited()) {
                hold_->lock->backend->drop(*hold_->lease);
                hold_->events->announce_loss();
            }
            return false;
        }
        rethrow_if_failed();
        if (fault != nullptr && *fault) {
            hold_->events->emit(Event::Kind::error, fault->code(), fault->text);
            throw hold_->lock->error(*fault);
        }
        return true;
    }

    const std::shared_ptr<Hold> hold_;
    ClientState* const client_; ///< Null on a context, and in a forked child.

private:
    std::optional<Counted> under_way_;
};

/// A call that acts under the hold's token while the hold goes on. It counts in `Lease::unsettled`
/// until the server has answered it.
class TokenCall : public HoldCall {
public:
    ~TokenCall() override { TokenCall::unregister(); }

    void unregister() noexcept override {
        if (std::exchange(counts_, false) && !may_yet_run_) {
            --hold_->lease->unsettled;
        }
        HoldCall::unregister();
    }

protected:
    explicit TokenCall(std::shared_ptr<Hold> hold) noexcept : HoldCall{std::move(hold)} {
        ++hold_->lease->unsettled;
    }

    /// Takes in a step of the call's machine, and returns it.
    Step note(Step step, bool unsure) noexcept {
        may_yet_run_ = !step.finished() || unsure;
        return step;
    }

private:
    bool counts_ = true;
    bool may_yet_run_ = false;
};

class ExtendCall final : public TokenCall {
public:
    ExtendCall(std::shared_ptr<Hold> hold, Millis ttl, Time deadline = never) noexcept
        : TokenCall{std::move(hold)}, ttl_{ttl}, deadline_{deadline} {}

    /// `finish` without its event, for a caller that has something to record first.
    bool succeeded() { return still_held(machine_ ? &machine_->fault() : nullptr); }

    bool finish() {
        const bool held = succeeded();
        if (held) {
            hold_->events->emit(Event::Kind::renewed);
        }
        return held;
    }

private:
    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!machine_ && hold_->until() == Time{}) {
            return Step::finish();
        }
        if (!machine_) {
            machine_.emplace(*lease.config, lease.token, ttl_,
                             std::min(deadline_, lease.config->io_deadline(now)),
                             Retries::until_deadline, hold_->lock->backend->restorer(hold_->lease),
                             lease.age_to_record(now, ttl_));
        }
        const Step step = machine_->resume(now);
        lease.note_renewal(*machine_);
        return note(step, machine_->unsure());
    }

    Millis ttl_;
    Time deadline_;
    std::optional<RenewMachine> machine_;
};

class FenceCall final : public TokenCall {
public:
    explicit FenceCall(std::shared_ptr<Hold> hold) noexcept : TokenCall{std::move(hold)} {}

    static void check_kind(const Hold& hold) {
        if (hold.lease->config->kind.counted()) {
            throw std::logic_error{"redlock: a Semaphore's permit has no fence"};
        }
    }

    std::uint64_t finish() {
        std::uint64_t known = hold_->inherited() ? 0 : hold_->fence.load();
        if (known != 0) {
            return known;
        }
        if (!still_held(machine_ ? &machine_->fault() : nullptr)) {
            const Lock& lock = *hold_->lock;
            throw lock.error(Errc::lost,
                             lock.local_cause("the hold has ended, so it has no fence"));
        }
        return hold_->fence.compare_exchange_strong(known, machine_->fence()) ? machine_->fence()
                                                                              : known;
    }

private:
    Step resume(Time now) override {
        Lease& lease = *hold_->lease;
        if (!machine_ && (hold_->fence != 0 || hold_->until() == Time{})) {
            return Step::finish();
        }
        if (!machine_) {
            machine_.emplace(*lease.config, lease.token, lease.config->io_deadline(now));
        }
        const Step step = machine_->resume(now);
        if (machine_->state() == FenceMachine::State::taken) {
            lease.lose(Lease::Loss::taken);
        }
        return note(step, machine_->unsure());
    }

    std::optional<FenceMachine> machine_;
};

} // namespace redlock::detail
