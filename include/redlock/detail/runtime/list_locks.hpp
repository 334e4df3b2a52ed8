#pragma once

#include <redlock/detail/runtime/batch.hpp>
#include <redlock/detail/runtime/blocking_driver.hpp>
#include <redlock/detail/runtime/client_core.hpp>
#include <redlock/detail/runtime/request_call.hpp>

#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// `Client::list`: a scan finds the keys that may be locks, and each of those is then asked about
/// as `holder()` asks, so that a quorum votes on it and a Cluster's redirects are followed.
class LockLister {
public:
    LockLister(ClientCore& core, std::string_view pattern)
        : core_{core}, pattern_{pattern}, stop_{shutdown_token(core.client_state())} {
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
        Inspection(std::string key, Topology topology)
            : config{std::move(key), Kind::exclusive(), {}, topology},
              call(config, routine(inspect_request(config))) {}

        static Request routine(Request request) {
            request.lane = Request::routine_lane;
            return request;
        }

        LockConfig config;
        RequestCall call;
    };

    struct Inspections final : Operation {
        Step resume(Time now) override { return batch.resume(now); }
        using Operation::rethrow_if_failed;

        std::list<Inspection> each;
        Batch batch;
    };

    /// A scan that meets a transient fault starts again, since the masters may have changed.
    [[nodiscard]] std::set<std::string> scan() const {
        const Span io_timeout = to_span(Options{}.io_timeout);
        std::set<std::string> keys;
        for (Time give_up = never;; sleep_for(Millis{50})) {
            throw_if_shut_down();
            const Fault fault = core_.find_keys(pattern_, io_timeout, stop_, keys);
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
        Inspections all;
        while (!keys.empty() && all.each.size() < batch_size) {
            std::string key = std::move(keys.extract(keys.begin()).value());
            all.batch.add(all.each.emplace_back(std::move(key), core_.topology).call);
        }
        run_blocking(all, core_);
        all.rethrow_if_failed();
        for (Inspection& inspection : all.each) {
            const Result& result = inspection.call.finish();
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

    ClientCore& core_;
    std::string_view pattern_;
    std::stop_token stop_;
    std::vector<ListedLock> locks_;
};

} // namespace redlock::detail
