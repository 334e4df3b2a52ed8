#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/os/thread.hpp>
#include <redlock/detail/runtime/timetable.hpp>

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace redlock::detail {

/// Runs a Client's callbacks, so that the I/O thread never does. One thread is enough until a
/// callback blocks it while a loss waits to be announced; then spare threads start.
///
/// The threads share this object, because a callback may destroy the Client that owns it.
class CallbackRunner : public std::enable_shared_from_this<CallbackRunner> {
public:
    /// Starts the first thread, or throws.
    void start() {
        const std::lock_guard lock{mutex_};
        if (threads_.empty()) {
            add_thread();
        }
    }

    /// A loss goes ahead of every event, and is never dropped.
    void post_loss(Timetable::node_type lease) noexcept {
        lease.key() = Clock::now();
        const std::lock_guard lock{mutex_};
        losses_.insert(std::move(lease));
        changed_.notify_one();
    }

    /// Events are dropped while a slow observer is too far behind.
    void post_event(std::shared_ptr<Job> event) {
        constexpr std::size_t max_backlog = 100'000;
        const std::lock_guard lock{mutex_};
        if (events_.size() < max_backlog) {
            events_.emplace_hint(events_.end(), Clock::now(), std::move(event));
            changed_.notify_one();
        }
    }

    /// Adds a spare thread if a loss has waited too long. Returns when to call it again.
    Time supervise(Time now) noexcept {
        constexpr Millis patience{2};
        constexpr std::size_t max_threads = 257;
        const std::lock_guard lock{mutex_};
        for (; !ended_.empty(); ended_.pop_front()) {
            ended_.front().join();
        }
        if (losses_.empty()) {
            return never;
        }
        if (now - first_due(losses_) >= patience && busy_ == threads_.size() &&
            busy_ < max_threads) {
            try {
                add_thread();
            } catch (const std::exception&) {
                // The next call tries again.
            }
        }
        return now + patience / 2;
    }

    /// Ends the threads. It does not wait for the calling one, nor for long for a blocked callback,
    /// which may be waiting for our caller.
    void stop() noexcept {
        const auto is_caller = [](const std::thread& thread) {
            return thread.get_id() == std::this_thread::get_id();
        };
        const Time deadline = Clock::now() + Millis{1'000};
        std::unique_lock lock{mutex_};
        stopping_ = true;
        changed_.notify_all();
        while (!std::all_of(threads_.begin(), threads_.end(), is_caller) &&
               wait_once(changed_, lock, deadline)) {
        }
        for (std::thread& thread : threads_) {
            thread.detach();
        }
        for (; !ended_.empty(); ended_.pop_front()) {
            ended_.front().join();
        }
    }

private:
    using Threads = std::list<std::thread>;

    void add_thread() {
        Threads added(1);
        added.front() = start_thread([self = shared_from_this(), entry = added.begin(),
                                      spare = !threads_.empty()] { self->run(entry, spare); });
        threads_.splice(threads_.end(), added);
    }

    void run(Threads::iterator self, bool spare) noexcept {
        std::unique_lock lock{mutex_};
        while (!stopping_ && (!spare || !losses_.empty())) {
            Timetable& source = losses_.empty() ? events_ : losses_;
            if (source.empty()) {
                changed_.wait(lock);
                continue;
            }
            Timetable::node_type job = source.extract(source.begin());
            ++busy_;
            lock.unlock();
            job.mapped()->call_back();
            job = {};
            lock.lock();
            --busy_;
        }
        if (self->joinable()) {
            ended_.splice(ended_.end(), threads_, self);
            changed_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    Timetable losses_;
    Timetable events_;
    Threads threads_;
    Threads ended_; ///< They have left `run`, and have yet to be joined.
    std::size_t busy_ = 0;
    bool stopping_ = false;
};

} // namespace redlock::detail
