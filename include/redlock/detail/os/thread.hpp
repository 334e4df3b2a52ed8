#pragma once

#include <redlock/detail/os/refusal.hpp>
#include <redlock/detail/os/thread_id.hpp>

#include <csignal>
#include <functional>
#include <system_error>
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
    [[nodiscard]] ThreadId id() const noexcept { return thread_.get_id(); }
    [[nodiscard]] bool is_current() const noexcept { return id() == this_thread_id(); }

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

} // namespace redlock::detail
