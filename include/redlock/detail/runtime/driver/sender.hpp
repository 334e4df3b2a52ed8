#pragma once

#include <redlock/detail/route/router.hpp>
#include <redlock/detail/runtime/driver/loop_driver.hpp>
#include <redlock/detail/runtime/hold/pending_releases.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace redlock::detail {

/// Chooses the connections for a Client's requests. A blocking caller does its own I/O if the pool
/// has a connection free. Otherwise it hands its request to the I/O thread, to be pipelined.
template <class = void> class Sender {
public:
    /// The pool of one server, and how many requests of each sort may be in flight to it. Callers
    /// wait for a permit before their deadlines start, so a burst is slow and does not time out.
    struct Capacity {
        Capacity(int pool_size, ConnectionObserver& observer) noexcept
            : pool{pool_size, observer} {}

        Pool<> pool;
        FifoSemaphore routine{256};
        FifoSemaphore acquires{2'048};
        FifoSemaphore releases{2'048};
    };

    Sender(Router& router, LoopDriver<>& driver, ConnectionObserver& observer,
           PendingReleases& releases) noexcept
        : router_{router}, driver_{driver}, observer_{observer}, releases_{releases} {}

    Capacity& capacity_for(std::string_view key) { return capacity(router_.pool_for(key)); }

    /// Blocks until each exchange has its result.
    void send(std::span<Exchange> exchanges, const Operation* operation) {
        // On the caller's own connection a request could overtake a release in the background.
        Exchange& first = exchanges.front();
        if (exchanges.size() == 1 && !releases_.any(first.request.key()) &&
            send_on_own(first, operation, Time{})) {
            return;
        }
        Fault obstacle = no_time_left();
        try {
            if (relay(exchanges, operation)) {
                return;
            }
        } catch (const Error& no_thread) {
            obstacle.text = no_thread.what(); // The caller waits for a connection instead.
        }
        for (Exchange& exchange : exchanges) {
            if (!send_on_own(exchange, operation, exchange.deadline)) {
                exchange.result = {obstacle};
            }
        }
    }

    void close_idle_connections() noexcept {
        std::unique_lock lock{mutex_};
        for (auto& [number, server] : servers_) {
            lock.unlock(); // No server is ever erased, so the loop keeps its place.
            server.pool.close_idle();
            lock.lock();
        }
    }

private:
    /// Sends a blocking caller's exchanges from the I/O thread.
    class Relay final : public LoopOperation {
    public:
        Relay(LoopDriver<>& driver, const Operation* caller) noexcept
            : LoopOperation{driver}, caller_{caller} {}

        [[nodiscard]] Time stopped_at() const noexcept override {
            return caller_ != nullptr ? caller_->stopped_at() : never;
        }

        REDLOCK_COROUTINE Task<> run(std::span<Exchange> exchanges) {
            try {
                co_await sleep_until(now());
                sent_ = true;
                co_await send(exchanges);
            } catch (const Error&) {
                // The driver has been stopped.
            }
            done_.wake();
        }

        /// False if the driver was stopped before it sent anything.
        bool wait() {
            while (!done_.wait_until(Clock::now() + Stream::max_read_wait)) {
                if (stopped()) {
                    wake();
                }
            }
            return sent_;
        }

    private:
        const Operation* caller_;
        Signal done_;
        bool sent_ = false;
    };

    static Fault no_time_left() { return {Cause::unready, "no time was left for a request", true}; }

    Capacity& capacity(const PoolChoice& choice) {
        const std::lock_guard lock{mutex_};
        return servers_.try_emplace(choice.number, choice.size, observer_).first->second;
    }

    /// False if no connection was free by `wait_until`.
    bool send_on_own(Exchange& exchange, const Operation* operation, Time wait_until) {
        if (Clock::now() >= exchange.deadline) {
            exchange.result = {no_time_left()};
            return true;
        }
        const PoolChoice choice = router_.pool_for(exchange.request.key());
        if (choice.size == 0) {
            return false;
        }
        AbandonTimer timer;
        bool abandoned = false;
        std::optional<Result> result = capacity(choice).pool.run(
            choice.only, wait_until,
            [&](EventLoop<>& loop, Done done) {
                router_.send(loop, exchange.request, exchange.deadline, std::move(done));
            },
            [&] {
                const Time now = Clock::now();
                return abandoned = operation != nullptr && timer.due(*operation, now) <= now;
            });
        if (result) {
            exchange.result = std::move(*result);
            exchange.result.abandoned = abandoned;
        }
        return result.has_value();
    }

    bool relay(std::span<Exchange> exchanges, const Operation* operation) {
        if (Clock::now() >= exchanges.front().deadline) {
            return false;
        }
        const auto relay = std::make_shared<Relay>(driver_, operation);
        driver_.spawn(relay, relay->run(exchanges));
        return relay->wait();
    }

    Router& router_;
    LoopDriver<>& driver_;
    ConnectionObserver& observer_;
    PendingReleases& releases_;
    std::mutex mutex_;
    std::map<std::size_t, Capacity> servers_;
};

} // namespace redlock::detail
