// Five locks under seven loads, in one table.

#include "bench/bench.hpp"
#include "bench/contest.hpp"
#include "support/monitor.hpp"
#include "support/proxy.hpp"

#include <array>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include <sys/prctl.h>

namespace bench {

namespace {

using namespace std::chrono_literals;

/// A lock or a load, with the word that chooses it on the command line.
template <class Value> struct Choice {
    std::string_view word;
    Value value;
};

struct Rival {
    Contender contender;
    const char* name;
};

constexpr std::array<Choice<Rival>, 5> all_rivals{{
    {"redlock", {Contender::redlock, "redlock"}},
    {"polling", {Contender::polling, "Polling, 5 ms"}},
    {"publish", {Contender::stampede, "Publish, all retry"}},
    {"python", {Contender::python, "redis-py"}},
    {"python-5ms", {Contender::python_5ms, "redis-py, 5 ms"}},
}};

constexpr std::array<Choice<Load>, 7> all_loads{{
    {"alone", {"1 process, 1 ms", 1, 1ms}},
    {"few", {"8 processes, 1 ms", 8, 1ms}},
    {"many", {"32 processes, 100 µs", 32, 100us}},
    {"threads", {.name = "32 threads, 100 µs", .workers = 32, .hold = 100us, .threads = 32}},
    {"mixed",
     {.name = "4 processes of 16 threads, 100 µs", .workers = 64, .hold = 100us, .threads = 16}},
    {"far", {.name = "8 processes, 1 ms, slow link", .workers = 8, .hold = 1ms, .delayed = true}},
    {"local",
     {.name = "4 processes of 16 threads, 100 µs, slow link",
      .workers = 64,
      .hold = 100us,
      .threads = 16,
      .delayed = true,
      .local_handover = 5ms}},
}};

constexpr int round_count = 3;
constexpr std::chrono::milliseconds round_length = 2s;

/// Takes the words that name one of `all` out of `words`. With no such word, all are chosen.
template <class Value, std::size_t Size>
std::vector<Value> choose(const std::array<Choice<Value>, Size>& all,
                          std::vector<std::string>& words) {
    const bool any = std::any_of(all.begin(), all.end(), [&](const Choice<Value>& choice) {
        return std::find(words.begin(), words.end(), choice.word) != words.end();
    });
    std::vector<Value> chosen;
    for (const Choice<Value>& choice : all) {
        if (std::erase(words, choice.word) > 0 || !any) {
            chosen.push_back(choice.value);
        }
    }
    return chosen;
}

/// In a round of its own, because watching slows the server.
double requests_per_hold(Contender contender, const Load& load, const support::Redis& redis,
                         int port) {
    support::Monitor monitor{redis};
    const auto holds = static_cast<double>(contest(contender, load, port, 1s).waits.size());
    return static_cast<double>(monitor.take().size()) / holds;
}

void measure(const Load& load, const std::vector<Rival>& rivals, const support::Redis& redis,
             int port) {
    std::vector<std::array<std::vector<double>, 5>> figures(rivals.size());
    for (int round = 0; round < round_count; ++round) {
        for (std::size_t index = 0; index < figures.size(); ++index) {
            const Outcome outcome = contest(rivals[index].contender, load, port, round_length);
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
                    index == 0 ? load.name : "", rivals[index].name, median(rate), median(middle),
                    median(tail), median(longest), median(fairness),
                    requests_per_hold(rivals[index].contender, load, redis, port));
    }
}

} // namespace

void contention(std::vector<std::string> words) {
    const std::vector<Load> loads = choose(all_loads, words);
    const std::vector<Rival> rivals = choose(all_rivals, words);
    if (!words.empty()) {
        throw std::invalid_argument{"no load or lock is called " + words.front()};
    }
    ::prctl(PR_SET_TIMERSLACK, 1); // Or a sleep of 100 µs takes 150. Children inherit it.
    const auto awake = keep_cores_awake();
    const support::Redis redis;
    support::Proxy link{redis.port()};
    link.delay(support::Proxy::Direction::both, 500us);
    std::puts("| Load, hold | Lock | Holds a second | Median wait, ms | 99th percentile | Longest "
              "| Fairness | Requests a hold |\n"
              "| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (const Load& load : loads) {
        measure(load, rivals, redis, load.delayed ? link.port() : redis.port());
    }
}

} // namespace bench
