#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/fault.hpp>
#include <redlock/detail/protocol/jitter.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>

namespace redlock::detail {

/// What a Client's connections have found out about the server behind one address: its role, when
/// to dial it again, and whether it is still the server that older connections lead to. A
/// connection is known by when it was `dialled`. It does no I/O, and is safe for any number of
/// threads.
class ServerState {
public:
    /// Whether a connection may lead to another server than a new one would.
    [[nodiscard]] bool outdated(Time dialled) const noexcept { return dialled < moved_at_.load(); }
    [[nodiscard]] bool has_answered() const noexcept { return answered_; }
    [[nodiscard]] bool has_taken_a_write() const noexcept { return written_; }
    /// Whether a new connection has lately been refused, so that open ones are worth sharing.
    [[nodiscard]] bool refuses_connections(Time now) const noexcept {
        return now < refusing_until_.load();
    }

    /// If it is too soon to dial again, the fault of the latest dial.
    [[nodiscard]] Fault backoff(Time now) {
        const std::lock_guard lock{mutex_};
        return now < redial_at_ ? latest_ : Fault{};
    }

    /// A new connection has had its first answer.
    void note_answer(Time dialled) {
        const std::lock_guard lock{mutex_};
        answered_ = true;
        refusing_until_ = Time{};
        failures_ = 0;
        redial_at_ = {};
        // A forwarder with a fixed address shows its new server only by breaking some connections.
        if (dialled >= broke_at_) {
            move(broke_at_);
        }
    }

    void note_write() noexcept {
        if (!written_) {
            written_ = true;
        }
    }

    /// A new connection has failed. Connections that were dialled together count as one, and only
    /// a transient fault is backed off from, so that a corrected password works at once.
    void note_refusal(const Fault& fault, Time dialled, Time now) {
        const std::lock_guard lock{mutex_};
        refusing_until_ = now + Millis{30'000};
        if (fault.transient() && dialled >= redial_at_) {
            latest_ = fault;
            const Duration pause = jittered(doubled(Millis{10}, failures_, max_backoff), now);
            redial_at_ = failures_++ == 0 ? now : now + pause;
        }
    }

    /// A connection that used to answer has broken or gone silent. The others may have too, so
    /// a new one is a better bet than any of them.
    void note_loss(const Fault& fault, Time dialled, Time now) {
        const std::lock_guard lock{mutex_};
        refusing_until_ = Time{};
        if (fault.cause == Cause::broken && !outdated(dialled)) {
            broke_at_ = now;
        }
    }

    /// The server has refused a write as a replica. True if every connection is now to be made
    /// again. That is done only so often, since the name may take a while to follow the primary.
    bool note_read_only(Time dialled, Time now) {
        const std::lock_guard lock{mutex_};
        if (outdated(dialled) || now < next_demotion_) {
            return false;
        }
        next_demotion_ = now + max_backoff;
        move(now);
        return true;
    }

    /// Connections from before `dialled` lead to a server that is no longer wanted: a new one has
    /// gone to another of the name's addresses, or the deployment has done with the server.
    void note_new_address(Time dialled) {
        const std::lock_guard lock{mutex_};
        move(dialled);
    }

private:
    static constexpr Millis max_backoff{200};

    void move(Time when) noexcept { moved_at_ = std::max(moved_at_.load(), when); }

    std::atomic<Time> moved_at_{Time{}};
    std::atomic<bool> answered_{false};
    std::atomic<bool> written_{false};
    std::atomic<Time> refusing_until_{Time{}};

    std::mutex mutex_;
    Fault latest_;
    int failures_ = 0;
    Time redial_at_{};
    Time broke_at_{};
    Time next_demotion_{};
};

} // namespace redlock::detail
