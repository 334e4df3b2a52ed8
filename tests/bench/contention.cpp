// Five locks under five loads, in one table.

#include "bench/bench.hpp"
#include "bench/contest.hpp"
#include "support/monitor.hpp"
#include "support/proxy.hpp"

#include <array>
#include <cstdio>

#include <sys/prctl.h>

namespace bench {

namespace {

using namespace std::chrono_literals;

constexpr std::array contender_names{"redlock", "Polling, 5 ms", "Publish, all retry", "redis-py",
                                     "redis-py, 5 ms"};

constexpr std::array<Load, 5> loads{{
    {"1 process, 1 ms", 1, 1ms},
    {"8 processes, 1 ms", 8, 1ms},
    {"32 processes, 100 µs", 32, 100us},
    {.name = "32 threads, 100 µs", .workers = 32, .hold = 100us, .threads = true},
    {.name = "8 processes, 1 ms, slow link", .workers = 8, .hold = 1ms, .delayed = true},
}};

/// In a round of its own, because watching slows the server.
double requests_per_hold(Contender contender, const Load& load, const support::Redis& redis,
                         int port) {
    support::Monitor monitor{redis};
    const auto holds = static_cast<double>(contest(contender, load, port, 2s).waits.size());
    return static_cast<double>(monitor.take().size()) / holds;
}

void measure(const Load& load, const support::Redis& redis, int port) {
    std::array<std::array<std::vector<double>, 5>, contender_names.size()> figures;
    for (int round = 0; round < 5; ++round) {
        for (std::size_t index = 0; index < figures.size(); ++index) {
            const Outcome outcome = contest(static_cast<Contender>(index), load, port, 2s);
            auto column = figures[index].begin();
            for (const double figure :
                 {outcome.rate, median(outcome.waits), percentile(outcome.waits, 0.99),
                  percentile(outcome.waits, 1), outcome.fairness}) {
                (column++)->push_back(figure);
            }
        }
    }
    for (std::size_t index = 0; index < figures.size(); ++index) {
        const auto& [rate, middle, tail, longest, fairness] = figures[index];
        std::printf("| %s | %s | %.0f | %.2f | %.1f | %.1f | %.3f | %.1f |\n",
                    index == 0 ? load.name : "", contender_names.at(index), median(rate),
                    median(middle), median(tail), median(longest), median(fairness),
                    requests_per_hold(static_cast<Contender>(index), load, redis, port));
    }
}

} // namespace

void contention() {
    ::prctl(PR_SET_TIMERSLACK, 1); // Or a sleep of 100 µs takes 150. Children inherit it.
    const auto awake = keep_cores_awake();
    const support::Redis redis;
    support::Proxy link{redis.port()};
    link.delay(support::Proxy::Direction::both, 500us);
    std::puts("| Load, hold | Lock | Holds a second | Median wait, ms | 99th percentile | Longest "
              "| Fairness | Requests a hold |\n"
              "| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (const Load& load : loads) {
        measure(load, redis, load.delayed ? link.port() : redis.port());
    }
}

} // namespace bench
