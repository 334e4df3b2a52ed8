#pragma once

#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <pthread.h>

namespace redlock::detail {

/// Starts a thread that takes none of the program's signals.
template <class Body> std::thread start_thread(Body body) {
    struct Masked {
        sigset_t before{};
        Masked() noexcept {
            sigset_t all;
            ::sigfillset(&all);
            ::pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        Masked(const Masked&) = delete;
        Masked& operator=(const Masked&) = delete;
        ~Masked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const masked;
    return std::thread{std::move(body)};
}

/// Joins a thread that has been told to end, unless it is the calling one.
inline void retire(std::thread& thread) noexcept {
    if (thread.get_id() == std::this_thread::get_id()) {
        thread.detach();
    } else if (thread.joinable()) {
        thread.join();
    }
}

/// Runs `job.run()` on a thread, from first need until `job.stop()` ends it. The thread shares the
/// job, because the last reference to a Client may be dropped on that very thread.
template <class Job> class Worker {
public:
    explicit Worker(std::shared_ptr<Job> job) noexcept : job_{std::move(job)} {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    ~Worker() {
        job_->stop();
        retire(thread_);
    }

    [[nodiscard]] const std::shared_ptr<Job>& job() const noexcept { return job_; }

    Job& started() {
        const std::lock_guard lock{mutex_};
        if (!thread_.joinable()) {
            thread_ = start_thread([job = job_] { job->run(); });
        }
        return *job_;
    }

private:
    std::shared_ptr<Job> job_;
    std::mutex mutex_;
    std::thread thread_;
};

} // namespace redlock::detail
