// Workers that come and go spread 64 partitions evenly among themselves, with no coordinator. The
// workers take turns on one thread here, but they share nothing except the server.
//
//     partitions redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>
#include <redlock/shared_mutex.hpp>

#include <algorithm>
#include <iostream>
#include <list>
#include <map>
#include <set>
#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr std::size_t partitions = 64;
constexpr auto ttl = 2s; // A dead worker's partitions are idle for this long.

class Worker {
public:
    explicit Worker(const std::string& url) : client_{url} {}

    /// Call this every second or so, between pieces of work. If it throws, just call it again.
    void balance() {
        std::erase_if(held_, [](const auto& entry) { return !entry.second.valid(); });
        const std::size_t share = fair_share();
        while (held_.size() > share) {
            held_.erase(held_.begin()); // The guard releases.
        }
        for (std::size_t partition = 0; partition < partitions && held_.size() < share;
             ++partition) {
            const std::string key = "example:partition:" + std::to_string(partition);
            if (held_.contains(partition)) {
                continue;
            }
            if (redlock::Guard guard = redlock::Mutex{client_, key, {.ttl = ttl}}.try_acquire()) {
                held_.emplace(partition, std::move(guard));
            }
        }
    }

    /// The worker may work on each of these for as long as its guard is valid.
    [[nodiscard]] const std::map<std::size_t, redlock::Guard>& held() const { return held_; }

    /// Stops renewing and releases nothing, as a process does when it is killed.
    void crash() {
        (void)membership_.detach();
        for (auto& [partition, guard] : held_) {
            (void)guard.detach();
        }
    }

private:
    /// Each worker is a reader of one key, so one look at that key lists those that are alive.
    std::size_t fair_share() {
        redlock::SharedMutex members{client_, "example:workers", {.ttl = ttl}};
        if (!membership_.valid()) {
            membership_ = members.acquire_shared();
        }
        const auto all = members.holder().value_or(redlock::Holder{}).holders;
        const auto is_ours = [&](const auto& one) { return one.token == membership_.token(); };
        if (std::ranges::none_of(all, is_ours)) {
            return held_.size(); // The membership has just been lost, and will be taken again.
        }
        // All the workers see the same order of tokens, and the first few take one more.
        const auto rank = static_cast<std::size_t>(std::ranges::count_if(
            all, [&](const auto& one) { return one.token < membership_.token(); }));
        return partitions / all.size() + (rank < partitions % all.size() ? 1 : 0);
    }

    redlock::Client client_;
    std::map<std::size_t, redlock::Guard> held_;
    redlock::Guard membership_;
};

/// Lets the workers balance until each partition has an owner and their shares are even.
void settle(std::list<Worker>& workers, const std::string& news) {
    for (int round = 0; round < 300; ++round, std::this_thread::sleep_for(100ms)) {
        std::multiset<std::size_t> shares;
        std::set<std::size_t> covered;
        for (Worker& worker : workers) {
            worker.balance();
        }
        for (const Worker& worker : workers) {
            shares.insert(worker.held().size());
            for (const auto& [partition, guard] : worker.held()) {
                covered.insert(partition);
            }
        }
        if (covered.size() == partitions && *shares.rbegin() - *shares.begin() <= 1) {
            std::cout << news << ':';
            for (const std::size_t share : shares) {
                std::cout << ' ' << share;
            }
            std::cout << std::endl;
            return;
        }
    }
    throw std::runtime_error{"the workers did not settle"};
}

} // namespace

int main(int argc, char** argv) try {
    const std::string url = argc > 1 ? argv[1] : "redis://localhost";
    std::list<Worker> workers;
    const auto start = [&](int count) {
        while (count-- > 0) {
            workers.emplace_back(url);
        }
    };
    start(3);
    settle(workers, "three start");
    start(6);
    settle(workers, "six join");
    workers.erase(workers.begin(), std::next(workers.begin(), 4));
    settle(workers, "four leave");
    workers.front().crash();
    workers.pop_front();
    settle(workers, "one crashes");
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
