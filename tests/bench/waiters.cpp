// What very many asynchronous waiters cost their Client and their server.

#include "bench/bench.hpp"
#include "support/redis.hpp"
#include "support/wait.hpp"

#include <redlock/redlock.hpp>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

namespace bench {

namespace {

using namespace std::chrono_literals;

/// The processor seconds that the server has used, and the scripts that it has run.
std::pair<double, double> server_work(const support::Redis& redis) {
    const std::string scripts = redis.info("cmdstat_evalsha");
    return {std::stod(redis.info("used_cpu_sys")) + std::stod(redis.info("used_cpu_user")),
            scripts.empty() ? 0 : std::stod(scripts.substr(scripts.find('=') + 1))};
}

void wait_and_be_served(int count, bool one_key) {
    const support::Redis redis;
    const auto key = [&](int index) { return "job:" + std::to_string(one_key ? 0 : index); };
    const redlock::Client holder{redis.url()};
    std::vector<redlock::Guard> held;
    held.reserve(static_cast<std::size_t>(count));
    for (int index = 0; index < (one_key ? 1 : count); ++index) {
        held.push_back(redlock::Mutex{holder, key(index), {.ttl = 1h}}.acquire());
    }

    const int threads_before = support::count_entries("/proc/self/task");
    const double heap_before = heap_bytes();
    const redlock::Client client{redis.url()};
    std::mutex mutex;
    int served = 0;
    int failed = 0;
    int out_of_order = 0;
    for (int index = 0; index < count; ++index) {
        redlock::Mutex{client, key(index)}.async_try_acquire_for(1h).start(
            [&, index](const std::exception_ptr&, const redlock::Guard& guard) {
                const std::lock_guard lock{mutex};
                out_of_order += one_key && index != served + failed ? 1 : 0;
                ++(guard ? served : failed);
            });
    }

    // It is watched for at least one round of check-ins, after as long again.
    const auto period = std::max<std::chrono::milliseconds>(5s, one_key ? 0ms : count / 8 * 1ms);
    std::this_thread::sleep_for(period + (one_key ? 0s : 3s));
    const auto [cpu_before, scripts_before] = server_work(redis);
    const auto start = Clock::now();
    std::this_thread::sleep_for(period);
    const auto [cpu, scripts] = server_work(redis);
    const double watched = seconds_since(start);
    const double bytes = (heap_bytes() - heap_before) / count;

    int threads = 0;
    const auto released = Clock::now();
    held.clear();
    const bool ended = support::eventually(
        [&] {
            threads = std::max(threads, support::count_entries("/proc/self/task") - threads_before);
            const std::lock_guard lock{mutex};
            return served + failed == count;
        },
        5min);
    const double serving = seconds_since(released);
    client.shutdown(10s);
    std::printf("| %d | %d | %d | %.0f | %.0f | %.0f%% | %d | %d | %.1f%s |\n", count,
                one_key ? 1 : count, threads, bytes, (scripts - scripts_before) / watched,
                100 * (cpu - cpu_before) / watched, served, out_of_order, serving,
                ended ? "" : ", unfinished");
}

} // namespace

void waiters() {
    std::puts(
        "| Waiters | Keys | Threads | Bytes a waiter | Check-ins a second | Of the server's core "
        "| Served | Out of order | Seconds to serve all |\n"
        "| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    for (const int count : {10'000, 100'000}) {
        wait_and_be_served(count, true);
        wait_and_be_served(count, false);
    }
}

} // namespace bench
