#pragma once

#include <redlock/detail/os/thread.hpp>
#include <redlock/detail/route/router.hpp>
#include <redlock/detail/runtime/operation.hpp>
#include <redlock/detail/runtime/timetable.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace redlock::detail {

/// The loop driver: runs any number of operations on a Client's I/O thread, with their requests
/// pipelined on shared connections. That thread never runs the user's code, and never waits for a
/// name or for one server.
class LoopDriver {
public:
    /// An operation's place on the loop.
    class Task : public Job, public Operation {
    private:
        friend class LoopDriver;

        Timetable::iterator entry_;
        std::size_t unanswered_ = 0;
    };

    /// `each_turn` does the thread's other work, and returns when it is next needed.
    LoopDriver(Router& router, std::function<Time(EventLoop&, Time)> each_turn) noexcept
        : router_{router}, each_turn_{std::move(each_turn)} {}

    /// Starts the thread, or throws.
    void start() {
        const std::lock_guard lock{mutex_};
        if (!thread_.joinable()) {
            interrupt_ = std::make_unique<PollEvent>();
            thread_ = start_thread([this] { run(); });
        }
    }

    /// Ends the thread, and drops the tasks that have not finished.
    void stop() noexcept {
        stopping_ = true;
        notify();
        if (thread_.joinable()) {
            thread_.join();
        }
    }

    /// Tasks take their first steps in order of `when`.
    void spawn(std::shared_ptr<Task> task, Time when) {
        Task& added = *task;
        std::unique_lock lock{mutex_};
        added.entry_ = tasks_.emplace(when, std::move(task));
        interrupt(lock);
    }

    /// Makes the thread call `each_turn` again before it sleeps.
    void notify() noexcept {
        std::unique_lock lock{mutex_};
        notified_ = true;
        interrupt(lock);
    }

private:
    /// A request on its way. It has a copy of the request, because a quorum's slow servers still
    /// need that after the task has had its result and moved on.
    struct InFlight {
        InFlight(LoopDriver& its_driver, Task& its_task, Exchange& its_exchange)
            : driver{its_driver}, task{its_task}, exchange{&its_exchange},
              request{its_exchange.request} {
            ++task.unanswered_;
        }
        InFlight(const InFlight&) = delete;
        InFlight& operator=(const InFlight&) = delete;

        /// Its handler is dropped unused only when memory runs out, or when the driver stops.
        ~InFlight() { answer({.fault = out_of_memory(), .unsure = true}); }

        void answer(Result&& result) noexcept {
            if (exchange != nullptr) {
                std::exchange(exchange, nullptr)->result = std::move(result);
                driver.count_answer(task);
            }
        }

        LoopDriver& driver;
        Task& task;
        Exchange* exchange;
        const Request request;
    };

    void run() noexcept {
        EventLoop loop{Pipeline::Users::many};
        while (!stopping_) {
            try {
                turn(loop);
            } catch (...) {
                // A pipeline may have been left half way through a reply, so all start afresh.
                loop.close_all(out_of_memory());
                std::this_thread::sleep_for(Millis{1});
            }
        }
    }

    void turn(EventLoop& loop) {
        for (int count = 0; count < jobs_per_turn && step_next(loop); ++count) {
        }
        Time until = each_turn_(loop, Clock::now());
        std::unique_lock lock{mutex_};
        until = std::exchange(notified_, false) ? Time{} : std::min(until, first_due(tasks_));
        asleep_ = true;
        lock.unlock();
        loop.wait(until, interrupt_.get());
        lock.lock();
        asleep_ = false;
        lock.unlock();
        loop.dispatch();
    }

    /// Takes one step of the task that has been due longest. False if none is due.
    bool step_next(EventLoop& loop) noexcept {
        const Time now = Clock::now();
        std::unique_lock lock{mutex_};
        if (first_due(tasks_) > now) {
            return false;
        }
        Task& task = static_cast<Task&>(*tasks_.begin()->second);
        lock.unlock();
        const Step step = task.advance(now);
        lock.lock();
        if (step.finished()) {
            const Timetable::node_type finished = tasks_.extract(task.entry_);
            lock.unlock();
            return true;
        }
        reschedule(tasks_, task.entry_, step.until);
        lock.unlock();
        if (step.kind == Step::Kind::send) {
            send(loop, task, step.exchanges);
        }
        return true;
    }

    void send(EventLoop& loop, Task& task, std::span<Exchange> exchanges) noexcept {
        task.unanswered_ = 1; // So that the task is not resumed before all have been sent.
        for (Exchange& exchange : exchanges) {
            try {
                const auto sent = std::make_shared<InFlight>(*this, task, exchange);
                router_.send(loop, sent->request, exchange.deadline,
                             [sent](Result&& result) { sent->answer(std::move(result)); });
            } catch (...) {
                exchange.result = {.fault = out_of_memory(), .unsure = true};
                loop.close_all(out_of_memory());
            }
        }
        count_answer(task);
    }

    void count_answer(Task& task) noexcept {
        if (--task.unanswered_ == 0) {
            const std::lock_guard lock{mutex_};
            reschedule(tasks_, task.entry_, Time{});
        }
    }

    /// Unlocks, and wakes the thread if it sleeps.
    void interrupt(std::unique_lock<std::mutex>& lock) noexcept {
        const bool needed = std::exchange(asleep_, false);
        lock.unlock();
        if (needed) {
            interrupt_->set();
        }
    }

    Router& router_;
    const std::function<Time(EventLoop&, Time)> each_turn_;
    std::unique_ptr<PollEvent> interrupt_;
    std::thread thread_;
    std::atomic<bool> stopping_{false};

    std::mutex mutex_;
    Timetable tasks_; ///< Every task, by when it is to be resumed.
    bool asleep_ = false;
    bool notified_ = false;
};

} // namespace redlock::detail
