// Three instances of a service elect a leader, and each always knows the leader's address. The
// first leader steps down, and an operator takes the lock away from the second. The instances are
// threads here, but they share nothing except the server.
//
//     leader redis://localhost:6379

#include <redlock/redlock.hpp>

#include <algorithm>
#include <iostream>
#include <list>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr const char* key = "example:leader";

void say(const std::string& line) {
    static std::mutex output;
    const std::lock_guard lock{output};
    std::cout << line << std::endl;
}

class Instance {
public:
    Instance(const std::string& url, const std::string& own_address)
        : address{own_address},
          // The owner is stored with the lock, so whoever finds the lock finds the address.
          election_{redlock::Client{url}, key, {.ttl = 10s, .owner = own_address}},
          watch_{election_.watch([this](const auto& holder) { follow(holder); })},
          campaign_{[this](const std::stop_token& stop) { campaign(stop); }} {}

    /// Where to send work that only the leader may do. It is empty while there is no leader.
    [[nodiscard]] std::string leader() const {
        const std::lock_guard lock{mutex_};
        return leader_;
    }

    /// Leaves the election, and hands over if it leads. It goes on following.
    void retire() { campaign_ = {}; }

    const std::string address;

private:
    void follow(const std::optional<redlock::Holder>& holder) {
        if (holder) {
            say("  " + address + " sees that the leader is " + holder->owner);
        }
        const std::lock_guard lock{mutex_};
        leader_ = holder ? holder->owner : "";
    }

    void campaign(const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            try {
                if (const redlock::Guard term = election_.try_acquire_for(1min, stop)) {
                    lead(term, stop);
                } // The guard releases, and so the next in line leads at once.
            } catch (const redlock::Error& error) {
                say(address + ": " + error.what());
                std::this_thread::sleep_for(1s);
            }
        }
    }

    /// Only the guard says whether this instance may act as the leader. The watch does not.
    void lead(const redlock::Guard& term, const std::stop_token& stop) const {
        say(address + " leads");
        const std::stop_token lost = term.lost_token();
        while (!lost.stop_requested() && !stop.stop_requested()) {
            std::this_thread::sleep_for(10ms); // One piece of the leader's work.
        }
        say(address + (term.valid() ? " steps down" : " has lost the lock, and campaigns again"));
    }

    mutable std::mutex mutex_;
    std::string leader_;
    redlock::Mutex<> election_;
    // These two are last, so that they end before what they use is destroyed.
    redlock::Watch watch_;
    std::jthread campaign_;
};

/// Waits until all the instances name one of them, other than `former`, as the leader.
Instance& next_leader(std::list<Instance>& instances, const Instance* former) {
    for (int tries = 0; tries < 3'000; ++tries, std::this_thread::sleep_for(10ms)) {
        for (Instance& candidate : instances) {
            const auto agrees = [&](const Instance& one) {
                return one.leader() == candidate.address;
            };
            if (&candidate != former && std::all_of(instances.begin(), instances.end(), agrees)) {
                return candidate;
            }
        }
    }
    throw std::runtime_error{"the instances did not agree on a leader"};
}

} // namespace

int main(int argc, char** argv) try {
    const std::string url = argc > 1 ? argv[1] : "redis://localhost";
    std::list<Instance> instances;
    for (const char* const address : {"app-1:8080", "app-2:8080", "app-3:8080"}) {
        instances.emplace_back(url, address);
    }
    Instance& first = next_leader(instances, nullptr);
    first.retire();
    const Instance& second = next_leader(instances, &first);

    std::this_thread::sleep_for(1200ms); // A hold that is a second old hears of a deletion at once.
    say("an operator removes the lock");
    redlock::Mutex{redlock::Client{url}, key}.force_unlock();
    next_leader(instances, &second);
    std::this_thread::sleep_for(300ms); // The deposed leader has found out by then.
    instances.clear();
    say("all three agreed on each of 3 leaders");
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
