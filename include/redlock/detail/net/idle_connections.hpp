#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/os/share.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace redlock::detail {

class Connection;

/// The blocking callers' connections to one server, while nobody is using them. Each normally goes
/// back to the event loop that left it. When the server refuses new connections, because its
/// password has changed or it is full, any event loop may take any of them, so that one open
/// connection is enough to renew and release. Safe for any number of threads.
template <class = void> class IdleConnections {
public:
    /// Where one event loop leaves its connection. The connection is closed along with it.
    class Slot {
        friend class IdleConnections;
        std::shared_ptr<Connection> connection_;
        bool answered_ = false;
    };

    [[nodiscard]] std::shared_ptr<Slot> make_slot() {
        auto slot = share<Slot>();
        const std::lock_guard lock{mutex_};
        std::erase_if(slots_, [](const auto& other) { return other.expired(); });
        slots_.push_back(slot);
        return slot;
    }

    /// A connection that is still in `slot` is closed. Others may take one that has `answered`.
    void leave(Slot& slot, std::shared_ptr<Connection>&& connection, bool answered) noexcept {
        const std::lock_guard lock{mutex_};
        slot.connection_ = std::move(connection);
        slot.answered_ = answered;
    }

    /// What was left in `slot`, unless another event loop has taken it or has a prior claim.
    [[nodiscard]] std::shared_ptr<Connection> take_back(Slot& slot, Time now) noexcept {
        const std::lock_guard lock{mutex_};
        return slot.answered_ && now < reserved_until_ ? nullptr : std::move(slot.connection_);
    }

    /// Any of the connections, or null. If an `urgent` taker finds none, the next that comes free
    /// is kept for it, so that busy callers cannot starve the renewals.
    [[nodiscard]] std::shared_ptr<Connection> take_any(Time now, bool urgent) noexcept {
        const std::lock_guard lock{mutex_};
        if (!urgent && now < reserved_until_) {
            return nullptr;
        }
        for (const std::weak_ptr<Slot>& entry : slots_) {
            if (const auto slot = entry.lock(); slot && slot->connection_ && slot->answered_) {
                reserved_until_ = {};
                return std::move(slot->connection_);
            }
        }
        reserved_until_ = urgent && working > 0 ? now + Millis{400} : reserved_until_;
        return nullptr;
    }

    void close_all() noexcept {
        const std::lock_guard lock{mutex_};
        for (const std::weak_ptr<Slot>& entry : slots_) {
            if (const auto slot = entry.lock()) {
                slot->connection_.reset();
            }
        }
    }

    /// How many of the callers' connections, idle or not, have had an answer and are still open.
    std::atomic<int> working{0};

private:
    std::mutex mutex_;
    std::vector<std::weak_ptr<Slot>> slots_;
    Time reserved_until_{};
};

} // namespace redlock::detail
