#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/base/signal.hpp>

#include <atomic>
#include <list>
#include <mutex>

namespace redlock::detail {

/// Admits this process's threads in order of arrival, up to a total weight.
class Gate {
public:
    explicit Gate(int capacity) noexcept : room_{capacity} {}

    /// A place inside the gate or in the line before it, given up when destroyed.
    class Place {
    public:
        /// `signal` rings if the place is admitted later.
        Place(Gate& gate, int weight, Signal& signal)
            : gate_{gate}, weight_{weight}, signal_{signal} {
            const std::lock_guard lock{gate_.mutex_};
            if (gate_.line_.empty() && gate_.room_ >= weight_) {
                gate_.room_ -= weight_;
                admitted_.store(true, std::memory_order_release);
            } else {
                in_line_ = gate_.line_.insert(gate_.line_.end(), this);
            }
        }

        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;

        ~Place() {
            if (kept_) {
                return;
            }
            const std::lock_guard lock{gate_.mutex_};
            if (admitted()) {
                gate_.room_ += weight_;
            } else {
                gate_.line_.erase(in_line_);
            }
            gate_.admit();
        }

        [[nodiscard]] bool admitted() const noexcept {
            return admitted_.load(std::memory_order_acquire);
        }

        [[nodiscard]] bool wait_until(Time deadline) {
            while (!admitted() && signal_.wait_until(deadline)) {
            }
            return admitted();
        }

        /// Stays inside after this object is gone, until `Gate::leave`.
        void keep() noexcept {
            // Taking the mutex waits out the thread that admitted us and may still be ringing.
            const std::lock_guard lock{gate_.mutex_};
            kept_ = true;
        }

    private:
        friend class Gate;

        Gate& gate_;
        int weight_;
        Signal& signal_;
        std::list<Place*>::iterator in_line_;
        std::atomic<bool> admitted_{false};
        bool kept_ = false;
    };

    void leave(int weight) noexcept {
        const std::lock_guard lock{mutex_};
        room_ += weight;
        admit();
    }

private:
    void admit() noexcept {
        while (!line_.empty() && line_.front()->weight_ <= room_) {
            Place& next = *line_.front();
            line_.pop_front();
            room_ -= next.weight_;
            next.admitted_.store(true, std::memory_order_release);
            next.signal_.ring();
        }
    }

    std::mutex mutex_;
    int room_;
    std::list<Place*> line_;
};

} // namespace redlock::detail
