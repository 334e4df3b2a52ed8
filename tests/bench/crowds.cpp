// How fast one Client serves very many callers.

#include "bench/bench.hpp"
#include "bench/rivals.hpp"
#include "support/client.hpp"
#include "support/proxy.hpp"

#include <redlock/redlock.hpp>

#include <atomic>
#include <coroutine>
#include <cstdio>
#include <latch>
#include <memory>
#include <thread>

namespace bench {

namespace {

using namespace std::chrono_literals;

/// One round of a load: its callers count their holds until they are told to stop.
class Round {
public:
    std::stop_source stop;
    std::atomic<long> holds{0};
    std::atomic<long> errors{0};

    /// Holds a second over `span`, after `warm_up`.
    double measure(Clock::duration warm_up, Clock::duration span) {
        std::this_thread::sleep_for(warm_up);
        const long before = holds;
        const auto start = Clock::now();
        std::this_thread::sleep_for(span);
        const double rate = static_cast<double>(holds - before) / seconds_since(start);
        stop.request_stop();
        return rate;
    }
};

struct Detached {
    struct promise_type { // NOLINT(readability-identifier-naming)
        static Detached get_return_object() { return {}; }
        static std::suspend_never initial_suspend() { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() { std::terminate(); }
    };
};

/// Takes the lock, waits for the answer to its release, and starts again.
Detached cycle(redlock::Client client, std::string key, Round& round, std::latch& ended) {
    redlock::Mutex mutex{client, std::move(key)};
    while (!round.stop.stop_requested()) {
        try {
            redlock::Guard guard = co_await mutex.async_try_acquire_for(1h, round.stop.get_token());
            if (guard) {
                const redlock::Release answer = co_await guard.async_release();
                ++(answer == redlock::Release::released ? round.holds : round.errors);
            }
        } catch (const redlock::Error&) {
            ++round.errors;
        }
    }
    ended.count_down();
}

long errors = 0;

/// `key(index)` is what each coroutine locks.
double coroutines(const std::string& url, int count, const std::function<std::string(int)>& key,
                  Clock::duration warm_up, Clock::duration span) {
    const redlock::Client client{url};
    Round round;
    std::latch ended{count};
    for (int index = 0; index < count; ++index) {
        cycle(client, key(index), round, ended);
    }
    const double rate = round.measure(warm_up, span);
    ended.wait();
    client.shutdown(5s);
    errors += round.errors;
    return rate;
}

/// `make(index, stop)` gives each thread a function that takes and releases its lock once.
template <class Make>
double threads(int count, Make make, Clock::duration warm_up, Clock::duration span) {
    Round round;
    std::vector<std::jthread> running(static_cast<std::size_t>(count));
    for (int index = 0; index < count; ++index) {
        running[static_cast<std::size_t>(index)] = std::jthread{[&, index] {
            for (auto once = make(index, round.stop.get_token()); !round.stop.stop_requested();
                 ++round.holds) {
                once();
            }
        }};
    }
    return round.measure(warm_up, span);
}

double threads_of_client(const redlock::Client& client, int count, bool one_key,
                         Clock::duration warm_up = 300ms, Clock::duration span = 1s) {
    return threads(
        count,
        [&](int index, const std::stop_token& stop) {
            auto mutex =
                std::make_shared<redlock::Mutex<>>(client, one_key ? "k" : std::to_string(index));
            return [mutex, stop] { (void)mutex->try_acquire_for(1h, stop); };
        },
        warm_up, span);
}

double threads_by_hand(int port, int count) {
    return threads(
        count,
        [port](int index, const std::stop_token&) {
            auto lock = std::make_shared<OwnKey>(port, index, 1);
            return [lock] { lock->cycle(); };
        },
        300ms, 1s);
}

/// Prints the medians of interleaved rounds, and the median of their ratios.
void compare(const char* load, const char* against, int rounds, const std::function<double()>& ours,
             const std::function<double()>& theirs) {
    std::vector<double> our_rates;
    std::vector<double> their_rates;
    std::vector<double> ratios;
    errors = 0;
    for (int round = 0; round < rounds; ++round) {
        ratios.push_back(our_rates.emplace_back(ours()));
        ratios.back() /= their_rates.emplace_back(theirs());
    }
    std::printf("| %s | %.0f | %s | %.0f | %.2f | %ld |\n", load, median(our_rates), against,
                median(their_rates), median(ratios), errors);
}

} // namespace

void crowds() {
    const auto awake = keep_cores_awake();
    const auto link = [](std::list<support::Proxy>& links, const support::Redis& server,
                         std::chrono::microseconds round_trip) -> support::Proxy& {
        links.emplace_back(server.port()).delay(support::Proxy::Direction::both, round_trip / 2);
        return links.back();
    };
    const std::list<support::Redis> servers(5);
    const support::Redis& redis = servers.front();
    std::list<support::Proxy> links;
    std::puts("| Load | Holds a second | Against | Its holds a second | Ratio | Errors |\n"
              "| --- | --- | --- | --- | --- | --- |");

    const auto own_key = [](int index) { return std::to_string(index); };
    compare(
        "1,000 coroutines on their own keys", "The same requests, pipelined by hand", 5,
        [&] { return coroutines(redis.url(), 1'000, own_key, 300ms, 1s); },
        [&] {
            return 1'000 * threads(
                               1,
                               [&](int, const std::stop_token&) {
                                   return
                                       [lock = std::make_shared<OwnKey>(redis.port(), 0, 1'000)] {
                                           lock->cycle();
                                       };
                               },
                               300ms, 1s);
        });

    for (const int port : {redis.port(), link(links, redis, 1ms).port()}) {
        const redlock::Client client{"redis://127.0.0.1:" + std::to_string(port)};
        compare(
            port == redis.port() ? "64 threads on their own keys" : "The same over a 1 ms link",
            "64 hand-written connections", 5, [&] { return threads_of_client(client, 64, false); },
            [&] { return threads_by_hand(port, 64); });
    }

    const std::string far = link(links, redis, 20ms).url();
    const auto one_key = [](int) { return "k"; };
    compare(
        "1,000 coroutines on one key, 20 ms link", "10 coroutines", 1,
        [&] { return coroutines(far, 1'000, one_key, 1s, 4s); },
        [&] { return coroutines(far, 10, one_key, 1s, 4s); });
    const redlock::Client distant{far};
    compare(
        "1,000 threads on one key, 20 ms link", "10 threads", 1,
        [&] { return threads_of_client(distant, 1'000, true, 1s, 4s); },
        [&] { return threads_of_client(distant, 10, true, 1s, 4s); });

    support::Words urls;
    for (const support::Redis& server : servers) {
        urls.push_back(link(links, server, 20ms).url());
    }
    const redlock::Client quorum = redlock::Client::quorum(urls);
    compare(
        "64 threads on one key of a quorum of five, 20 ms links", "One thread", 1,
        [&] { return threads_of_client(quorum, 64, true, 1s, 4s); },
        [&] { return threads_of_client(quorum, 1, true, 1s, 4s); });
}

} // namespace bench
