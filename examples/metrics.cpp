// Exports figures for all of a service's locks, in Prometheus's text format.
//
//     metrics redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>

using namespace std::chrono_literals;

namespace {

/// Events come on several threads, so the counts are atomic.
class Histogram {
public:
    void add(std::chrono::duration<double> time) {
        for (std::size_t index = 0; index < bounds.size(); ++index) {
            counts_[index] += time.count() <= bounds[index] ? 1 : 0;
        }
        ++counts_.back();
    }

    void print(const char* name) const {
        for (std::size_t index = 0; index < bounds.size(); ++index) {
            std::cout << name << "_bucket{le=\"" << bounds[index] << "\"} " << counts_[index]
                      << '\n';
        }
        std::cout << name << "_bucket{le=\"+Inf\"} " << counts_.back() << '\n';
    }

private:
    static constexpr std::array bounds{0.0001, 0.001, 0.01, 0.1, 1.0};
    std::array<std::atomic<long>, bounds.size() + 1> counts_{};
};

} // namespace

int main(int argc, char** argv) try {
    Histogram waits;
    Histogram holds;
    const auto on_event = [&](const redlock::Event& event) {
        using Kind = redlock::Event::Kind;
        if (event.kind == Kind::acquired) {
            waits.add(event.wait_time);
        } else if (event.kind == Kind::released || event.kind == Kind::lost) {
            holds.add(event.hold_time);
        }
    };
    const auto on_connection = [](const redlock::ConnectionEvent& event) {
        if (event.kind != redlock::ConnectionEvent::Kind::made) {
            std::cerr << event.server << ": " << event.message << '\n';
        }
    };
    const redlock::Client client{
        argc > 1 ? argv[1] : "redis://localhost",
        {.lazy = true, .on_event = on_event, .on_connection = on_connection}};

    redlock::Mutex mutex{client, "example:metrics"};
    for (int job = 0; job < 10; ++job) {
        const std::lock_guard lock{mutex};
        std::this_thread::sleep_for(2ms);
    }

    const redlock::Stats stats = client.stats();
    std::cout << "redlock_held " << stats.held << "\nredlock_waiting " << stats.waiting
              << "\nredlock_holds_total " << stats.holds << "\nredlock_losses_total "
              << stats.losses << "\nredlock_reconnects_total " << stats.reconnects << '\n';
    waits.print("redlock_wait_seconds");
    holds.print("redlock_hold_seconds");
    client.shutdown(5s);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
