// The C library's threads, locks, clocks and random bytes, as the scheduler provides them. These
// definitions hide the real ones from the whole program, the C++ library included.

#include "sim/os/real.hpp"
#include "sim/os/scheduler.hpp"
#include "sim/report.hpp"

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstring>

#include <linux/futex.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sim {
namespace {

/// How far a clock of the calling process is ahead of the simulation's time.
Duration offset_of(clockid_t clock) {
    const Process* const process = owner_of_clocks();
    if (clock == CLOCK_REALTIME) {
        return 1'800'000'000s + (process != nullptr ? process->wall_error : 0s);
    }
    const bool stands_still = clock != CLOCK_BOOTTIME && process != nullptr;
    return 100h - (stands_still ? process->suspended : 0s);
}

Duration duration_of(const timespec& time) {
    return std::min<std::chrono::seconds>(std::chrono::seconds{time.tv_sec},
                                          std::chrono::floor<std::chrono::seconds>(never)) +
           Duration{time.tv_nsec};
}

int try_lock(pthread_mutex_t* mutex) {
    const int error = ::pthread_mutex_trylock(mutex);
    if (error != 0 && error != EBUSY) {
        InLibrary::flag() = false;
        violation("memory: a mutex is used after it was freed");
    }
    return error;
}

void lock(pthread_mutex_t* mutex) {
    while (try_lock(mutex) != 0) {
        wait(mutex);
    }
}

void unlock(pthread_mutex_t* mutex) {
    REAL(pthread_mutex_unlock)(mutex);
    wake_all(mutex);
}

int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, Time deadline) {
    unlock(mutex);
    const bool spurious = sometimes("spurious wake-ups", 50);
    const bool woken = wait(condition, spurious ? now() : deadline);
    lock(mutex);
    return woken || spurious ? 0 : ETIMEDOUT;
}

/// `std::stop_callback` and atomic waits use a futex, and not pthread.
long futex(const int* word, long operation, int expected, const timespec* timeout) {
    const long command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAKE) {
        wake_all(word);
        return 0;
    }
    const clockid_t clock =
        (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    const Time origin = command == FUTEX_WAIT ? now() : -offset_of(clock);
    if (*word != expected) {
        errno = EAGAIN;
    } else if (wait(word, timeout != nullptr ? origin + duration_of(*timeout) : never)) {
        return 0;
    } else {
        errno = ETIMEDOUT;
    }
    return -1;
}

/// Two threads, and a helper for each connection that might be made at once. Threads that the
/// user's code holds up are not counted.
constexpr int most_library_threads = 48;

} // namespace
} // namespace sim

using namespace sim;

extern "C" {

int pthread_create(pthread_t* handle, const pthread_attr_t* /*attributes*/, void* (*body)(void*),
                   void* argument) noexcept {
    const InLibrary outside{false};
    preempt();
    Process& process = this_process();
    if (now() < process.no_threads_until) {
        reached<"a thread is refused">();
        return EAGAIN;
    }
    sigset_t blocked;
    ::pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    if (sigismember(&blocked, SIGTERM) == 0 || sigismember(&blocked, SIGSEGV) == 1) {
        violation("guest: a thread of the library has the wrong signal mask");
    }
    if (process.library_threads - process.threads_in_user_code >= most_library_threads) {
        violation("guest: the number of threads has no bound", process.name, " has ",
                  process.library_threads);
    }
    const Thread& thread = spawn(
        process, [body, argument] { body(argument); }, true);
    trace("starts the thread ", thread.name);
    *handle = thread.handle;
    return 0;
}

int pthread_join(pthread_t handle, void** /*result*/) {
    preempt();
    if (&thread_of(handle) == acting_thread()) {
        return EDEADLK;
    }
    join(thread_of(handle));
    return 0;
}

int pthread_detach(pthread_t /*handle*/) noexcept { return 0; }

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
    if (acting_thread() == nullptr) {
        return REAL(pthread_mutex_lock)(mutex);
    }
    preempt();
    lock(mutex);
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
    unlock(mutex);
    preempt();
    return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
    return wait_for_signal(condition, mutex, never);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
    return wait_for_signal(condition, mutex, duration_of(*deadline) - offset_of(clock));
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* deadline) {
    return pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, deadline);
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
    wake_one(condition);
    preempt();
    return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
    wake_all(condition);
    preempt();
    return 0;
}

long syscall(long number, ...) noexcept {
    std::array<long, 6> words{};
    va_list arguments;
    va_start(arguments, number);
    for (long& word : words) {
        word = va_arg(arguments, long);
    }
    va_end(arguments);
    if (number != SYS_futex || acting_thread() == nullptr) {
        return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    }
    // NOLINTBEGIN(performance-no-int-to-ptr): that is how the call takes its pointers.
    return futex(reinterpret_cast<const int*>(words[0]), words[1], static_cast<int>(words[2]),
                 reinterpret_cast<const timespec*>(words[3]));
    // NOLINTEND(performance-no-int-to-ptr)
}

int sched_yield() noexcept {
    if (acting_thread() != nullptr) {
        sim::sleep(1us);
    }
    return 0;
}

int nanosleep(const timespec* duration, timespec* /*left*/) {
    sim::sleep(duration_of(*duration));
    return 0;
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
    preempt();
    const Duration reading = now() + offset_of(clock);
    *time = {reading / 1s, (reading % 1s).count()};
    preempt(); // The reading may be stale by the time that it is used.
    return 0;
}

int getentropy(void* buffer, std::size_t size) {
    for (unsigned char& byte : std::span{static_cast<unsigned char*>(buffer), size}) {
        byte = static_cast<unsigned char>(roll(256));
    }
    return 0;
}

int gethostname(char* name, std::size_t size) noexcept {
    std::strncpy(name, "host", size);
    return 0;
}

pid_t getpid() noexcept { return acting_thread() != nullptr ? 1 : REAL(getpid)(); }

} // extern "C"
