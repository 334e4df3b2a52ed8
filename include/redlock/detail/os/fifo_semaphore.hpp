#pragma once

#include <redlock/detail/os/signal.hpp>

#include <atomic>
#include <list>
#include <mutex>

namespace redlock::detail {

/// Admits this process's callers in order of arrival, up to a total weight. It never blocks.
class FifoSemaphore {
public:
    explicit FifoSemaphore(int capacity) noexcept : available_{capacity} {}

    /// A permit, or a place in the line for one. Destroying it gives up either.
    class Permit {
    public:
        /// `waker` is woken if the permit is granted later.
        Permit(FifoSemaphore& semaphore, int weight, Waker& waker)
            : semaphore_{semaphore}, weight_{weight}, waker_{waker} {
            const std::lock_guard lock{semaphore_.mutex_};
            if (semaphore_.line_.empty() && semaphore_.available_ >= weight_) {
                semaphore_.available_ -= weight_;
                granted_.store(true, std::memory_order_release);
            } else {
                in_line_ = semaphore_.line_.insert(semaphore_.line_.end(), this);
                waited_ = true;
            }
        }
        Permit(const Permit&) = delete;
        Permit& operator=(const Permit&) = delete;

        ~Permit() {
            if (weight_ == 0 && !waited_) {
                return;
            }
            // Taking the mutex also waits for a thread that is still inside our waker.
            const std::lock_guard lock{semaphore_.mutex_};
            if (granted()) {
                semaphore_.available_ += weight_;
            } else {
                semaphore_.line_.erase(in_line_);
            }
            semaphore_.admit();
        }

        [[nodiscard]] bool granted() const noexcept {
            return granted_.load(std::memory_order_acquire);
        }

        /// Keeps a granted permit's weight taken after this object is gone, until `release`.
        void detach() noexcept { weight_ = 0; }

    private:
        friend class FifoSemaphore;

        FifoSemaphore& semaphore_;
        int weight_;
        std::atomic<bool> granted_{false};
        bool waited_ = false;
        Waker& waker_;
        std::list<Permit*>::iterator in_line_;
    };

    void release(int weight) noexcept {
        const std::lock_guard lock{mutex_};
        available_ += weight;
        admit();
    }

private:
    void admit() noexcept {
        while (!line_.empty() && line_.front()->weight_ <= available_) {
            Permit& next = *line_.front();
            line_.pop_front();
            available_ -= next.weight_;
            next.granted_.store(true, std::memory_order_release);
            next.waker_.wake();
        }
    }

    std::mutex mutex_;
    int available_;
    std::list<Permit*> line_;
};

} // namespace redlock::detail
