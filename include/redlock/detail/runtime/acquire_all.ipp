#pragma once

#include <redlock/acquire_all.hpp>
#include <redlock/detail/runtime/acquire_call.hpp>
#include <redlock/detail/runtime/hold_calls.hpp>

#include <algorithm>

namespace redlock::detail {

/// Exclusive holds on several keys, all or none.
class AcquireAll {
public:
    AcquireAll(std::vector<std::shared_ptr<Lock>> locks, RetryBudget& budget) noexcept
        : locks_{std::move(locks)}, budget_{budget} {}

    std::vector<Guard> run(const std::stop_token& stop) {
        try {
            while (!take_all(stop)) {
                release_all();
                if (const Lock& lock = *locks_.front();
                    !budget_.spend(Clock::now(), Clock::now())) {
                    throw lock.error(
                        Errc::timeout,
                        lock.local_cause("it kept expiring before the other keys were taken"));
                }
            }
        } catch (...) {
            budget_.end_at(Clock::now());
            release_all();
            throw;
        }
        return std::move(guards_);
    }

private:
    /// False if a key was lost during the wait for a later one. Taking it again would break the
    /// order, so the caller starts afresh.
    bool take_all(const std::stop_token& stop) {
        for (const std::shared_ptr<Lock>& lock : locks_) {
            Signal signal;
            AcquireCall call{lock, budget_, stop, signal, {}};
            run_blocking(call, *lock->backend, signal);
            guards_.push_back(call.finish());
        }
        // Without renewal, the wait for later keys would be charged to the earlier ones.
        for (const Guard& guard : guards_) {
            if (const Millis ttl = locks_.front()->config->ttl; guard.remaining() < ttl * 2 / 3) {
                ExtendCall call{GuardAccess::hold(guard), ttl, limit()};
                run_blocking(call, *locks_.front()->backend);
                if (!call.finish()) {
                    return false;
                }
            }
        }
        return std::all_of(guards_.begin(), guards_.end(), std::mem_fn(&Guard::valid));
    }

    [[nodiscard]] Time limit() const noexcept {
        return locks_.front()->config->io_deadline(std::min(Clock::now(), budget_.deadline()));
    }

    /// Under one deadline, so that a dead server costs one timeout and not one for each key.
    void release_all() noexcept {
        for (const Time deadline = limit(); !guards_.empty(); guards_.pop_back()) {
            ReleaseCall call{GuardAccess::hold(guards_.back()), deadline};
            run_blocking(call, *locks_.front()->backend);
            call.finish();
        }
    }

    std::vector<std::shared_ptr<Lock>> locks_;
    RetryBudget& budget_;
    std::vector<Guard> guards_;
};

std::vector<Guard> acquire_keys(const Server& server, std::vector<std::string> keys,
                                const Options& options, RetryBudget budget, std::stop_token stop) {
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::vector<std::shared_ptr<Lock>> locks(keys.size());
    std::transform(keys.begin(), keys.end(), locks.begin(), [&](std::string& key) {
        return std::make_shared<Lock>(server.backend, std::move(key), Kind::exclusive(), options);
    });
    budget.begin(Clock::now());
    return AcquireAll{std::move(locks), budget}.run(stop);
}

} // namespace redlock::detail
