#pragma once

#include <redlock/detail/os/descriptor.hpp>
#include <redlock/detail/os/thread_id.hpp>

#include <atomic>
#include <csignal>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <pthread.h>

namespace redlock::detail {

/// Starts a thread that takes none of the program's signals, except those that report its own
/// crash: while they are blocked, the kernel ends the process without running their handlers.
inline std::thread start_thread(std::function<void()> body) {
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
    try {
        return std::thread{std::move(body)};
    } catch (const std::system_error& refusal) {
        throw system_refusal("a thread", refusal.code().value());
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
class HelperThreads {
public:
    ~HelperThreads() { join(); }

    void join() noexcept {
        const std::lock_guard lock{mutex_};
        for (; !helpers_.empty(); helpers_.pop_front()) {
            // The user's code in a call may drop the last reference to the Client.
            std::thread& thread = helpers_.front().thread;
            thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
        }
    }

    void start(const std::shared_ptr<BlockingCall>& call) {
        std::list<Helper> added(1);
        added.front().call = call;
        added.front().thread = start_thread([call] {
            call->run();
            call->done_ = true;
            call->event_.set();
        });
        const std::lock_guard lock{mutex_};
        helpers_.remove_if(
            [](Helper& helper) { return helper.call.expired() && (helper.thread.join(), true); });
        helpers_.splice(helpers_.end(), added);
    }

private:
    struct Helper {
        std::weak_ptr<BlockingCall> call;
        std::thread thread;
    };

    std::mutex mutex_;
    std::list<Helper> helpers_;
};

} // namespace redlock::detail
