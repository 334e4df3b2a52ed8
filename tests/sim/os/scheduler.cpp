#include "sim/os/scheduler.hpp"

#include "sim/os/real.hpp"
#include "sim/report.hpp"

#include <deque>
#include <vector>

namespace sim {
namespace {

/// Each call of the system takes this long, so that no two readings of a clock are equal.
constexpr Duration tick = 10ns;

Time clock_now{};
std::deque<Thread> all_threads;
std::vector<Thread*> live_threads;
std::multimap<Time, std::function<void()>> timers;
pthread_key_t exit_key;
std::uint64_t steps_without_rest = 0;
thread_local Thread* acting = nullptr;
const Process* inspected = nullptr;

Time ready_at(const Thread& thread) {
    return std::max({thread.wake_at, thread.stalled_until, thread.process->paused_until});
}

/// Runs timers, and moves the clock, until some thread can run.
Thread& next_thread() {
    const Inspection between_threads;
    for (;;) {
        while (!timers.empty() && timers.begin()->first <= clock_now) {
            timers.extract(timers.begin()).mapped()();
        }
        Thread* chosen = nullptr;
        std::uint64_t ready = 0;
        Time next = timers.empty() ? never : timers.begin()->first;
        for (Thread* const thread : live_threads) {
            const Time when = ready_at(*thread);
            next = std::min(next, when);
            if (when <= clock_now && one_in(++ready)) {
                chosen = thread;
            }
        }
        if (chosen != nullptr) {
            add_to_digest(static_cast<std::uint64_t>(clock_now.count()));
            return *chosen;
        }
        if (next == never) {
            violation("progress: no thread can run");
        }
        steps_without_rest = next - clock_now > 300us ? 0 : steps_without_rest;
        clock_now = outcome->time = next;
    }
}

void await_turn(Thread& thread) {
    while (::sem_wait(&thread.turn) != 0) {
    }
}

void reschedule() {
    const InLibrary outside{false};
    const int error = errno;
    Thread& self = *acting;
    if (Thread& next = next_thread(); &next != &self) {
        ::sem_post(&next.turn);
        await_turn(self);
    }
    errno = error;
}

/// The destructor of a key runs after those of `thread_local` objects, which are still simulated.
void on_thread_exit(void* /*value*/) {
    Thread& self = *acting;
    InLibrary::flag() = false;
    if (self.of_library) {
        trace("the thread ends");
        --self.process->library_threads;
    }
    self.finished = true;
    std::erase(live_threads, &self);
    wake_all(&self);
    wake_all(self.process);
    acting = nullptr;
    ::sem_post(&next_thread().turn);
}

void* run_thread(void* argument) {
    Thread& self = *static_cast<Thread*>(argument);
    await_turn(self);
    acting = &self;
    ::pthread_setspecific(exit_key, &self);
    InLibrary::flag() = self.of_library;
    std::exchange(self.body, nullptr)();
    return nullptr;
}

Thread& add_thread(Process& process, bool of_library) {
    Thread& thread = all_threads.emplace_back(
        Thread{.name = text(process.name, of_library ? "/L" : "/", all_threads.size()),
               .process = &process,
               .of_library = of_library});
    ::sem_init(&thread.turn, 0, 0);
    live_threads.push_back(&thread);
    process.library_threads += of_library ? 1 : 0;
    return thread;
}

void excuse_stall(Process& process, Duration duration) {
    process.begin(Excuse::stalls);
    at(clock_now + duration, [&process] { process.end(Excuse::stalls); });
}

void stall(Thread& thread, Duration duration) {
    const InLibrary outside{false};
    thread.stalled_until = clock_now + duration;
    excuse_stall(*thread.process, duration);
}

bool awaits(const Thread& thread, const void* channel) {
    return thread.channel == channel && (thread.condition == nullptr || (*thread.condition)());
}

void unblock(Thread& thread) {
    thread.channel = nullptr;
    thread.wake_at = {};
}

} // namespace

Time now() { return clock_now; }
Thread* acting_thread() { return acting; }
Process& this_process() { return *acting->process; }
const Process* owner_of_clocks() { return acting != nullptr ? acting->process : inspected; }

Inspection::Inspection(const Process* process)
    : thread_{std::exchange(acting, nullptr)}, outer_{std::exchange(inspected, process)} {}

Inspection::~Inspection() {
    acting = thread_;
    inspected = outer_;
}

bool& InLibrary::flag() {
    thread_local bool inside = false;
    return inside;
}

void start_scheduler(Process& process) {
    ::pthread_key_create(&exit_key, on_thread_exit);
    acting = &add_thread(process, false);
}

Thread& spawn(Process& process, std::function<void()> body, bool of_library) {
    Thread& thread = add_thread(process, of_library);
    thread.body = std::move(body);
    // The real thread is never joined, so that no later one gets its id at a moment left to chance.
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, std::size_t{512} * 1024);
    if (REAL(pthread_create)(&thread.handle, &attributes, run_thread, &thread) != 0) {
        violation("simulation: the machine has no thread to spare");
    }
    ::pthread_attr_destroy(&attributes);
    return thread;
}

