// What very many holds, and very many keys, cost one Client.

#include "bench/bench.hpp"
#include "support/redis.hpp"

#include <redlock/redlock.hpp>

#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <thread>

namespace bench {

namespace {

void hold_for_a_minute(const support::Redis& redis, int count) {
    using namespace std::chrono_literals;
    const redlock::Client client{redis.url()};
    const double before = heap_bytes();
    std::vector<redlock::Guard> guards;
    guards.reserve(static_cast<std::size_t>(count));
    for (int index = 0; index < count; ++index) {
        guards.push_back(
            redlock::Mutex{client, "job:" + std::to_string(index), {.ttl = 10s}}.acquire());
    }
    const std::clock_t cpu = std::clock();
    double heap = 0;
    int threads = 0;
    for (int second = 0; second < 60; ++second) {
        std::this_thread::sleep_for(1s);
        heap = std::max(heap, heap_bytes() - before);
        threads = std::max(threads, support::count_entries("/proc/self/task") - 1);
    }
    const double load = static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC / 60;
    const auto lost = std::count_if(guards.begin(), guards.end(), [](redlock::Guard& guard) {
        return guard.release() != redlock::Release::released;
    });
    std::printf("| %d | %td | %d | %.0f | %.1f%% |\n", count, lost, threads, heap / count,
                100 * load);
}

} // namespace

void scale() {
    const support::Redis redis;
    std::puts(
        "| Holds | Lost | Threads | Bytes a hold | Of one core |\n| --- | --- | --- | --- | --- |");
    hold_for_a_minute(redis, 10'000);
    hold_for_a_minute(redis, 100'000);

    std::puts("\n| Distinct keys so far | Heap, KB | Keys on the server |\n| --- | --- | --- |");
    const redlock::Client client{redis.url()};
    for (int done = 1; done <= 1'000'000; ++done) {
        redlock::Mutex{client, "job:" + std::to_string(done)}.acquire().release();
        if (done == 10'000 || done == 100'000 || done == 1'000'000) {
            std::printf("| %d | %.0f | %lld |\n", done, heap_bytes() / 1000,
                        static_cast<long long>(redis({"DBSIZE"}).number));
        }
    }
}

} // namespace bench
