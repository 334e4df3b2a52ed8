#pragma once

#include "sim/os/process.hpp"

#include <functional>
#include <string>
#include <utility>

#include <pthread.h>
#include <semaphore.h>

/// Real threads, of which one runs at a time. The dice say which, and the clock jumps when none
/// can.
namespace sim {

struct Thread {
    std::string name;
    Process* process = nullptr;
    std::function<void()> body{};
    bool of_library = false;
    bool finished = false;

    pthread_t handle{};
    sem_t turn{};
    const void* channel = nullptr; ///< What it waits for.
    const std::function<bool()>* condition = nullptr;
    Time wake_at{};
    Time stalled_until{};
};

/// How the scheduler disturbs the threads in this run. Odds of 0 mean never.
struct Preemption {
    std::uint64_t odds = 0;       ///< Of a switch, at each call of the system.
    Duration hiccup{};            ///< The longest that an ordinary switch keeps a thread waiting.
    std::uint64_t stall_odds = 0; ///< That a switch is a fault, which lasts up to `stall`.
    Duration stall{};
};
inline Preemption preemption;

/// Makes the calling thread the first simulated one.
void start_scheduler(Process& process);

/// Null outside a run, during a timer, and during an `Inspection`.
Thread* acting_thread();
Process& this_process();
/// The process of the acting thread or of the `Inspection`, or null.
const Process* owner_of_clocks();

/// While it exists, calls of the library take no time and cannot be interrupted. They see the
/// clocks of `process`, if one is given.
class Inspection {
public:
    explicit Inspection(const Process* process = nullptr);
    Inspection(const Inspection&) = delete;
    Inspection& operator=(const Inspection&) = delete;
    ~Inspection();

private:
    Thread* thread_;
    const Process* outer_;
};

/// Says whether this thread is in the library, whose allocations may be made to fail.
class InLibrary {
public:
    explicit InLibrary(bool inside) : before_{std::exchange(flag(), inside)} {}
    InLibrary(const InLibrary&) = delete;
    InLibrary& operator=(const InLibrary&) = delete;
    ~InLibrary() { flag() = before_; }

    static bool& flag();

private:
    bool before_;
};

Thread& spawn(Process& process, std::function<void()> body, bool of_library = false);
Thread& thread_of(pthread_t handle);
void join(Thread& thread);

/// A timer. It runs between the threads' steps, and must not block.
void at(Time when, std::function<void()> action);

/// A point at which another thread may take over.
void preempt();

/// Blocks until `channel` is woken, and says whether that was before the deadline.
bool wait(const void* channel, Time deadline = never);
/// Blocks until `condition` holds. It is asked again whenever `channel` is woken.
bool wait(const void* channel, const std::function<bool()>& condition, Time deadline = never);
void wake_all(const void* channel);
void wake_one(const void* channel);
void sleep(Duration duration);

/// Stops all the threads of a process for a while. Its timers go on, unless it is suspended.
void pause(Process& process, Duration duration);
void suspend(Process& process, Duration duration);

} // namespace sim
