#pragma once

#include <redlock/detail/protocol/jitter.hpp>
#include <redlock/detail/protocol/lock_config.hpp>
#include <redlock/detail/protocol/operation.hpp>

#include <algorithm>
#include <utility>

namespace redlock::detail {

/// The faults that a series of tries has met in a row.
class FaultStreak {
public:
    /// Takes in a try's fault, or its lack of one.
    void note(Fault fault) noexcept {
        // The last try may have had too little time to get the answer that the one before it got.
        if (fault.cause == Cause::timed_out && latest_ && latest_.cause != Cause::timed_out) {
            try {
                fault.text = concat({fault.text, "; before that, ", latest_.text});
            } catch (const std::bad_alloc&) {
            }
        }
        // A try that started too late to send anything must not hide why the one before it failed.
        if (!fault.untried || !latest_) {
            latest_ = std::move(fault);
        }
        length_ = latest_ ? length_ + 1 : 0;
    }

    [[nodiscard]] const Fault& latest() const noexcept { return latest_; }
    [[nodiscard]] int length() const noexcept { return length_; }

    /// There is no pause after a first fault, which is usually a connection that died while idle.
    [[nodiscard]] Time retry_at(Time now) const noexcept {
        return length_ <= 1 ? now
                            : now + jittered(doubled(Millis{5}, length_ - 1, Millis{100}), now);
    }

private:
    Fault latest_;
    int length_ = 0;
};

/// A context cannot be connected again, but a lack of memory leaves it as it was.
inline bool worth_retrying(const LockConfig& config, const Fault& fault) noexcept {
    return config.topology == Topology::context ? is_out_of_memory(fault) : fault.transient();
}

enum class Retries {
    none,
    until_deadline,
    patiently, ///< Nobody waits for the result, so a full memory or disk is waited out too.
};

inline bool may_retry(const LockConfig& config, const Exchange& failed, Retries retries) noexcept {
    const Request& request = failed.request;
    const Result& result = failed.result;
    // A fence has another way through a migrating slot. A write can only wait for its end.
    const bool stays_split =
        result.fault.cause == Cause::split && !request.companion_optional && request.repeatable;
    const bool can_pass = worth_retrying(config, result.fault) ||
                          (retries == Retries::patiently && result.fault.cause == Cause::exhausted);
    return retries != Retries::none && can_pass && !stays_split && !result.abandoned &&
           (request.repeatable || !result.unsure);
}

/// Gets the result of one request by the exchange's deadline. Every request about a lock goes
/// through here. The result is the last try's, but stays `unsure` once any try on this exchange
/// was.
inline REDLOCK_COROUTINE Task<> send(Operation& operation, const LockConfig& config,
                                     Exchange& exchange,
                                     Retries retries = Retries::until_deadline) {
    Request& request = exchange.request;
    Result& result = exchange.result;
    // A vote does not wait for slow servers. Their connections are all that keeps a lock's next
    // request from overtaking this one, so on a quorum a lock keeps to one lane.
    request.lane = config.topology == Topology::quorum ? config.replicas : request.lane;

    const Time deadline = exchange.deadline;
    for (FaultStreak faults;;) {
        const bool was_unsure = result.unsure;
        exchange.deadline = std::min(deadline, config.io_deadline(operation.now()));
        co_await operation.send({&exchange, 1});
        exchange.deadline = deadline;
        result.unsure = result.unsure || was_unsure;
        if (!result.fault) {
            break;
        }

        // A script's second key can be refused while a slot migrates, and under an ACL that allows
        // only the lock's own key; and a server may lack a command that the queue needs. The
        // script's one-key form is the plain recipe, which works there.
        if (request.keys > 1 && request.companion_optional && result.fault.concerns_companion()) {
            request.drop_companion();
            if (!result.undone) {
                continue;
            }
        }

        faults.note(result.fault);
        result.fault = faults.latest();
        const Time retry_at = faults.retry_at(operation.now());
        if (retry_at + Millis{1} >= deadline || !may_retry(config, exchange, retries) ||
            (operation.stopped() && faults.length() > 1)) {
            break;
        }
        while (operation.now() < retry_at) {
            co_await operation.sleep_until(retry_at);
        }
    }
}

} // namespace redlock::detail
