// Two hundred callers miss the cache at once. One computes the value, and the others wait for it as
// readers, so that they all go on together. The callers are threads here, but may be anywhere. For
// comparison, they first do it with a Mutex.
//
//     cached_value redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>
#include <redlock/shared_mutex.hpp>

#include <atomic>
#include <functional>
#include <iostream>
#include <latch>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

/// Stands for one entry of a cache that every caller reaches.
class Entry {
public:
    [[nodiscard]] std::optional<std::string> get() const {
        const std::lock_guard lock{mutex_};
        return value_;
    }

    void put(const std::string& value) {
        const std::lock_guard lock{mutex_};
        value_ = value;
    }

private:
    mutable std::mutex mutex_;
    std::optional<std::string> value_;
};

using Compute = std::function<std::string()>;

/// Whoever had the lock before this caller may have filled the entry.
std::string fill(Entry& entry, const Compute& compute) {
    if (const auto value = entry.get()) {
        return *value;
    }
    std::string value = compute();
    entry.put(value);
    return value;
}

std::string cached(const redlock::Client& client, Entry& entry, const Compute& compute) {
    if (const auto value = entry.get()) {
        return *value;
    }
    redlock::SharedMutex filling{client, "example:fill"};
    redlock::Guard writer = filling.try_acquire();
    if (!writer) {
        // Someone else is computing it. One release of theirs lets every reader in.
        filling.try_acquire_shared_for(10s).release();
        if (const auto value = entry.get()) {
            return *value;
        }
        writer = filling.try_acquire_for(10s); // They failed, so the callers now take turns.
    }
    return fill(entry, compute);
}

/// This computes the value once too, but the callers then pass through the lock one by one.
std::string cached_in_turn(const redlock::Client& client, Entry& entry, const Compute& compute) {
    if (const auto value = entry.get()) {
        return *value;
    }
    const redlock::Guard guard = redlock::Mutex{client, "example:fill"}.try_acquire_for(10s);
    return fill(entry, compute);
}

/// Lets all the callers ask at once, while the first `failures` computations throw.
void rush(const char* title, const redlock::Client& client, decltype(cached)& ask, int failures) {
    constexpr int callers = 200;
    Entry entry;
    std::atomic<int> computations{0};
    std::atomic<int> served{0};
    const auto compute = [&] {
        std::this_thread::sleep_for(100ms);
        return ++computations > failures ? "prices" : throw std::runtime_error{"no prices"};
    };
    std::latch ready{callers + 1};
    std::vector<std::jthread> threads(callers);
    for (std::jthread& thread : threads) {
        thread = std::jthread{[&] {
            ready.arrive_and_wait();
            try {
                served += ask(client, entry, compute) == "prices" ? 1 : 0;
            } catch (const std::exception& error) {
                std::cerr << std::string{"a caller failed: "} + error.what() + '\n';
            }
        }};
    }
    ready.arrive_and_wait();
    const auto start = std::chrono::steady_clock::now();
    threads.clear();
    std::cout << title << ": served " << served << " callers; computations: " << computations
              << "; the last waited " << (std::chrono::steady_clock::now() - start) / 1ms << " ms"
              << std::endl;
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    rush("In turn", client, cached_in_turn, 0);
    rush("As readers", client, cached, 0);
    rush("As readers, with a failure", client, cached, 1);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
