#pragma once

#include <redlock/detail/runtime/driver/loop_driver.hpp>
#include <redlock/detail/runtime/hold/hold_events.hpp>
#include <redlock/detail/runtime/hold/renewal.hpp>
#include <redlock/detail/runtime/wait/local_handover.hpp>
#include <redlock/detail/runtime/watch/tracker.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

namespace redlock::detail {

/// Keeps a Client's leases: starts each renewal when it is due, and posts the loss of a lease that
/// has run out or whose key has been deleted. It waits for no reply, so a hung server delays only
/// its own locks.
template <class = void> class Renewer {
public:
    Renewer(LoopDriver<>& driver, CallbackRunner<>& callbacks, Tracker<>& tracker,
            Counters& counters, LocalHandover<>& handover) noexcept
        : driver_{driver},
          callbacks_{callbacks}, tracker_{tracker}, counters_{counters}, handover_{handover} {}

    void keep(const std::shared_ptr<Lease>& lease) {
        const LockConfig& config = *lease->config;
        if (config.topology == Topology::quorum) {
            lease->restore_on = [this, weak = std::weak_ptr{lease}](std::size_t server) {
                if (const std::shared_ptr<Lease> kept = weak.lock()) {
                    driver_.spawn(
                        [&](Operation& operation) { return restore(operation, kept, server); });
                }
            };
        }
        std::unique_lock lock{mutex_};
        if (closed_) {
            throw Error{Errc::cancelled, std::string{"redlock: "} + shut_down_text};
        }
        lease->renew_at = config.renew ? std::min(renewal_due(lease->sent, config.ttl),
                                                  lease->began.load() + first_renewal_within)
                                       : never;
        lease->entry = leases_.emplace(next_due(*lease), lease);
        ++counters_.held;
        if (first_due(leases_) < planned_) {
            planned_ = first_due(leases_);
            lock.unlock();
            driver_.notify();
        }
    }

    void drop(Lease& lease) noexcept {
        const std::lock_guard lock{mutex_};
        if (lease.entry) {
            (void)take_out(lease);
        }
    }

    /// Looks out for the deletion of the lease's key, from when the hold is a second old.
    void track(Lease& lease) noexcept {
        std::unique_lock lock{mutex_};
        if (lease.entry) {
            const Time due = lease.track_at = lease.began.load() + Millis{1'000};
            reschedule(leases_, *lease.entry, next_due(lease));
            lock.unlock();
            // The thread comes by often enough to find a later time, so a short hold wakes nobody.
            if (due < Clock::now() + longest_sleep) {
                driver_.notify();
            }
        }
    }

    /// Takes in a change that something other than a renewal has made to the lease's validity.
    void review(Lease& lease) noexcept {
        std::unique_lock lock{mutex_};
        if (lease.entry) {
            lease.renew_at = lease.config->renew ? Time{} : never;
            reschedule(leases_, *lease.entry, next_due(lease));
            lock.unlock();
            driver_.notify();
        }
    }

    /// Ends every lease as a loss, and refuses new ones.
    void lose_all() noexcept {
        const std::lock_guard lock{mutex_};
        for (closed_ = true; !leases_.empty();) {
            Lease& lease = static_cast<Lease&>(*leases_.begin()->second);
            lease.lose(Lease::Loss::shut_down);
            callbacks_.post_loss(take_out(lease));
        }
    }

    /// Does what is due, on the I/O thread. Returns when to call it again.
    Time poll(Time now) noexcept {
        const std::lock_guard lock{mutex_};
        for (int count = 0; count < jobs_per_turn && first_due(leases_) <= now; ++count) {
            attend_to(std::static_pointer_cast<Lease>(leases_.begin()->second), now);
        }
        // A planned time is kept even if its lease has gone, so that a stream of short holds does
        // not wake the thread for each of them.
        planned_ = std::min(planned_ > now ? planned_ : never, first_due(leases_));
        // Timers stand still while the machine is suspended, and leases do not.
        return planned_ == never ? never : std::min(planned_, now + longest_sleep);
    }

private:
    static constexpr Millis longest_sleep{250};

    /// When the lease is due for a renewal or for tracking, or runs out; at once if it has ended.
    static Time next_due(Lease& lease) noexcept {
        return std::min({lease.renew_at, lease.track_at, lease.validity.until()});
    }

    Timetable::node_type take_out(Lease& lease) noexcept {
        counters_.hold_time += (Clock::now() - lease.began.load()).count();
        if (lease.validity.lost()) {
            ++counters_.losses;
            handover_.end_run(*lease.config, lease.token);
        }
        --counters_.held;
        if (const std::shared_ptr<Waker> tracking = lease.tracking.lock()) {
            tracking->wake();
        }
        return leases_.extract(*std::exchange(lease.entry, std::nullopt));
    }

    void attend_to(const std::shared_ptr<Lease>& lease, Time now) noexcept {
        const LockConfig& config = *lease->config;
        const Time until = lease->validity.until();
        if (until == Time{}) {
            callbacks_.post_loss(take_out(*lease));
            return;
        }
        if (lease->renew_at <= now) {
            lease->renew_at = never;
            // Half of what is left, so that a connection that swallows it leaves time for another.
            const Duration patience =
                std::max<Duration>((until - now) / 2, Duration{config.ttl} / 6);
            try {
                if (now - lease->began.load() < config.max_hold) {
                    driver_.spawn([&](Operation& operation) {
                        return renew_once(operation, lease, now + patience);
                    });
                }
            } catch (const std::bad_alloc&) {
                lease->renew_at = now + Millis{10};
            }
        }
        if (lease->track_at <= now) {
            start_tracking(lease, now);
        }
        reschedule(leases_, *lease->entry, next_due(*lease));
    }

    void start_tracking(const std::shared_ptr<Lease>& lease, Time now) noexcept try {
        lease->tracking = driver_.spawn(
            [&](Operation& operation) { return watch_for_deletion(operation, lease); });
        lease->track_at = never;
    } catch (const std::bad_alloc&) {
        lease->track_at = now + Millis{10};
    }

    REDLOCK_COROUTINE Task<> renew_once(Operation& operation, std::shared_ptr<Lease> lease,
                                        Time deadline) {
        const Millis ttl = lease->config->ttl;
        Exchange exchange{.deadline = deadline};
        try {
            // `poll` starts this with the mutex held. Time zero resumes it ahead of other work.
            co_await operation.sleep_until(Time{});
            co_await renew(operation, *lease, ttl, exchange, Retries::none);
        } catch (const std::bad_alloc&) {
            exchange.result = {out_of_memory()};
        }
        renew_at(*lease, next_renewal(exchange.result, operation.now(), ttl));
        if (lease->observed && lease->validity.valid()) {
            tell_of_renewal(lease, exchange.result.fault);
        }
    }

    void tell_of_renewal(const std::shared_ptr<Lease>& lease, const Fault& fault) {
        callbacks_.post_event([lease, fault] {
            if (const auto events = std::static_pointer_cast<HoldEvents>(lease->events.lock());
                events && lease->validity.valid()) {
                events->emit(fault ? Event::Kind::error : Event::Kind::renewed,
                             fault ? fault.code() : std::error_code{}, fault.text);
            }
        });
    }

    /// Asks whether the key still holds the token, each time that it changes, until the lease ends.
    REDLOCK_COROUTINE Task<> watch_for_deletion(Operation& operation,
                                                std::shared_ptr<Lease> lease) {
        Tracker<>::Key key{tracker_, *lease->config, operation};
        Prober prober{*lease->config, verify_request(*lease->config, lease->token)};
        const auto wanted = [&] { return lease->validity.valid(); };
        const auto on_result = [&](const Result& result) {
            if (!result.fault && !result.yes) {
                lease->lose(Lease::Loss::taken);
                renew_at(*lease, never);
            }
        };
        co_await prober.run(operation, key, wanted, on_result);
    }

    /// It also notices if the lease has ended. The I/O thread calls `poll` again before it sleeps,
    /// so it need not be told.
    void renew_at(Lease& lease, Time when) noexcept {
        const std::lock_guard lock{mutex_};
        if (lease.entry) {
            lease.renew_at = when;
            reschedule(leases_, *lease.entry, next_due(lease));
        }
    }

    LoopDriver<>& driver_;
    CallbackRunner<>& callbacks_;
    Tracker<>& tracker_;
    Counters& counters_;
    LocalHandover<>& handover_;
    std::mutex mutex_;
    Timetable leases_;
    Time planned_ = never; ///< The I/O thread will call `poll` by then.
    bool closed_ = false;
};

} // namespace redlock::detail
