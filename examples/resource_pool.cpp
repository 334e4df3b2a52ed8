// Twenty-four test runs share eight phones. Each waits its turn for any free one, and learns which.
//
//     resource_pool redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>
#include <redlock/semaphore.hpp>

#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>
#include <map>
#include <random>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

/// The members are destroyed from the last, so the resource is free before the next waiter looks.
struct Loan {
    std::string name;
    redlock::Guard turn;     ///< The permit only puts the waiters in order.
    redlock::Guard resource; ///< This one says whether the resource is still yours.
};

/// Waits for a free one of `names`. Throws `redlock::Error` if none comes within about a minute.
Loan borrow(const redlock::Client& client, const std::string& pool,
            std::vector<std::string> names) {
    redlock::Guard turn =
        redlock::Semaphore{client, pool, static_cast<int>(names.size())}.acquire();
    std::ranges::shuffle(names, std::random_device{}); // So that callers rarely try the same one.
    // With a permit, one is free. It may take a moment if its last user has just died.
    for (int round = 0; round < 1'000; ++round) {
        for (const std::string& name : names) {
            redlock::Mutex resource{client, (pool + ':').append(name)};
            if (redlock::Guard guard = resource.try_acquire()) {
                return {name, std::move(turn), std::move(guard)};
            }
        }
        std::this_thread::sleep_for(50ms);
    }
    throw redlock::Error{redlock::Errc::timeout, "every resource of " + pool + " stayed busy"};
}

} // namespace

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    const std::vector<std::string> phones{"ash", "birch", "cedar", "elm",
                                          "fir", "larch", "oak",   "pine"};
    std::map<std::string, std::atomic<int>> users;
    for (const std::string& phone : phones) {
        users[phone] = 0;
    }
    std::atomic<int> clashes{0};
    std::vector<std::future<std::string>> runs(24);
    for (auto& run : runs) {
        run = std::async(std::launch::async, [&] {
            const Loan phone = borrow(client, "example:phones", phones);
            clashes += ++users.at(phone.name) > 1 ? 1 : 0;
            std::this_thread::sleep_for(100ms);
            --users.at(phone.name);
            return phone.name;
        });
    }
    for (auto& run : runs) {
        std::cout << "a run used " << run.get() << '\n';
    }
    std::cout << runs.size() << " runs, and " << clashes << " on a phone that was in use\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
