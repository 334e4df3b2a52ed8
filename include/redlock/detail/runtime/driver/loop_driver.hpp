#pragma once

#include <redlock/detail/os/thread.hpp>
#include <redlock/detail/protocol/operation.hpp>
#include <redlock/detail/route/router.hpp>
#include <redlock/detail/runtime/client_services.hpp>
#include <redlock/detail/runtime/driver/callback_runner.hpp>
#include <redlock/detail/runtime/driver/timetable.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace redlock::detail {

/// The loop driver: runs any number of operations on a Client's I/O thread, with their requests
/// pipelined on shared connections. That thread never runs the user's code, and never waits for a
/// name or for one server.
///
/// Once it has been stopped it still works: a new task starts the thread again, which then ends by
/// itself when it has nothing to do.
template <class = void> class LoopDriver {
    struct InFlight;

public:
    /// An operation on the loop. It begins on the thread that spawns it, which runs it until its
    /// first step. One that owns any of the user's objects must end with `enter_user_code`, so
    /// that it is destroyed on a callback thread.
    class LoopOperation : public Job,
                          public Operation,
                          public std::enable_shared_from_this<LoopOperation> {
    public:
        explicit LoopOperation(LoopDriver& driver) noexcept
            : Operation{Clock::now(), false}, driver_{driver} {}

        void wake() noexcept final { driver_.wake(*this); }

    private:
        friend class LoopDriver;

        enum class State {
            outside,  ///< It is on another thread, or it has finished.
            waiting,  ///< For its time, for a wake-up or for replies.
            stepping, ///< The I/O thread is running it.
            woken,    ///< The same, and a wake-up has come meanwhile.
        };

        void call_back() noexcept final {
            for (resume(Clock::now(), true); !finished(); resume(Clock::now(), true)) {
                try {
                    return driver_.enter(this->shared_from_this());
                } catch (...) {
                    fail(std::current_exception());
                }
            }
        }

        LoopDriver& driver_;
        Timetable::iterator entry_;
        std::vector<InFlight*> in_flight_; ///< Null for each that has been answered.
        std::size_t unanswered_ = 0;
        AbandonTimer abandon_;
        State state_ = State::outside;
        bool step_is_new_ = false; ///< It took its step on another thread, and that is still to do.
        Task<> task_;
    };

    /// `each_turn` does the thread's other work, and returns when it is next needed.
    LoopDriver(Router& router, CallbackRunner<>& callbacks, ConnectionObserver& observer,
               std::function<Time(EventLoop<>&, Time)> each_turn)
        : router_{router}, callbacks_{callbacks}, observer_{observer}, each_turn_{
                                                                           std::move(each_turn)} {}

    /// Starts the thread, unless it runs or has been stopped; or throws.
    void start() {
        const std::lock_guard lock{mutex_};
        if (!stopped_) {
            need_thread();
        }
    }

    /// Ends the thread. Operations that have not finished fail. One that another thread
    /// spawns meanwhile is not among them, and starts the thread again.
    void stop() noexcept {
        const std::lock_guard one_at_a_time{stop_mutex_}; // So that every caller waits for the end.
        std::unique_lock lock{mutex_};
        stopping_ = stopped_ = true;
        Thread thread = std::move(thread_);
        interrupt(lock);
        thread.join();
        lock.lock();
        stopping_ = false;
        try {
            while (!latecomers_.empty()) {
                admit(tasks_.insert(latecomers_.extract(latecomers_.begin())));
            }
            if (!tasks_.empty()) {
                need_thread();
            }
        } catch (const std::exception&) {
            fail_all(lock);
        }
    }

    [[nodiscard]] bool stopped() const noexcept { return stopped_; }
    [[nodiscard]] bool running() const noexcept { return running_; }

    /// Puts on the loop the `Task<>` that `start(operation)` returns. It throws what that throws
    /// before its first step, or if the thread cannot be started.
    template <class Start> std::shared_ptr<LoopOperation> spawn(Start start) {
        auto operation = std::make_shared<LoopOperation>(*this);
        spawn(operation, start(*operation));
        return operation;
    }

    /// The same for a `task` that has been started on `operation`.
    void spawn(const std::shared_ptr<LoopOperation>& operation, Task<> task) {
        operation->task_ = std::move(task);
        operation->finished() ? operation->task_.get() : enter(operation);
    }

    /// Makes the thread call `each_turn` again before it sleeps.
    void notify() noexcept {
        std::unique_lock lock{mutex_};
        notified_ = true;
        interrupt(lock);
    }

    /// Whether routine requests get a connection of their own. Set it before the thread starts.
    bool routine_connection = true;

    /// Whether a request can have its result before all of its servers have answered, as a quorum's
    /// vote does. Set it before the thread starts.
    bool votes = false;

private:
    using State = typename LoopOperation::State;

    /// A request on its way. It owns the request, which is still needed after an operation has
    /// abandoned it, and gives it back with the answer. A vote needs it for longer, and so has a
    /// copy.
    struct InFlight : std::enable_shared_from_this<InFlight> {
        InFlight(LoopOperation& its_task, Exchange& its_exchange)
            : task{its_task}, exchange{&its_exchange}, request{task.driver_.votes
                                                                   ? Request{its_exchange.request}
                                                                   : std::move(
                                                                         its_exchange.request)},
              index{task.in_flight_.size()} {
            task.in_flight_.push_back(this);
            ++task.unanswered_;
        }
        InFlight(const InFlight&) = delete;
        InFlight& operator=(const InFlight&) = delete;

        /// Its handler is dropped unused only when memory runs out, or when the driver stops.
        ~InFlight() {
            if (exchange != nullptr) {
                answer({.fault = task.driver_.stopping_ ? Fault{Cause::unready, "shut down"}
                                                        : out_of_memory(),
                        .unsure = true});
            }
        }

        void answer(Result&& result) noexcept {
            if (exchange != nullptr) {
                if (!task.driver_.votes && !result.abandoned) {
                    exchange->request = std::move(request);
                }
                std::exchange(exchange, nullptr)->result = std::move(result);
                task.in_flight_[index] = nullptr;
                if (--task.unanswered_ == 0) {
                    task.wake();
                }
            }
        }

        LoopOperation& task;
        Exchange* exchange; ///< Null once the task has had an answer.
        Request request;
        std::size_t index;
    };

    void need_thread() {
        if (!running_) {
            thread_.join(); // It has nothing left to do but to return.
            interrupt_ = interrupt_ ? std::move(interrupt_) : std::make_unique<PollEvent>();
            thread_ = Thread{[this] { run(); }};
            running_ = true;
        }
    }

    /// First steps are carried out in the order in which they come here. A first sleep is cut
    /// short, since a wake-up may have been missed; one that was to end earlier goes ahead of the
    /// others.
    void enter(const std::shared_ptr<LoopOperation>& task) {
        const Time when = std::min(task->step().until, Clock::now());
        task->step_is_new_ = task->step().kind != Step::Kind::sleep;
        std::unique_lock lock{mutex_};
        if (!stopping_) {
            need_thread();
            admit(tasks_.emplace(when, task));
            interrupt(lock);
        } else if (this_thread_id() != thread_id_) {
            // What the failing operations themselves leave behind would keep the thread for ever.
            latecomers_.emplace(when, task);
        }
    }

    void admit(Timetable::iterator entry) noexcept {
        auto& task = static_cast<LoopOperation&>(*entry->second);
        task.entry_ = entry;
        task.state_ = State::waiting;
        needed_until_ = stopped_ ? Clock::now() + linger : Time{};
    }

    void run() noexcept {
        std::unique_lock lock{mutex_};
        thread_id_ = this_thread_id();
        do {
            lock.unlock();
            const bool stopping = drive();
            lock.lock();
            if (stopping) {
                fail_all(lock);
            }
        } while (!tasks_.empty());
        thread_id_ = {};
        running_ = false;
    }

    /// Takes turns until it is being stopped, which it returns, or is no longer needed.
    bool drive() noexcept {
        EventLoop<> loop{Pipeline::Users::many, &observer_};
        bool stopping = false;
        // The last turn writes the clean-ups that callers have only just left behind, and takes
        // back a lent connection. A stop ends the need, so that is asked first.
        while (!stopping && (needed() || stopping_)) {
            try {
                stopping = stopping_;
                turn(loop);
            } catch (...) {
                // A pipeline may have been left half way through a reply, so all start afresh.
                loop.close_all(out_of_memory());
                sleep_for(Millis{1});
            }
        }
        // Slow servers may have releases yet to read, but no task must wait for them.
        loop.await_replies([&, end = Clock::now() + Millis{votes ? 500 : 0}] {
            const std::lock_guard lock{mutex_};
            return Clock::now() < std::min(end, first_due(tasks_)) && latecomers_.empty();
        });
        return stopping;
    }

    bool needed() noexcept {
        if (!stopped_) {
            return true;
        }
        const std::lock_guard lock{mutex_};
        return !tasks_.empty() || Clock::now() < needed_until_ || callbacks_.has_backlog();
    }

    void turn(EventLoop<>& loop) {
        for (int count = 0; count < jobs_per_turn && step_next(loop); ++count) {
        }
        const Time now = Clock::now();
        Time until = std::min(each_turn_(loop, now), stopped_ ? now + linger : never);
        std::unique_lock lock{mutex_};
        until = std::exchange(notified_, false) || stopping_ ? Time{}
                                                             : std::min(until, first_due(tasks_));
        asleep_ = until != Time{};
        lock.unlock();
        loop.wait(until, interrupt_.get());
        lock.lock();
        asleep_ = false;
        lock.unlock();
        loop.dispatch();
    }

    /// Takes one step of the task that has been due longest. False if none is due.
    bool step_next(EventLoop<>& loop) noexcept {
        const Time now = Clock::now();
        std::unique_lock lock{mutex_};
        if (first_due(tasks_) > now) {
            return false;
        }
        auto& task = static_cast<LoopOperation&>(*tasks_.begin()->second);
        task.state_ = State::stepping;
        lock.unlock();

        Time until = never;
        if (task.unanswered_ > 0) {
            until = await_replies(loop, task, now);
        } else {
            if (!std::exchange(task.step_is_new_, false)) {
                task.resume(now, false);
            }
            until =
                task.step().kind == Step::Kind::send ? send(loop, task, now) : task.step().until;
        }

        lock.lock();
        if (task.step().kind == Step::Kind::send || task.step().kind == Step::Kind::sleep) {
            const bool woken = std::exchange(task.state_, State::waiting) == State::woken;
            reschedule(tasks_, task.entry_, woken ? Time{} : until);
        } else {
            leave(task, lock);
        }
        return true;
    }

    /// Returns when to look at the task again, if its replies have not come by then.
    Time send(EventLoop<>& loop, LoopOperation& task, Time now) noexcept {
        task.in_flight_.clear();
        for (Exchange& exchange : task.step().exchanges) {
            try {
                task.in_flight_.reserve(task.step().exchanges.size());
                const auto sent = std::make_shared<InFlight>(task, exchange);
                if (!routine_connection && sent->request.lane == Request::routine_lane) {
                    sent->request.lane = 0;
                }
                router_.send(loop, sent->request, exchange.deadline,
                             [this, &loop, sent](Result&& result) {
                                 if (sent->exchange == nullptr && result.yes) {
                                     undo(loop, *sent); // The first undo may have overtaken it.
                                 }
                                 sent->answer(std::move(result));
                             });
            } catch (...) {
                exchange.result = {.fault = out_of_memory(), .unsure = true};
                loop.close_all(out_of_memory());
            }
        }
        task.abandon_ = {};
        return task.unanswered_ == 0 ? now : task.abandon_.due(task, now);
    }

    /// The task has been woken while it waits for replies, perhaps by a stop request.
    Time await_replies(EventLoop<>& loop, LoopOperation& task, Time now) noexcept {
        const Time due = task.abandon_.due(task, now);
        for (std::size_t index = 0; due <= now && index < task.in_flight_.size(); ++index) {
            if (InFlight* const sent = task.in_flight_[index]) {
                const std::shared_ptr<InFlight> kept = sent->shared_from_this();
                kept->answer({.fault = abandonment(),
                              .unsure = true,
                              .undone = undo(loop, *kept),
                              .abandoned = true});
            }
        }
        return due;
    }

    /// Sends the request's undo, if it has one, behind it on the same connections.
    bool undo(EventLoop<>& loop, InFlight& sent) noexcept try {
        for (Request& undo : sent.request.undo) {
            // If the router has yet to send the request, or sends it again, that is an undo too.
            sent.request.words = Command{undo.words};
            sent.request.script = undo.script;
            sent.request.keys = undo.keys;
            undo.lane = sent.request.lane_taken();
            router_.send(loop, undo, Clock::now() + Millis{60'000},
                         [kept = sent.shared_from_this()](Result&&) {});
        }
        return !sent.request.undo.empty();
    } catch (...) {
        return true; // Some of it may have left.
    }

    void fail_all(std::unique_lock<std::mutex>& lock) noexcept {
        while (!tasks_.empty()) {
            auto& task = static_cast<LoopOperation&>(*tasks_.begin()->second);
            task.state_ = State::stepping;
            lock.unlock();
            task.fail(shut_down_);
            if (task.step().kind != Step::Kind::user_code) {
                task.resume(Clock::now(), false);
            }
            lock.lock();
            leave(task, lock);
            lock.lock();
        }
    }

    /// Takes an operation off the loop, to a callback thread unless it has finished; and unlocks.
    void leave(LoopOperation& task, std::unique_lock<std::mutex>& lock) noexcept {
        task.state_ = State::outside;
        Timetable::node_type node = tasks_.extract(task.entry_);
        lock.unlock();
        if (!task.finished()) {
            callbacks_.post_result(std::move(node));
        }
    }

    /// Tasks that are woken go ahead of those whose time has come, in the order of their waking.
    void wake(LoopOperation& task) noexcept {
        std::unique_lock lock{mutex_};
        if (task.state_ == State::stepping) {
            task.state_ = State::woken;
        } else if (task.state_ == State::waiting && task.entry_->first != Time{}) {
            reschedule(tasks_, task.entry_, Time{});
            interrupt(lock);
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

    /// After a stop, the thread stays this long for the next task, which can use its connections.
    static constexpr Millis linger{100};

    Router& router_;
    CallbackRunner<>& callbacks_;
    ConnectionObserver& observer_;
    const std::function<Time(EventLoop<>&, Time)> each_turn_;
    // These three change under the mutex.
    std::atomic<bool> running_{false};
    std::atomic<bool> stopping_{false}; ///< `stop` is waiting for the thread.
    std::atomic<bool> stopped_{false};  ///< `stop` has been called.

    std::mutex stop_mutex_;
    std::mutex mutex_;
    std::unique_ptr<PollEvent> interrupt_; ///< Set once the thread has started.
    Thread thread_;
    ThreadId thread_id_;
    Timetable tasks_;      ///< Every task, by when it is to be resumed.
    Timetable latecomers_; ///< Those that were spawned while it was being stopped.
    Time needed_until_{};
    const std::exception_ptr shut_down_ =
        std::make_exception_ptr(Error{Errc::cancelled, std::string{"redlock: "} + shut_down_text});
    bool asleep_ = false;
    bool notified_ = false;
};

using LoopOperation = LoopDriver<>::LoopOperation;

} // namespace redlock::detail
