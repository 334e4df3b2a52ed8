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
    int size = 1; ///< With none, the I/O thread sends every request.
    Node only{};  ///< If set, the pool keeps no connection to any other server.
};

/// Lends event loops, with their connections, to blocking callers in order of arrival.
template <class = void> class Pool {
public:
    Pool(int size, ConnectionObserver& observer) noexcept : free_{size}, observer_{observer} {}

    /// Calls `start(loop, done)` and drives the loop until `done` has been called. There is no
    /// result if no loop is free, at once or by `wait_until`. `abandoned()` is asked every few
    /// milliseconds, and makes the request time out there and then.
    template <class Start, class Abandoned>
    std::optional<Result> run(const Node& only, Time wait_until, Start start, Abandoned abandoned) {
        std::optional<Result> outcome;
        Signal signal;
        const FifoSemaphore::Permit permit{free_, 1, signal};
        while (!permit.granted() && signal.wait_until(wait_until)) {
        }
        if (!permit.granted()) {
            return outcome;
        }
        std::unique_ptr<EventLoop<>> loop = take();
        loop->catch_up();
        start(*loop, [&outcome](Result&& result) { outcome = std::move(result); });
        while (loop->turn(Stream::max_read_wait), !outcome) {
            if (abandoned()) {
                loop->fail_connections(abandonment());
            }
        }
        loop->forget();
        if (only) {
            loop->keep_only(only);
        }
        const std::lock_guard lock{mutex_};
        idle_.push_back(std::move(loop));
        return outcome;
    }

    void close_idle() noexcept {
        std::unique_lock lock{mutex_};
        const std::vector<std::unique_ptr<EventLoop<>>> closed = std::exchange(idle_, {});
        lock.unlock();
    }

private:
    std::unique_ptr<EventLoop<>> take() {
        const std::lock_guard lock{mutex_};
        if (idle_.empty()) {
            return std::make_unique<EventLoop<>>(Pipeline::Users::one, &observer_);
        }
        std::unique_ptr<EventLoop<>> loop = std::move(idle_.back());
        idle_.pop_back();
        return loop;
    }

    FifoSemaphore free_;
    ConnectionObserver& observer_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<EventLoop<>>> idle_;
};

} // namespace redlock::detail
