#pragma once

#include <redlock/detail/net/event_loop.hpp>
#include <redlock/detail/os/fifo_semaphore.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Which of a Client's pools a request uses. There are several, so that threads that are stuck on
/// one server do not use up the connections to another.
struct PoolChoice {
    std::size_t number = 0;
    int size = 1;
    Node only{}; ///< If set, the pool keeps no connection to any other server.
};

/// Lends event loops, with their connections, to blocking callers in order of arrival.
class Pool {
public:
    explicit Pool(int size) noexcept : free_{size} {}

    /// Calls `start(loop, done)` and drives the loop until `done` has been called. There is no
    /// result if no loop came free by `deadline`.
    template <class Start> std::optional<Result> run(const Node& only, Time deadline, Start start) {
        std::optional<Result> outcome;
        Signal signal;
        const FifoSemaphore::Permit permit{free_, 1, signal};
        while (!permit.granted() && signal.wait_until(deadline)) {
        }
        if (!permit.granted() || Clock::now() >= deadline) {
            return outcome;
        }
        std::unique_ptr<EventLoop> loop = take();
        loop->catch_up();
        start(*loop, [&outcome](Result&& result) { outcome = std::move(result); });
        while (!outcome) {
            loop->turn();
        }
        loop->forget();
        if (only) {
            loop->keep_only(only);
        }
        const std::lock_guard lock{mutex_};
        idle_.push_back(std::move(loop));
        return outcome;
    }

private:
    std::unique_ptr<EventLoop> take() {
        const std::lock_guard lock{mutex_};
        if (idle_.empty()) {
            return std::make_unique<EventLoop>(Pipeline::Users::one);
        }
        std::unique_ptr<EventLoop> loop = std::move(idle_.back());
        idle_.pop_back();
        return loop;
    }

    FifoSemaphore free_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<EventLoop>> idle_;
};

} // namespace redlock::detail
