#pragma once

#include "suite/common.hpp"

#include <list>

namespace suite {

class Queue : public OneServer {
protected:
    /// The queue's entries, in order.
    [[nodiscard]] Words entries() const {
        const std::string queue = "k" + redlock::detail::companion_suffix("k", "queue");
        Words all;
        for (const Reply& entry : redis({"ZRANGEBYSCORE", queue, "0", "+inf"}).items) {
            all.push_back(entry.text);
        }
        return all;
    }

    /// Whether the queue comes to hold `count` waiters, each with a channel.
    [[nodiscard]] bool listening(std::size_t count) const {
        return eventually([&] {
            const Words all = entries();
            return all.size() == count &&
                   std::all_of(all.begin(), all.end(), [](const auto& entry) {
                       return entry.find(":wake:") != std::string::npos;
                   });
        });
    }

    /// Waiters in processes of their own. Call it before any thread has started.
    [[nodiscard]] std::list<Process> waiting_processes(std::size_t count) {
        std::list<Process> processes;
        while (processes.size() < count) {
            processes.emplace_back([this] {
                return granted(Mutex{Client{redis.url()}, "k"}.try_acquire_for(1min)) ? 0 : 1;
            });
        }
        EXPECT_TRUE(listening(count));
        return processes;
    }

    /// Only a message or a check-in can get a waiter with this policy in.
    static constexpr redlock::FixedBackoff never_polls{.interval = 1h};

    Context context = redis.context();
    /// It hands over, and starts no thread.
    Mutex<> first{context.get(), "k", {.waiting = Waiting::queue}};
};

} // namespace suite
