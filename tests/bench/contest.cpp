#include "bench/contest.hpp"

#include "bench/bench.hpp"
#include "bench/rivals.hpp"

#include <redlock/redlock.hpp>

#include <fstream>
#include <optional>
#include <random>

#include <fcntl.h>

namespace bench {

namespace {

/// What redis_py.py is told too. Workers leave their waits in files named by their numbers.
struct Plan {
    std::filesystem::path directory;
    std::chrono::microseconds hold;
    Clock::time_point start;
    Clock::time_point end;
};

/// The file "counter" is read on entering, and written back one higher on leaving.
template <class Lock> void compete(Lock&& lock, const Plan& plan, int number) {
    const int counter = ::open((plan.directory / "counter").c_str(), O_RDWR | O_CLOEXEC);
    std::mt19937 random{static_cast<unsigned>(number)};
    std::uniform_real_distribution rest{0.0, 4.0};
    std::vector<double> waits;
    std::this_thread::sleep_until(plan.start);
    for (Clock::time_point asked; (asked = Clock::now()) < plan.end;) {
        lock.lock();
        waits.push_back(1e3 * seconds_since(asked));
        std::int64_t count = 0;
        const bool read = ::pread(counter, &count, sizeof count, 0) >= 0;
        std::this_thread::sleep_for(plan.hold);
        if (++count; !read || ::pwrite(counter, &count, sizeof count, 0) < 0) {
            throw std::runtime_error{"the counter's file failed"};
        }
        lock.unlock();
        std::this_thread::sleep_for(plan.hold * rest(random));
    }
    std::ofstream file{plan.directory / std::to_string(number)};
    for (const double wait : waits) {
        file << wait << '\n';
    }
}

int run_workers(Contender contender, const Load& load, int port, const Plan& plan, int first) {
    std::optional<redlock::Client> client;
    if (contender == Contender::redlock) {
        client.emplace("redis://127.0.0.1:" + std::to_string(port));
    }
    std::vector<std::jthread> threads;
    for (int number = first; number < first + load.threads; ++number) {
        threads.emplace_back([&, number] {
            if (client) {
                compete(redlock::Mutex{*client, "k", {.local_handover = load.local_handover}}, plan,
                        number);
            } else if (contender == Contender::polling) {
                compete(Polling{port}, plan, number);
            } else {
                compete(Stampede{port}, plan, number);
            }
        });
    }
    return 0;
}

Outcome collect(const Plan& plan, int workers, double seconds) {
    Outcome outcome{};
    double squares = 0;
    for (int number = 0; number < workers; ++number) {
        std::ifstream file{plan.directory / std::to_string(number)};
        double holds = 0;
        for (double wait = 0; file >> wait; ++holds) {
            outcome.waits.push_back(wait);
        }
        squares += holds * holds;
    }
    std::int64_t count = 0;
    support::read_file(plan.directory / "counter")
        .copy(reinterpret_cast<char*>(&count), sizeof count);
    if (count != std::ssize(outcome.waits)) {
        throw std::runtime_error{"two workers held the lock at once"};
    }
    const auto holds = static_cast<double>(count);
    outcome.rate = holds / seconds;
    outcome.fairness = holds * holds / (workers * squares);
    return outcome;
}

} // namespace

Outcome contest(Contender contender, const Load& load, int port, std::chrono::milliseconds length) {
    const bool python = contender == Contender::python || contender == Contender::python_5ms;
    const support::Scratch scratch;
    const auto start = Clock::now() + std::chrono::milliseconds{python ? 700 : 200};
    const Plan plan{scratch.path(), load.hold, start, start + length};
    std::ofstream{scratch / "counter"}.close();

    std::list<support::Process> processes;
    if (python) {
        const auto text = [](auto span) {
            return std::to_string(std::chrono::duration<double>{span}.count());
        };
        processes.emplace_back(
            support::Words{REDLOCK_PYTHON, REDLOCK_BENCH "/redis_py.py", scratch.path(),
                           std::to_string(port), std::to_string(load.workers),
                           std::to_string(load.threads),
                           contender == Contender::python ? "0.1" : "0.005", text(plan.hold),
                           text(plan.start.time_since_epoch()), text(plan.end.time_since_epoch())},
            scratch / "log");
    }
    for (int first = 0; !python && first < load.workers; first += load.threads) {
        processes.emplace_back([&] { return run_workers(contender, load, port, plan, first); });
    }
    for (support::Process& process : processes) {
        if (process.wait() != 0) {
            throw std::runtime_error{"a worker failed. " + support::read_file(scratch / "log")};
        }
    }
    return collect(plan, load.workers, std::chrono::duration<double>{length}.count());
}

} // namespace bench
