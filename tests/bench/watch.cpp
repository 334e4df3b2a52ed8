// How soon a watch and a hold hear of a change, and what they cost the server.

#include "bench/bench.hpp"
#include "support/client.hpp"
#include "support/monitor.hpp"
#include "support/wait.hpp"

#include <redlock/redlock.hpp>

#include <atomic>
#include <cstdio>
#include <thread>

namespace bench {

namespace {

using namespace std::chrono_literals;

/// Another library, which writes the key "k" wherever it belongs.
class ForeignWriter {
public:
    explicit ForeignWriter(const support::Deployment& deployment) {
        for (const support::Redis* const master : deployment.masters_of("k")) {
            contexts_.push_back(master->context());
        }
    }

    void operator()(const support::Words& words) const {
        for (const support::Context& context : contexts_) {
            support::command(context.get(), words);
        }
    }

private:
    std::vector<support::Context> contexts_;
};

/// Milliseconds from the start of `change` until `heard` is set.
double delay_of(const std::function<void()>& change, std::atomic<Clock::time_point>& heard) {
    heard = Clock::time_point{};
    const auto start = Clock::now();
    change();
    support::wait_for("a change", [&] { return heard.load() != Clock::time_point{}; });
    return std::chrono::duration<double, std::milli>(heard.load() - start).count();
}

void measure_watch(const char* name, support::Deployment::Shape shape, bool tracking) {
    const support::Deployment deployment{shape};
    const support::Redis& master = *deployment.masters_of("k").front();
    if (!tracking) {
        master({"ACL", "SETUSER", "default", "-client"});
    }
    const ForeignWriter write{deployment};
    const redlock::Client client = support::client_of(deployment);
    std::atomic<Clock::time_point> heard;
    redlock::Watch watch = redlock::Mutex{client, "k"}.watch([&](auto&) { heard = Clock::now(); });

    std::vector<double> changes;
    for (int count = 0; count < (tracking ? 30 : 10); ++count) {
        std::this_thread::sleep_for(250ms + count % 10 * (tracking ? 0ms : 80ms));
        changes.push_back(delay_of([&] { write({"SET", "k", std::to_string(count)}); }, heard));
    }

    support::Monitor monitor{master};
    std::this_thread::sleep_for(10s);
    const double quiet = static_cast<double>(monitor.take().size()) / 10;
    std::size_t busy = 0;
    const auto start = Clock::now();
    for (int count = 0; seconds_since(start) < 3; ++count) {
        write({"SET", "k", "busy " + std::to_string(count)});
        std::this_thread::sleep_for(200us);
    }
    for (const std::string& request : monitor.take()) {
        busy += request.starts_with("\"SET\"") ? 0U : 1U;
    }
    watch = {};
    write({"DEL", "k"});

    std::vector<double> deletions;
    for (int count = 0; count < 5; ++count) {
        const redlock::Guard guard = redlock::Mutex{client, "k"}.acquire();
        const std::stop_callback on_loss{guard.lost_token(), [&] { heard = Clock::now(); }};
        std::this_thread::sleep_for(1100ms + count * 100ms);
        deletions.push_back(delay_of([&] { write({"DEL", "k"}); }, heard));
    }
    std::printf("| %s | %.1f, %.1f | %.1f, %.1f | %.1f | %.0f |\n", name, median(changes),
                percentile(changes, 1), median(deletions), percentile(deletions, 1), quiet,
                static_cast<double>(busy) / 3);
}

} // namespace

void watch() {
    using Shape = support::Deployment::Shape;
    std::puts(
        "| Deployment | A watch hears (ms) | A hold hears (ms) | Requests a second, quiet key "
        "| Busy key |\n| --- | --- | --- | --- | --- |");
    measure_watch("One server", Shape::single, true);
    measure_watch("Sentinel", Shape::sentinel, true);
    measure_watch("Cluster", Shape::cluster, true);
    measure_watch("A quorum of five", Shape::quorum, true);
    measure_watch("One server, no tracking", Shape::single, false);
}

} // namespace bench
