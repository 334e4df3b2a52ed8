#pragma once

#include <redlock/detail/base/signal.hpp>
#include <redlock/detail/lock/courier.hpp>
#include <redlock/detail/lock/timetable.hpp>

#include <algorithm>
#include <atomic>
#include <memory>

namespace redlock::detail {

/// Notices when a lease runs out. It does no I/O and runs no callback, so nothing can hold it up.
class Watchdog {
public:
    [[nodiscard]] Courier& courier() const noexcept { return *courier_; }

    /// Looks at the lease when it is due to end, or at once if it has. Renewals need not say so:
    /// a lease that turns out to be valid is entered again.
    void watch(const std::shared_ptr<Lease>& lease) {
        if (timetable_.enter(lease, lease->validity().until())) {
            signal_.ring();
        }
    }

    void drop(Lease& lease) noexcept { timetable_.remove(lease); }

    void run() {
        while (!stopping_) {
            for (const std::weak_ptr<Lease>& due : timetable_.take_due()) {
                if (const std::shared_ptr<Lease> lease = due.lock()) {
                    check(lease);
                }
            }
            signal_.wait_until(std::min(timetable_.plan(), courier_->reinforce()));
        }
    }

    void stop() noexcept {
        stopping_ = true;
        signal_.ring();
        courier_->stop();
    }

private:
    void check(const std::shared_ptr<Lease>& lease) {
        if (lease->validity().valid()) {
            watch(lease);
        }
        // Asked afterwards, so that a loss between the two lines is not put off.
        if (lease->validity().lost()) {
            courier_->post_loss(lease);
        }
    }

    Timetable timetable_{&Lease::check_at};
    std::shared_ptr<Courier> courier_ = std::make_shared<Courier>();
    Signal signal_;
    std::atomic<bool> stopping_{false};
};

} // namespace redlock::detail
