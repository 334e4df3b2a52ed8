#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/driver/loop_driver.hpp>
#include <redlock/detail/runtime/watch/tracker.hpp>
#include <redlock/detail/runtime/watch/watch_events.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// A Client's watches. Those of one key share one operation, and so its reads.
template <class = void> class Watches {
public:
    Watches(LoopDriver<>& driver, Tracker<>& tracker, Router& router) noexcept
        : driver_{driver}, tracker_{tracker}, router_{router} {}

    /// `events` is told what the probes find that begin from now on, until it is removed.
    void add(const std::shared_ptr<const LockConfig>& config,
             const std::shared_ptr<WatchEvents<>>& events) {
        const std::lock_guard lock{mutex_};
        const auto found = groups_.find(name_of(*config));
        const auto group = found != groups_.end() ? found->second : share<Group>(Group{config});
        if (found == groups_.end()) {
            // If anything throws after this, the operation finds no member and ends.
            group->operation =
                driver_.spawn([&](Operation& operation) { return run(operation, group); });
        }
        group->members.emplace(events, Clock::now());
        try {
            groups_.emplace(name_of(*group->config), group);
        } catch (...) {
            group->members.erase(events);
            throw;
        }
        group->has_newcomer = true;
        group->wake();
    }

    void remove(const LockConfig& config, const std::shared_ptr<WatchEvents<>>& events) noexcept {
        const std::lock_guard lock{mutex_};
        const auto found = groups_.find(name_of(config));
        Group& group = *found->second;
        group.members.erase(events);
        if (group.members.empty()) {
            group.wake();
            groups_.erase(found);
        }
    }

private:
    /// The watches of one key. The mutex guards it.
    struct Group {
        std::shared_ptr<const LockConfig> config;
        std::map<std::shared_ptr<WatchEvents<>>, Time> members{}; ///< With when each was added.
        std::weak_ptr<Waker> operation{};
        bool has_newcomer = false;

        void wake() const noexcept {
            if (const std::shared_ptr<Waker> waker = operation.lock()) {
                waker->wake();
            }
        }
    };

    /// The key, and the one setting that changes its probes.
    using Name = std::pair<std::string_view, Duration>;

    static Name name_of(const LockConfig& config) noexcept {
        return {config.key, config.io_timeout};
    }

    REDLOCK_COROUTINE Task<> run(Operation& operation, std::shared_ptr<Group> group) {
        Tracker<>::Key key{tracker_, *group->config, operation};
        Prober prober{*group->config, inspect_request(*group->config)};
        const auto wanted = [&] {
            const std::lock_guard lock{mutex_};
            if (std::exchange(group->has_newcomer, false)) {
                prober.probe_by(Time{});
            }
            return !group->members.empty() && !driver_.stopped();
        };
        const auto on_result = [&](const Result& result) {
            take_result(*group, prober, result, operation.now());
        };
        co_await prober.run(operation, key, wanted, on_result);
    }

    void take_result(Group& group, Prober& prober, const Result& result, Time now) {
        std::shared_ptr<const std::optional<Holder>> found;
        if (!result.fault) {
            std::optional<Holder> holder = holder_in(result);
            // A server reports an expiry only when it gets round to deleting the key.
            prober.probe_by(first_expiry(result, now));
            // Nothing is written when one of several readers expires, or when a master is replaced.
            if ((holder && holder->count > 1) || master_can_change()) {
                prober.expect_unreported_change();
            }
            // A reservation is nobody.
            found = share<const std::optional<Holder>>(
                holder && holder->reserved ? std::nullopt : std::move(holder));
        } else if (result.fault.transient() && prober.failures() < 2) {
            return; // The first failure is usually a connection that died while it was idle.
        }
        const std::lock_guard lock{mutex_};
        for (const auto& [events, added] : group.members) {
            if (added <= prober.began()) {
                found ? events->found(found) : events->failed(result.fault);
            } else {
                group.has_newcomer = true; // It came just as this probe was decided on.
            }
        }
    }

    [[nodiscard]] bool master_can_change() const {
        const Inventory::Layout layout = router_.inventory().layout;
        return layout != Inventory::Layout::single && layout != Inventory::Layout::quorum;
    }

    LoopDriver<>& driver_;
    Tracker<>& tracker_;
    Router& router_;
    std::mutex mutex_;
    std::map<Name, std::shared_ptr<Group>> groups_; ///< Each name points into its group.
};

} // namespace redlock::detail
