#pragma once

#include <redlock/detail/lock/hold_requests.hpp>
#include <redlock/detail/lock/timetable.hpp>
#include <redlock/detail/lock/watchdog.hpp>
#include <redlock/detail/topology/router.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Sends a Client's background requests: renewals, and releases that their callers had to give up
/// on. They are pipelined on one lane and never waited for, so a hung server delays only its own.
class Renewer {
public:
    Renewer(std::shared_ptr<Router> router, std::shared_ptr<Watchdog> watchdog)
        : router_{std::move(router)}, watchdog_{std::move(watchdog)} {}

    void keep(const std::shared_ptr<Lease>& lease) {
        if (timetable_.enter(lease, renewal_due(lease->began(), lease->lock().options().ttl))) {
            doorbell_.ring();
        }
    }

    void drop(Lease& lease) noexcept { timetable_.remove(lease); }

    /// Tries for as long as the key can last, within limits; past those it is left to expire.
    void sweep(const Lock& lock, const std::string& token, const std::string& waiter) {
        constexpr std::size_t max_sweeps = 10'000;
        if (sweeps_.load() >= max_sweeps) {
            return;
        }
        auto errand = std::make_shared<Errand>(lock, token, waiter);
        errand->request = release_request(*errand->terms, errand->token, errand->argument);
        errand->request.tally = Tally::survey;
        errand->give_up =
            Clock::now() + std::min(lock.options().ttl + Millis{2'000}, Millis{60'000});
        const std::lock_guard guard{mutex_};
        new_sweeps_.push_back(std::move(errand));
        ++sweeps_;
        doorbell_.ring();
    }

    void run() {
        while (!stopping_) {
            for (const std::weak_ptr<Lease>& due : timetable_.take_due()) {
                if (const std::shared_ptr<Lease> lease = due.lock()) {
                    renew(lease);
                }
            }
            for (const std::shared_ptr<Errand>& errand : take_new_sweeps()) {
                try_sweep(errand);
            }
            lane_.pump(timetable_.plan(), &doorbell_);
        }
    }

    void stop() noexcept {
        stopping_ = true;
        doorbell_.ring();
    }

private:
    /// A request with its own copy of its words, so that it keeps no lease or Client alive.
    struct Errand {
        Errand(const Lock& lock, std::string for_token, std::string with_argument)
            : terms{lock.shared_terms()}, token{std::move(for_token)},
              argument{std::move(with_argument)}, io_timeout{to_span(lock.options().io_timeout)} {}

        std::shared_ptr<const Terms> terms;
        std::string token;
        std::string argument;
        Span io_timeout;
        Time give_up{};
        Request request{};
    };

    void renew(const std::shared_ptr<Lease>& lease) {
        const Options& options = lease->lock().options();
        const Time now = Clock::now();
        const Time until = lease->validity().until();
        if (until == Time{} || now - lease->began() >= to_span(options.max_hold)) {
            return;
        }
        auto errand =
            std::make_shared<Errand>(lease->lock(), lease->token(), lease->lock().ttl_text());
        errand->request = renew_request(*errand->terms, errand->token, errand->argument);
        errand->request.replicas = options.replicas;
        // Half of what is left, so that a connection that swallows it leaves time for another.
        const Span patience = std::max<Span>((until - now) / 2, Span{options.ttl} / 6);
        router_->send(lane_, errand->request, now + std::min(patience, errand->io_timeout),
                      [this, errand, kept = std::weak_ptr{lease}](Result&& result) {
                          if (const std::shared_ptr<Lease> renewed = kept.lock()) {
                              take_in(renewed, result);
                          }
                      });
    }

    void take_in(const std::shared_ptr<Lease>& lease, const Result& result) {
        const Options& options = lease->lock().options();
        const Span ttl = options.ttl;
        if (!result.yes && !result.fault) {
            lease->note_taken();
            watchdog_->watch(lease);
            return;
        }
        if (result.yes && !lease->validity().prolong(valid_until(result.sent, ttl))) {
            return;
        }
        // On the grid too, so that after an outage the retries share a connection attempt.
        const Time next = result.yes
                              ? renewal_due(result.sent, ttl)
                              : renewal_due(Clock::now(), std::min<Span>(ttl / 8, Millis{750}));
        (void)timetable_.enter(lease, next); // This thread plans again before it sleeps.
        if (options.on_event) {
            watchdog_->courier().post(lease, result.yes ? Event::Kind::renewed : Event::Kind::error,
                                      result.fault);
        }
    }

    std::vector<std::shared_ptr<Errand>> take_new_sweeps() {
        const std::lock_guard guard{mutex_};
        return std::exchange(new_sweeps_, {});
    }

    void try_sweep(const std::shared_ptr<Errand>& errand) {
        const Time deadline = std::min(after(Clock::now(), errand->io_timeout), errand->give_up);
        router_->send(lane_, errand->request, deadline, [this, errand](Result&& result) {
            const Time next = Clock::now() + Millis{100};
            const bool may_work =
                fall_back(errand->request, result.fault) || result.fault.passing();
            if (may_work && next + Millis{1'000} < errand->give_up) {
                lane_.at(next, [this, errand] { try_sweep(errand); });
            } else {
                --sweeps_;
            }
        });
    }

    std::shared_ptr<Router> router_;
    std::shared_ptr<Watchdog> watchdog_;
    Timetable timetable_{&Lease::renew_at};
    Doorbell doorbell_;
    std::atomic<bool> stopping_{false};
    std::atomic<std::size_t> sweeps_{0};

    std::mutex mutex_;
    std::vector<std::shared_ptr<Errand>> new_sweeps_;

    Lane lane_{true}; ///< Belongs to the thread.
};

} // namespace redlock::detail
