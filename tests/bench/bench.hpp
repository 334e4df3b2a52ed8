#pragma once

#include "support/process.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include <malloc.h>
#include <sched.h>

/// docs/internals/benchmarks.md gives each one's method. They print Markdown tables.
namespace bench {

void free_lock();
void round_trips();
void quorum();
void scale();
void crowds();
void waiters();
void watch();
/// `words` name the loads and the locks to measure; by default it is all of them.
void contention(std::vector<std::string> words);

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

inline double percentile(std::vector<double> values, double fraction) {
    std::sort(values.begin(), values.end());
    return values.at(static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1)));
}

inline double median(const std::vector<double>& values) { return percentile(values, 0.5); }

/// The median, over the rounds, of `times` as a multiple of `base`.
inline double ratio(std::vector<double> times, const std::vector<double>& base) {
    std::transform(times.begin(), times.end(), base.begin(), times.begin(), std::divides{});
    return median(times);
}

inline double heap_bytes() {
    const struct mallinfo2 heap = ::mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
}

/// Keeps this process, and those that it starts from now on, on one core.
inline void pin_to(int core) {
    cpu_set_t cores{};
    CPU_SET(static_cast<std::size_t>(core), &cores);
    ::sched_setaffinity(0, sizeof cores, &cores);
}

/// A busy loop of idle priority on each core, as `chrt -i 0` runs one. On a virtual machine, waking
/// an idle core takes longer than anything measured here.
inline std::list<support::Process> keep_cores_awake() {
    std::list<support::Process> loops;
    cpu_set_t cores{};
    ::sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(static_cast<std::size_t>(core), &cores)) {
            loops.emplace_back([core]() -> int {
                pin_to(core);
                const sched_param none{};
                ::sched_setscheduler(0, SCHED_IDLE, &none);
                for (;;) {
                    (void)Clock::now();
                }
            });
        }
    }
    return loops;
}

/// Seconds for each call, one figure for each round. The cycles take turns, `batch` calls at a
/// time.
inline std::vector<std::vector<double>> interleave(const std::vector<std::function<void()>>& cycles,
                                                   int rounds, int batch) {
    std::vector<std::vector<double>> times(cycles.size());
    for (int round = -1; round < rounds; ++round) {
        for (std::size_t index = 0; index < cycles.size(); ++index) {
            const auto start = Clock::now();
            for (int call = 0; call < batch; ++call) {
                cycles[index]();
            }
            if (round >= 0) {
                times[index].push_back(seconds_since(start) / batch);
            }
        }
    }
    return times;
}

} // namespace bench
