#include "bench/bench.hpp"

#include <cstdio>
#include <iostream>
#include <map>

int main(int argc, char** argv) try {
    const std::vector<std::string> words{argv + std::min(argc, 2), argv + argc};
    const std::map<std::string, std::function<void()>> benchmarks{
        {"free", bench::free_lock}, {"trips", bench::round_trips},
        {"quorum", bench::quorum},  {"scale", bench::scale},
        {"crowds", bench::crowds},  {"waiters", bench::waiters},
        {"watch", bench::watch},    {"contention", [&] { bench::contention(words); }}};
    const auto chosen = benchmarks.find(argc >= 2 ? argv[1] : "");
    if (chosen == benchmarks.end()) {
        std::cerr << "usage: tests/bench/run [free | trips | compile | quorum | scale | crowds | "
                     "waiters | watch | contention[:WORD,...]]...\n";
        return 2;
    }
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    chosen->second();
} catch (const std::exception& failure) {
    std::cerr << "redlock_bench: " << failure.what() << '\n';
    return 1;
}
