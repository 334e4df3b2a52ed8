#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/os/thread_id.hpp>
#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/runtime/hold/hold_events.hpp>
#include <redlock/detail/runtime/hold/process_exit.hpp>
#include <redlock/release.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// What a `Guard` points to: one hold of any kind of lock, from its grant to its end. Safe for any
/// number of threads. Callbacks may destroy the guard, so callers keep a reference of their own.
class Hold {
public:
    /// A Client is given the lease, to renew and to watch.
    Hold(std::shared_ptr<LockState> its_lock, Grant grant, bool from_async)
        : lock{std::move(its_lock)}, fence{grant.fence}, owes_queue{grant.owes_queue},
          lease{std::make_shared<Lease>(lock->config, std::move(grant))},
          events{std::make_shared<HoldEvents>(lease, lock->observer)},
          client_{lock->backend->client()}, asynchronous_{from_async} {
        lease->events = events;
        lease->observed = lock->observer != nullptr;
        if (client_ != nullptr) {
            client_->keep(lease);
        }
    }

    /// Null on a context, and in a forked child.
    [[nodiscard]] ClientServices* client() const noexcept {
        return inherited() ? nullptr : client_;
    }

    /// A forked child's copy. Its mutexes may be locked for ever, and the hold is the parent's.
    [[nodiscard]] bool inherited() const noexcept { return stamp_.inherited(); }

    /// Released or detached.
    [[nodiscard]] bool given_up() const noexcept { return given_up_; }

    /// The end of its validity; zero once it has ended.
    [[nodiscard]] Time until() const noexcept {
        return inherited() ? Time{} : lease->validity.until();
    }

    /// Stops trusting and renewing it. Only the first caller gets a value: what `until` was.
    std::optional<Time> give_up() noexcept {
        if (inherited() || given_up_.exchange(true)) {
            return std::nullopt;
        }
        const Time was_until = lease->validity.close();
        // A second release that is cut short ends with this, if the first has no answer yet.
        answer_ = was_until == Time{} ? Release::lost : Release::unknown;
        stop_renewing();
        return was_until;
    }

    void stop_renewing() const noexcept {
        if (client_ != nullptr) {
            client_->drop(*lease);
        }
    }

    /// Passes the key to the Client's next caller, in place of a release, if `local_handover`
    /// allows it. `was_until` is what `give_up` returned. With `report`, the Client's observer is
    /// told.
    bool pass_on(Time was_until, bool report) noexcept {
        if (lease->config->hands_over_locally()) {
            // The next hold has the same token, so nothing of this one may be left on the server.
            const bool settled = lease->unsettled == 0 && !lease->has_age_record;
            passed_on_ = client_->pass_on(*lease, settled ? was_until : Time{}, report);
        }
        return passed_on_;
    }

    /// For how much longer its key must stay, even if it is released.
    [[nodiscard]] Millis min_hold_left() const noexcept {
        const Duration left = lingers ? lease->began.load() + lease->config->min_hold - Clock::now()
                                      : Duration::zero();
        return std::chrono::ceil<Millis>(std::max(left, Duration::zero()));
    }

    [[nodiscard]] Request release_request() const {
        const LockConfig& config = *lease->config;
        const std::string_view token = lease->token;
        const Millis left = min_hold_left();
        Request request = left > Millis::zero()
                              ? linger_request(config, token, left)
                              : detail::release_request(config, token, owes_queue ? token : "");
        if (lease->has_age_record) {
            request.follow_up.push_back(forget_age_request(config, token));
        }
        return request;
    }

    /// Whether its guard's destructor, or `unlock()`, leaves the release to the I/O thread.
    [[nodiscard]] bool releases_in_background() const noexcept {
        return !inherited() &&
               (asynchronous_ || (lease->config->background_release && !ProcessExit::under_way()));
    }

    /// Sends the Client's other callers to the server, because this hold will not be passed on.
    void end_run() const noexcept {
        if (lease->config->hands_over_locally()) {
            client_->end_run(*lease);
        }
    }

    /// As `ClientServices::release_in_background`. With no memory or thread for that, the key is
    /// left to expire.
    void release_in_background(std::optional<Time> was_until) const noexcept {
        try {
            if (client_ != nullptr) {
                end_run();
                client_->release_in_background(lease, release_request(), was_until);
            }
        } catch (const std::exception&) {
        }
    }

    /// The server has said that the hold was gone before it was given up.
    void lose_in_hindsight() const noexcept {
        lease->lose_in_hindsight();
        if (client_ != nullptr) {
            ++client_->counters.losses;
        }
    }

    /// Makes the next release count as the first, after one that may not have been sent. It is only
    /// for a hold whose guard the user does not have.
    void forget_release() noexcept { given_up_ = passed_on_.load(); }

    /// Records how the first release went, for any others to repeat.
    void set_answer(Release answer) noexcept {
        answer_ = answer;
        releaser_ = this_thread_id();
        answered.release(1);
    }

    /// What a second release ends with, once `answered` has let it through. It also waits for the
    /// first one's last event.
    Release repeat_answer(Time deadline) noexcept {
        if (releaser_ != this_thread_id()) {
            events->await_close(deadline);
        }
        return answer_;
    }

    const std::shared_ptr<LockState> lock;
    std::atomic<std::uint64_t> fence; ///< Zero until one has been drawn.
    const bool owes_queue;            ///< As in its `Grant`.
    const std::shared_ptr<Lease> lease;
    const std::shared_ptr<HoldEvents> events;
    /// Shared by the guards of one `acquire_all`, which are usually destroyed one after another.
    /// Once the release of one has met silence, the others do not each wait for as long again.
    std::shared_ptr<std::atomic<Time>> siblings_silent_until;
    /// It has a `min_hold` and has reached its caller. One that was given back does not linger.
    std::atomic<bool> lingers{false};
    FifoSemaphore answered{0}; ///< It has a permit once the first release has had its answer.

private:
    ClientServices* const client_;
    const bool asynchronous_;
    const ForkStamp stamp_;
    std::atomic<bool> passed_on_{false};
    std::atomic<bool> given_up_{false};
    std::atomic<Release> answer_{Release::unknown};
    std::atomic<ThreadId> releaser_{};
};

} // namespace redlock::detail
