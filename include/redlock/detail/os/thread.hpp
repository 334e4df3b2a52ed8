#pragma once

#include <redlock/detail/os/descriptor.hpp>
#include <redlock/detail/os/thread_id.hpp>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace redlock::detail {

/// Starts a thread that takes none of the program's signals, except those that report its own
/// crash: while they are blocked, the kernel ends the process without running their handlers.
inline std::thread start_thread(std::function<void()> body) {
#ifndef _WIN32
    struct Masked {
        sigset_t before{};
        Masked() noexcept {
            sigset_t blocked;
            sigfillset(&blocked);
            for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
                sigdelset(&blocked, crash);
            }
            ::pthread_sigmask(SIG_SETMASK, &blocked, &before);
        }
        Masked(const Masked&) = delete;
        Masked& operator=(const Masked&) = delete;
        ~Masked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const masked;
#endif
    try {
        return std::thread{std::move(body)};
    } catch (const std::system_error& refusal) {
        throw system_refusal("a thread", refusal.code().message());
    }
}

/// One of the library's threads. It must be joined or detached before it is destroyed.
class Thread {
public:
    Thread() = default;

    /// Starts the thread, or throws `Error`.
    explicit Thread(std::function<void()> body) : thread_{start_thread(std::move(body))} {}

    [[nodiscard]] bool joinable() const noexcept { return thread_.joinable(); }
    [[nodiscard]] bool is_current() const noexcept { return thread_.get_id() == this_thread_id(); }

    /// Waits for the thread, if there is one. That includes the destructors of the user's
    /// thread-local objects, so nothing that renews or watches may call this. A thread that joins
    /// itself is detached, because the user's code on it may drop the last reference to a Client.
    void join() noexcept {
        if (joinable()) {
            is_current() ? thread_.detach() : thread_.join();
        }
    }

    void detach() noexcept {
        if (joinable()) {
            thread_.detach();
        }
    }

private:
    std::thread thread_;
};

/// A call that may block, such as a name lookup, made on a thread of its own so that an event loop
/// can go on. The loop polls `descriptor()`, and reads the subclass's result once it is `done()`.
class BlockingCall {
public:
    virtual ~BlockingCall() = default;

    [[nodiscard]] int descriptor() const noexcept { return event_.descriptor(); }
    [[nodiscard]] bool done() const noexcept { return done_; }

private:
    friend class HelperThreads;

    virtual void run() noexcept = 0;

    PollEvent event_;
    std::atomic<bool> done_{false};
};

/// The threads of a Client's blocking calls. Each ends with its call; the destructor joins them.
///
/// The I/O thread starts helpers, so `start` never waits for one: not for its call, and not for the
/// destructors of the thread-local objects that the user's code has left on it. Instead a helper
/// whose call is over joins those that ended before it.
class HelperThreads {
public:
    ~HelperThreads() { join(); }

    /// Waits for the helpers that have been started so far. Others may start meanwhile, and later.
    void join() noexcept {
        std::unique_lock lock{state_->mutex};
        Threads all = std::exchange(state_->running, {});
        all.splice(all.end(), state_->ended);
        lock.unlock();
        // A thread-local object may hold the last reference to the Client, while one of these
        // threads waits to join the helper that is destroying it.
        const bool may_be_awaited = ending_helper_of() == state_.get();
        for (Thread& thread : all) {
            may_be_awaited ? thread.detach() : thread.join();
        }
    }

    void start(const std::shared_ptr<BlockingCall>& call) {
        Threads added(1);
        const std::lock_guard lock{state_->mutex};
        added.front() = Thread{[state = state_, own = call]() mutable {
            own->run();
            own->done_ = true;
            own->event_.set();
            own.reset();
            state->end_this_thread();
            ending_helper_of() = state.get();
        }};
        state_->running.splice(state_->running.end(), added);
    }

private:
    using Threads = std::list<Thread>;

    /// The helpers share this, because the user's code on one may destroy the Client.
    struct State {
        /// Only one helper at a time joins others, or their slow destructors would run in series.
        void end_this_thread() noexcept {
            std::unique_lock lock{mutex};
            if (!std::exchange(joining, true)) {
                Threads earlier = std::exchange(ended, {});
                lock.unlock();
                for (Thread& thread : earlier) {
                    thread.join();
                }
                lock.lock();
                joining = false;
            }
            const auto self =
                std::find_if(running.begin(), running.end(),
                             [](const Thread& thread) { return thread.is_current(); });
            if (self != running.end()) { // Otherwise `join` has taken it.
                ended.splice(ended.end(), running, self);
            }
        }

        std::mutex mutex;
        Threads running;
        Threads ended; ///< They have only their thread-local objects left to destroy.
        bool joining = false;
    };

    /// Null, unless the calling thread is a helper that is destroying its thread-local objects.
    static const State*& ending_helper_of() noexcept {
        thread_local const State* state = nullptr;
        return state;
    }

    const std::shared_ptr<State> state_ = std::make_shared<State>();
};

} // namespace redlock::detail
