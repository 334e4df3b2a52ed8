#pragma once

#include <redlock/detail/lock/lease.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Leases in order of when one thread has to look at them. It does not keep them alive.
class Timetable {
public:
    /// `slot` is where a lease remembers its time in this table.
    explicit Timetable(Time Lease::*slot) noexcept : slot_{slot} {}

    /// Enters or moves a lease. True if the thread must be woken to learn of it.
    [[nodiscard]] bool enter(const std::shared_ptr<Lease>& lease, Time when) {
        const std::lock_guard lock{mutex_};
        if (lease->given_up()) {
            return false; // Its `remove` may have come already.
        }
        erase(*lease);
        entries_.emplace(std::pair{when, lease.get()}, lease);
        (*lease).*slot_ = when;
        return when < std::exchange(planned_, std::min(planned_, when));
    }

    void remove(Lease& lease) noexcept {
        const std::lock_guard lock{mutex_};
        erase(lease);
    }

    /// Takes out what is due, a bounded batch at a time.
    std::vector<std::weak_ptr<Lease>> take_due() {
        std::vector<std::weak_ptr<Lease>> due;
        const Time now = Clock::now();
        const std::lock_guard lock{mutex_};
        while (!entries_.empty() && entries_.begin()->first.first <= now && due.size() < 512) {
            due.push_back(std::move(entries_.extract(entries_.begin()).mapped()));
        }
        return due;
    }

    /// When the thread is to wake. It keeps a time it has planned even if that lease has gone, so
    /// that a stream of short holds does not wake it for each.
    Time plan() {
        const Time now = Clock::now();
        const std::lock_guard lock{mutex_};
        planned_ = std::min(planned_ > now ? planned_ : never,
                            entries_.empty() ? never : entries_.begin()->first.first);
        // Timers stand still while the machine is suspended, and leases do not.
        return planned_ == never ? never : std::min(planned_, now + Millis{250});
    }

private:
    void erase(Lease& lease) noexcept {
        if (lease.*slot_ != never) {
            entries_.erase({std::exchange(lease.*slot_, never), &lease});
        }
    }

    Time Lease::*slot_;
    std::mutex mutex_;
    std::map<std::pair<Time, const Lease*>, std::weak_ptr<Lease>> entries_;
    Time planned_ = never;
};

} // namespace redlock::detail
