#pragma once

#include <redlock/detail/base/gate.hpp>
#include <redlock/detail/net/lane.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Which lanes a request may use. Shelves are separate, so that threads stuck on one server do not
/// use up the lanes to another.
struct Shelf {
    std::size_t number = 0;
    int lanes = 1;
    Node only{}; ///< If set, the lanes keep no connection to any other server.
};

/// Lends lanes to any number of threads, in order of arrival.
class Pool {
public:
    /// Calls `start(lane, done)` and drives the lane until `done` has been called.
    template <class Start> Result run(const Shelf& shelf, Time deadline, Start start) {
        Stock& stock = stock_of(shelf);
        Signal signal;
        Gate::Place place{stock.gate, 1, signal};
        if (!place.wait_until(deadline) || Clock::now() >= deadline) {
            return {.fault = {Cause::unready, "no connection came free in time", true}};
        }
        std::unique_ptr<Lane> lane = take(stock);
        lane->catch_up();
        std::optional<Result> outcome;
        start(*lane, [&outcome](Result&& result) { outcome = std::move(result); });
        while (!outcome) {
            lane->turn();
        }
        lane->forget();
        if (shelf.only) {
            lane->keep_only(shelf.only);
        }
        const std::lock_guard lock{mutex_};
        stock.idle.push_back(std::move(lane));
        return std::move(*outcome);
    }

private:
    struct Stock {
        explicit Stock(int lanes) noexcept : gate{lanes} {}
        Gate gate;
        std::vector<std::unique_ptr<Lane>> idle;
    };

    Stock& stock_of(const Shelf& shelf) {
        const std::lock_guard lock{mutex_};
        return stocks_.try_emplace(shelf.number, shelf.lanes).first->second;
    }

    std::unique_ptr<Lane> take(Stock& stock) {
        const std::lock_guard lock{mutex_};
        if (stock.idle.empty()) {
            return std::make_unique<Lane>();
        }
        std::unique_ptr<Lane> lane = std::move(stock.idle.back());
        stock.idle.pop_back();
        return lane;
    }

    std::mutex mutex_;
    std::map<std::size_t, Stock> stocks_;
};

} // namespace redlock::detail
