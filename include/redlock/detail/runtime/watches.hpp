#pragma once

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/runtime/look_task.hpp>
#include <redlock/detail/runtime/watch_events.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// A Client's watches. Those of one key share one task, and so its reads.
class Watches {
public:
    Watches(LoopDriver& driver, Tracker& tracker, Router& router) noexcept
        : driver_{driver}, tracker_{tracker}, router_{router} {}

    /// `events` is told what the looks find that begin from now on, until it is removed.
    void add(const std::shared_ptr<const LockConfig>& config,
             const std::shared_ptr<WatchEvents>& events) {
        const std::lock_guard lock{mutex_};
        auto found = tasks_.find(name_of(*config));
        const bool first = found == tasks_.end();
        if (first) {
            found = tasks_.emplace(name_of(*config), std::make_shared<Task>(*this, config)).first;
        }
        Task& task = *found->second;
        try {
            task.members.emplace(events, Clock::now());
            first ? driver_.spawn(found->second, Clock::now()) : task.wake();
            task.has_newcomer = true;
        } catch (...) {
            if (first) {
                tasks_.erase(found);
            }
            throw;
        }
    }

    void remove(const LockConfig& config, const std::shared_ptr<WatchEvents>& events) noexcept {
        const std::lock_guard lock{mutex_};
        const auto found = tasks_.find(name_of(config));
        Task& task = *found->second;
        task.members.erase(events);
        if (task.members.empty()) {
            task.wake();
            tasks_.erase(found);
        }
    }

private:
    /// The key, and the one setting that changes its looks.
    using Name = std::pair<std::string_view, Span>;

    static Name name_of(const LockConfig& config) noexcept {
        return {config.key, config.io_timeout};
    }

    class Task final : public LookTask {
    public:
        Task(Watches& owner, const std::shared_ptr<const LockConfig>& config)
            : LookTask{owner.driver_, owner.tracker_, config, inspect_request(*config)},
              owner_{owner} {}

        // These two are guarded by the owner's mutex.
        std::map<std::shared_ptr<WatchEvents>, Time> members; ///< With when each was added.
        bool has_newcomer = false;

    private:
        [[nodiscard]] bool wanted(LookMachine& look) noexcept override {
            const std::lock_guard lock{owner_.mutex_};
            if (look.state() == LookMachine::State::idle && std::exchange(has_newcomer, false)) {
                look.look_by(Time{});
            }
            return !members.empty() && !owner_.driver_.stopped();
        }

        void on_look(LookMachine& look, Time now) override {
            const Result& result = look.result();
            if (result.fault) {
                // The first failure is usually a connection that died while it was idle.
                if (look.failures() >= (result.fault.transient() ? 2 : 1)) {
                    tell(look, [&](WatchEvents& events) { events.failed(result.fault); });
                }
                return;
            }
            std::optional<Holder> holder = holder_in(result);
            // A server reports an expiry only when it gets round to deleting the key.
            look.look_by(first_expiry(result, now));
            // Nothing is written when one of several readers expires, or when a master is replaced.
            if ((holder && holder->count > 1) || master_can_change()) {
                look.expect_unreported_change();
            }
            // A reservation is nobody. Several may hide a holder, and all end within a second.
            if (holder && holder->reserved && holder->count > 1) {
                return;
            }
            const auto found = std::make_shared<const std::optional<Holder>>(
                holder && holder->reserved ? std::nullopt : std::move(holder));
            tell(look, [&](WatchEvents& events) { events.found(found); });
        }

        template <class Tell> void tell(const LookMachine& look, Tell each) {
            const std::lock_guard lock{owner_.mutex_};
            for (const auto& [events, added] : members) {
                if (added <= look.began()) {
                    each(*events);
                } else {
                    has_newcomer = true; // It came just as this look was decided on.
                }
            }
        }

        [[nodiscard]] bool master_can_change() const {
            const Inventory::Layout layout = owner_.router_.inventory().layout;
            return layout != Inventory::Layout::single && layout != Inventory::Layout::quorum;
        }

        Watches& owner_;
    };

    LoopDriver& driver_;
    Tracker& tracker_;
    Router& router_;
    std::mutex mutex_;
    std::map<Name, std::shared_ptr<Task>> tasks_; ///< Each name points into its task.
};

} // namespace redlock::detail