Thread& thread_of(pthread_t handle) {
    return *std::find_if(all_threads.rbegin(), all_threads.rend(),
                         [&](const Thread& thread) { return thread.handle == handle; });
}

void join(Thread& thread) {
    while (!thread.finished) {
        wait(&thread);
    }
}

void at(Time when, std::function<void()> action) {
    if (when < never) {
        timers.emplace(when, std::move(action));
    }
}

void preempt() {
    if (acting == nullptr) {
        return;
    }
    clock_now += tick;
    if (++steps_without_rest > 3'000'000) {
        InLibrary::flag() = false;
        violation("progress: a thread spins", acting->name);
    }
    if (preemption.odds == 0 || !one_in(preemption.odds)) {
        return;
    }
    if (preemption.stall_odds > 0 && one_in(preemption.stall_odds)) {
        const InLibrary outside{false};
        const Duration duration = spread(preemption.stall / 100, preemption.stall);
        trace("FAULT: the thread stalls for ", duration);
        acting->process->trouble.delay(clock_now + duration);
        stall(*acting, duration);
    } else if (one_in(4)) {
        stall(*acting, up_to(preemption.hiccup));
    }
    reschedule();
}

bool wait(const void* channel, Time deadline) {
    Thread& self = *acting;
    self.channel = channel;
    self.wake_at = std::min(deadline, never);
    reschedule();
    const bool woken = self.channel == nullptr;
    unblock(self);
    return woken;
}

bool wait(const void* channel, const std::function<bool()>& condition, Time deadline) {
    acting->condition = &condition;
    while (!condition() && wait(channel, deadline)) {
    }
    acting->condition = nullptr;
    return condition();
}

void wake_all(const void* channel) {
    for (Thread* const thread : live_threads) {
        if (awaits(*thread, channel)) {
            unblock(*thread);
        }
    }
}

void wake_one(const void* channel) {
    Thread* chosen = nullptr;
    std::uint64_t count = 0;
    for (Thread* const thread : live_threads) {
        if (awaits(*thread, channel) && one_in(++count)) {
            chosen = thread;
        }
    }
    if (chosen != nullptr) {
        unblock(*chosen);
    }
}

void sleep(Duration duration) { wait(&clock_now, clock_now + duration); }

void pause(Process& process, Duration duration) {
    process.paused_until = std::max(process.paused_until, clock_now + duration);
    process.trouble.delay(clock_now + duration);
    excuse_stall(process, duration);
}

void suspend(Process& process, Duration duration) {
    if (process.paused_until > clock_now) {
        return;
    }
    pause(process, duration);
    process.suspended += duration;
    for (Thread* const thread : live_threads) {
        if (thread->process == &process && thread->wake_at > clock_now && thread->wake_at < never) {
            // A short timer that is late by the suspension is still an effect of it.
            if (thread->of_library && thread->wake_at < clock_now + 5s) {
                process.trouble.delay(thread->wake_at + duration);
            }
            thread->wake_at += duration;
        }
    }
}

} // namespace sim
