#pragma once

#include <redlock/detail/protocol/jitter.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/step.hpp>

#include <algorithm>
#include <utility>

namespace redlock::detail {

/// The faults that a series of tries has met in a row.
class FaultStreak {
public:
    /// Takes in a try's fault, or its lack of one.
    void note(Fault fault) noexcept {
        // A try that started too late to send anything must not hide why the one before it failed.
        if (!fault.untried || !latest_) {
            latest_ = std::move(fault);
        }
        length_ = latest_ ? length_ + 1 : 0;
    }

    [[nodiscard]] const Fault& latest() const noexcept { return latest_; }
    [[nodiscard]] int length() const noexcept { return length_; }

    [[nodiscard]] bool worth_retrying(const LockConfig& config) const noexcept {
        // A context cannot be connected again, but a lack of memory leaves it as it was.
        return config.topology == Topology::context ? is_out_of_memory(latest_)
                                                    : latest_.transient();
    }

    /// There is no pause after a first fault, which is usually a connection that died while idle.
    [[nodiscard]] Time retry_at(Time now) const noexcept {
        return length_ <= 1 ? now
                            : now + jittered(doubled(Millis{5}, length_ - 1, Millis{100}), now);
    }

private:
    Fault latest_;
    int length_ = 0;
};

enum class Retries {
    none,
    until_deadline,
    patiently, ///< Nobody waits for the result, so a full memory or disk is waited out too.
};

/// Gets the result of one request. Every other machine sends its requests through one of these.
///
///     ready --> sent --> done
///                | ^
///                v |
///              pausing
class RequestMachine {
public:
    enum class State { ready, sent, pausing, done };

    RequestMachine(const LockConfig& config, Request request, Time deadline,
                   Retries retries = Retries::until_deadline) noexcept
        : config_{config}, exchange_{std::move(request)}, deadline_{deadline}, retries_{retries} {
        // A vote does not wait for slow servers. Their connections are all that keeps a lock's
        // next request from overtaking this one, so on a quorum a lock keeps to one lane.
        if (config.topology == Topology::quorum) {
            exchange_.request.lane = config.replicas;
        }
    }

    Step resume(Time now) {
        switch (state_) {
        case State::ready: return send(now);
        case State::sent: return on_result(now);
        case State::pausing: return now < retry_at_ ? Step::wait(retry_at_) : send(now);
        case State::done: break;
        }
        return Step::finish();
    }

    [[nodiscard]] State state() const noexcept { return state_; }
    [[nodiscard]] const Request& request() const noexcept { return exchange_.request; }

    /// The last try's. `unsure` is also set if an earlier try may have taken effect.
    [[nodiscard]] Result& result() noexcept { return exchange_.result; }

private:
    Step send(Time now) noexcept {
        state_ = State::sent;
        exchange_.deadline = std::min(deadline_, config_.io_deadline(now));
        return Step::send({&exchange_, 1});
    }

    Step on_result(Time now) {
        Result& result = exchange_.result;
        unsure_ = result.unsure = result.unsure || unsure_;
        if (companion_is_in_the_way()) {
            exchange_.request.drop_companion();
            if (!result.undone) {
                return send(now);
            }
        }
        if (result.fault) {
            faults_.note(result.fault);
            result.fault = faults_.latest();
            retry_at_ = faults_.retry_at(now);
        }
        state_ = result.fault && !result.abandoned && may_retry() ? State::pausing : State::done;
        return resume(now);
    }

    /// A script's second key can be refused while a slot migrates, and under an ACL that allows
    /// only the lock's own key; and a server may lack a command that the queue needs. The script's
    /// one-key form is the plain recipe, which works there.
    [[nodiscard]] bool companion_is_in_the_way() const noexcept {
        return request().keys > 1 && request().companion_optional &&
               exchange_.result.fault.concerns_companion();
    }

    [[nodiscard]] bool may_retry() const noexcept {
        // A fence has another way through a migrating slot. A write can only wait for its end.
        const bool stays_split = faults_.latest().cause == Cause::split &&
                                 !request().companion_optional && request().repeatable;
        const bool can_pass =
            faults_.worth_retrying(config_) ||
            (retries_ == Retries::patiently && faults_.latest().cause == Cause::exhausted);
        return retries_ != Retries::none && can_pass && !stays_split &&
               (request().repeatable || !unsure_) && retry_at_ + Millis{1} < deadline_;
    }

    const LockConfig& config_;
    Exchange exchange_;
    Time deadline_;
    Retries retries_;
    State state_ = State::ready;
    FaultStreak faults_;
    Time retry_at_{};
    bool unsure_ = false;
};

} // namespace redlock::detail
