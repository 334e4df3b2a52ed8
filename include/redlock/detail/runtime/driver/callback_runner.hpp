#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/os/thread.hpp>
#include <redlock/detail/runtime/driver/timetable.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace redlock::detail {

/// Runs a Client's callbacks, so that the I/O thread never does. One thread is enough until a
/// callback blocks it while a loss or an asynchronous call's result is waiting; then spare threads
/// start. Once it has been stopped it still works, but keeps no thread while it has nothing to do.
///
/// The threads share this object, because a callback may destroy the Client that owns it.
template <class = void>
class CallbackRunner : public std::enable_shared_from_this<CallbackRunner<>> {
public:
    /// Starts the first thread, or throws.
    void start() {
        const std::lock_guard lock{mutex_};
        if (threads_.empty() && !stopped_) {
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

    /// The next step of an asynchronous call. It goes ahead of events, and is never dropped. No
    /// thread is woken for it until `supervise` or `stop`, so that one wake-up serves a whole
    /// batch.
    void post_result(Timetable::node_type job) noexcept {
        job.key() = Clock::now();
        const std::lock_guard lock{mutex_};
        results_.insert(results_.end(), std::move(job));
    }

    /// The same for any other job, with a wake-up of its own.
    void post_result(std::shared_ptr<Job> job) {
        const std::lock_guard lock{mutex_};
        results_.emplace_hint(results_.end(), Clock::now(), std::move(job));
        changed_.notify_one();
    }

    /// Events are dropped while a slow observer is too far behind.
    void post_event(std::function<void()>&& tell) {
        struct Notice final : Job {
            void call_back() noexcept override {
                try {
                    tell();
                } catch (...) {
                    // An observer's failure must not decide the fate of a lock.
                }
            }
            std::function<void()> tell;
        };
        constexpr std::size_t max_backlog = 100'000;
        auto event = share<Notice>();
        event->tell = std::move(tell);
        const std::lock_guard lock{mutex_};
        if (events_.size() < max_backlog) {
            events_.emplace_hint(events_.end(), Clock::now(), std::move(event));
            changed_.notify_one();
        }
    }

    /// For a runner that belongs to no Client, and so has nobody to supervise or to stop it: runs
    /// `job` on one of a few threads that end by themselves, or throws.
    void run_detached(std::shared_ptr<Job> job) {
        constexpr std::size_t max_threads = 16;
        const std::lock_guard lock{mutex_};
        stopped_ = true;
        if (busy_ + results_.size() >= threads_.size() && threads_.size() < max_threads) {
            add_thread();
            threads_.back().detach();
        }
        results_.emplace_hint(results_.end(), Clock::now(), std::move(job));
    }

    /// Whether a loss or a result is waiting for a thread.
    [[nodiscard]] bool has_backlog() noexcept {
        const std::lock_guard lock{mutex_};
        return has_urgent_work();
    }

    /// Wakes a thread for the work that there is, or adds one if none is free. Returns when to call
    /// it again.
    Time supervise(Time now) noexcept {
        std::unique_lock lock{mutex_};
        const bool wakes = !results_.empty() && busy_ < threads_.size();
        const Time next = add_thread_if_needed(now);
        lock.unlock();
        if (wakes) {
            changed_.notify_one();
        }
        return next;
    }

    /// Ends the threads once they have delivered what is waiting. It does not wait for the calling
    /// thread, nor for more than a second for a blocked callback, which may be waiting for our
    /// caller.
    void stop() noexcept {
        const auto awaited = [](const Thread& thread) {
            return thread.joinable() && !thread.is_current();
        };
        const Time began = Clock::now();
        std::unique_lock lock{mutex_};
        stopped_ = true;
        changed_.notify_all();
        add_thread_if_needed(began);
        for (Time now = began;
             now < std::max(began, last_taken_) + Millis{1'000} &&
             (has_urgent_work() || std::any_of(threads_.begin(), threads_.end(), awaited));
             now = Clock::now()) {
            wait_once(changed_, lock, std::min(add_thread_if_needed(now), now + Millis{50}));
        }
        for (Thread& thread : threads_) {
            thread.detach();
        }
        Threads ended = std::exchange(ended_, {});
        lock.unlock();
        join(ended);
    }

private:
    using Threads = std::list<Thread>;

    [[nodiscard]] bool has_urgent_work() const noexcept {
        return !losses_.empty() || !results_.empty();
    }

    Time add_thread_if_needed(Time now) noexcept {
        constexpr std::size_t max_threads = 257;
        if (!has_urgent_work() && (events_.empty() || !threads_.empty())) {
            return never;
        }
        // A backlog of results is no reason for a thread, as long as the handlers keep returning.
        const Duration patience = losses_.empty() ? Millis{50} : Millis{2};
        const Time since =
            losses_.empty() ? std::max(first_due(results_), last_taken_) : first_due(losses_);
        if (threads_.empty() ||
            (now - since >= patience && busy_ == threads_.size() && busy_ < max_threads)) {
            try {
                add_thread();
            } catch (const std::exception&) {
                // The next call tries again.
            }
        }
        return now + patience / 2;
    }

    /// A thread ends with the destructors of the user's thread-local objects, so this is called
    /// without the mutex, and never on the I/O thread.
    static void join(Threads& ended) noexcept {
        for (Thread& thread : ended) {
            thread.join();
        }
    }

    void add_thread() {
        Threads added(1);
        added.front() =
            Thread{[self = shared_from_this(), entry = added.begin()] { self->run(entry); }};
        threads_.splice(threads_.end(), added);
    }

    /// Only the first thread delivers events and waits for work. The others are spares.
    void run(Threads::iterator self) noexcept {
        std::unique_lock lock{mutex_};
        while (has_urgent_work() || (self == threads_.begin() && !(stopped_ && events_.empty()))) {
            Timetable& source = !losses_.empty() ? losses_ : !results_.empty() ? results_ : events_;
            if (source.empty()) {
                changed_.wait(lock);
                continue;
            }
            Timetable::node_type job = source.extract(source.begin());
            ++busy_;
            // Mere events must not keep `stop` waiting, so they do not count as progress.
            last_taken_ = &source == &events_ ? last_taken_ : Clock::now();
            lock.unlock();
            job.mapped()->call_back();
            job = {};
            lock.lock();
            --busy_;
        }
        // The thread joins those that ended before it, and is joined by a later one or by `stop`.
        // Only one joins at a time, or a slow destructor would hold up a chain of them without end.
        const bool joins = !joining_.exchange(true);
        Threads earlier = joins ? std::exchange(ended_, {}) : Threads{};
        self->joinable() ? ended_.splice(ended_.end(), threads_, self) : void(threads_.erase(self));
        changed_.notify_all();
        lock.unlock();
        if (joins) {
            join(earlier);
            joining_ = false;
        }
    }

    std::mutex mutex_;
    ConditionVariable changed_;
    Timetable losses_;
    Timetable results_;
    Timetable events_;
    Time last_taken_{}; ///< When a thread last took a loss or a result.
    Threads threads_;
    Threads ended_;                    ///< They have left `run`, and have yet to be joined.
    std::atomic<bool> joining_{false}; ///< A thread is joining those that ended before it.
    std::size_t busy_ = 0;
    bool stopped_ = false;
};

} // namespace redlock::detail
