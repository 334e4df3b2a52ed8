#pragma once

#include <redlock/detail/route/key_scan.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>
#include <redlock/detail/runtime/driver/batch.hpp>
#include <redlock/detail/runtime/driver/blocking_driver.hpp>

#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// `Client::list`: a scan finds the keys that may be locks, and each of those is then asked about
/// as `holder()` asks, so that a quorum votes on it and a Cluster's redirects are followed.
template <class = void> class LockLister {
public:
    LockLister(ClientCore<>& core, std::string_view pattern)
        : core_{core}, pattern_{pattern}, stop_{core.here().shutdown.get_token()} {
        require_argument(!pattern.empty(), "the pattern is empty; \"*\" matches every key");
    }

    std::vector<ListedLock> run() {
        std::set<std::string> keys = scan();
        while (!keys.empty()) {
            inspect_some(keys);
        }
        return std::move(locks_);
    }

private:
    /// So few that a renewal on the same server never waits long behind them.
    static constexpr std::size_t batch_size = 100;

    struct Inspection {
        LockConfig config;
        Exchange exchange{};
    };

    /// A scan that meets a transient fault starts again, since the masters may have changed.
    [[nodiscard]] std::set<std::string> scan() const {
        const Duration io_timeout = to_duration(Options{}.io_timeout);
        std::set<std::string> keys;
        for (Time give_up = never;; sleep_for(Millis{50})) {
            throw_if_shut_down();
            const Fault fault =
                core_.stand_in() != nullptr
                    ? core_.stand_in()->find_keys(pattern_, keys)
                    : KeyScan<>{pattern_, io_timeout, stop_}.run(*core_.here().router, keys);
            throw_if_shut_down();
            if (!fault) {
                return keys;
            }
            give_up = std::min(give_up, after(Clock::now(), io_timeout));
            if (!fault.transient() || fault.cause == Cause::timed_out || Clock::now() >= give_up) {
                throw error(fault.code(), fault.text);
            }
        }
    }

    /// Takes the first of `keys` out, and keeps those that are locks.
    void inspect_some(std::set<std::string>& keys) {
        throw_if_shut_down();
        BlockingOperation operation{core_};
        std::list<Inspection> inspections;
        Batch<> batch{operation};
        while (!keys.empty() && inspections.size() < batch_size) {
            Inspection& next =
                inspections.emplace_back(Inspection{{std::move(keys.extract(keys.begin()).value()),
                                                     Kind::exclusive(),
                                                     {},
                                                     core_.topology}});
            next.exchange = {inspect_request(next.config),
                             next.config.io_deadline(operation.now())};
            next.exchange.request.lane = Request::routine_lane;
            batch.add(
                [&next](Operation& member) { return send(member, next.config, next.exchange); });
        }
        operation.run(batch.run());
        for (const Inspection& inspection : inspections) {
            const Result& result = inspection.exchange.result;
            if (result.fault) {
                throw error(result.fault.code(), result.fault.text);
            }
            std::optional<Holder> holder = holder_in(result);
            if (holder && is_lock_value(holder->token)) {
                locks_.push_back({inspection.config.key, std::move(*holder)});
            }
        }
    }

    void throw_if_shut_down() const {
        if (stop_.stop_requested()) {
            throw error(Errc::cancelled, core_.plan().name + ": " + shut_down_text);
        }
    }

    [[nodiscard]] Error error(Errc code, const std::string& cause) const {
        return {code, "redlock: listing " + in_quotes(pattern_) + ": " + cause};
    }

    ClientCore<>& core_;
    std::string_view pattern_;
    std::stop_token stop_;
    std::vector<ListedLock> locks_;
};

} // namespace redlock::detail
