#pragma once

#include <redlock/detail/lock/source.hpp>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Exclusive holds on several keys, all or none.
class Several {
public:
    Several(const Server& server, std::vector<std::string> keys, const Options& options) {
        std::sort(keys.begin(), keys.end());
        keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
        for (std::string& key : keys) {
            locks_.push_back(
                std::make_shared<Lock>(server, std::move(key), Kind::exclusive(), options));
        }
    }

    std::vector<Guard> acquire(Budget& budget) {
        try {
            while (!take_all(budget)) {
                release_all(budget);
                if (!budget.spend(Clock::now())) {
                    throw locks_.front()->local_error(
                        Errc::timeout, "it kept expiring before the other keys were taken");
                }
            }
        } catch (...) {
            budget.end_at(Clock::now());
            release_all(budget);
            throw;
        }
        return std::move(guards_);
    }

private:
    /// False if a key was lost during the wait for a later one. Taking it again would break the
    /// order, so the caller starts afresh.
    bool take_all(Budget& budget) {
        for (const std::shared_ptr<Lock>& lock : locks_) {
            guards_.push_back(acquire_guard(lock, budget));
        }
        // Without renewal, the wait for later keys would be charged to the earlier ones.
        for (Guard& guard : guards_) {
            const Millis ttl = locks_.front()->options().ttl;
            if (guard.remaining() < ttl * 2 / 3 &&
                !GuardAccess::lease(guard)->extend(ttl, limit(budget), [] {})) {
                return false;
            }
        }
        return std::all_of(guards_.begin(), guards_.end(),
                           [](const Guard& guard) { return guard.valid(); });
    }

    [[nodiscard]] Time limit(const Budget& budget) const noexcept {
        return locks_.front()->io_deadline(std::min(Clock::now(), budget.deadline()));
    }

    /// Under one deadline, so that a dead server costs one timeout and not one for each key.
    void release_all(const Budget& budget) noexcept {
        const Time deadline = guards_.empty() ? never : limit(budget);
        for (; !guards_.empty(); guards_.pop_back()) {
            GuardAccess::lease(guards_.back())->release(deadline, [] {});
        }
    }

    std::vector<std::shared_ptr<Lock>> locks_;
    std::vector<Guard> guards_;
};

} // namespace redlock::detail
