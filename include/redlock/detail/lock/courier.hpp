#pragma once

#include <redlock/detail/base/worker.hpp>
#include <redlock/detail/lock/lease.hpp>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

namespace redlock::detail {

/// Runs a Client's callbacks, so that the threads that renew and watch never do. One thread is
/// enough until a callback blocks it while a loss waits to be announced; then spare ones help out.
class Courier : public std::enable_shared_from_this<Courier> {
public:
    void post_loss(const std::shared_ptr<Lease>& lease) {
        const std::lock_guard lock{mutex_};
        losses_.push_back({lease, Event::Kind::lost});
        wake();
    }

    /// Events are dropped once a slow observer is this far behind. Losses never are.
    void post(const std::shared_ptr<Lease>& lease, Event::Kind kind, const Fault& fault = {}) {
        constexpr std::size_t max_backlog = 100'000;
        const std::lock_guard lock{mutex_};
        if (events_.size() < max_backlog) {
            events_.push_back({lease, kind, fault});
            wake();
        }
    }

    /// Adds a spare thread if a loss has waited too long. Returns when to call it again.
    Time reinforce() {
        constexpr Millis patience{2};
        constexpr int max_spares = 256;
        const Time now = Clock::now();
        const std::lock_guard lock{mutex_};
        if (losses_.empty()) {
            return never;
        }
        const bool all_busy = busy_ == spares_ + (thread_.joinable() ? 1 : 0);
        if (now - losses_.front().posted >= patience && all_busy && spares_ < max_spares) {
            if (std::thread spare = start(false); spare.joinable()) {
                ++spares_;
                spare.detach();
            }
        }
        return now + patience / 2;
    }

    /// Does not wait for a callback that is under way.
    void stop() noexcept {
        std::unique_lock lock{mutex_};
        stopping_ = true;
        changed_.notify_all();
        std::thread thread = std::move(thread_);
        if (busy_ > 0 && thread.joinable()) {
            thread.detach();
        }
        lock.unlock();
        retire(thread);
    }

private:
    struct Notice {
        std::weak_ptr<Lease> lease;
        Event::Kind kind;
        Fault fault{};
        Time posted = Clock::now();
    };

    /// No thread, if the system has none to give: the next notice or `reinforce` tries again.
    std::thread start(bool stays) {
        try {
            return start_thread([self = shared_from_this(), stays] { self->run(stays); });
        } catch (const std::system_error&) {
            return {};
        }
    }

    void wake() {
        if (!thread_.joinable() && !stopping_) {
            thread_ = start(true);
        }
        changed_.notify_one();
    }

    void run(bool stays) {
        std::unique_lock lock{mutex_};
        while (!stopping_ && (stays || !losses_.empty())) {
            std::deque<Notice>& source = losses_.empty() ? events_ : losses_;
            if (source.empty()) {
                changed_.wait(lock);
                continue;
            }
            const Notice notice = std::move(source.front());
            source.pop_front();
            ++busy_;
            lock.unlock();
            deliver(notice);
            lock.lock();
            --busy_;
        }
        spares_ -= stays ? 0 : 1;
    }

    static void deliver(const Notice& notice) noexcept {
        const std::shared_ptr<Lease> lease = notice.lease.lock();
        if (lease && notice.kind == Event::Kind::lost) {
            lease->announce_loss();
        } else if (lease && lease->validity().valid()) {
            const Fault& fault = notice.fault;
            lease->emit(notice.kind, fault ? fault.code() : std::error_code{}, fault.text);
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Notice> losses_;
    std::deque<Notice> events_;
    std::thread thread_;
    int busy_ = 0;
    int spares_ = 0;
    bool stopping_ = false;
};

} // namespace redlock::detail
