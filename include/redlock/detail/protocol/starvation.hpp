#pragma once

#include <redlock/detail/protocol/footprint.hpp>

#include <string>
#include <string_view>

namespace redlock::detail {

/// Watches the key change hands while a poller waits. A queue that never drains, or writers whose
/// barriers never clear, would keep that poller out for ever, so it has to join the queue itself.
class StarvationDetector {
public:
    explicit StarvationDetector(const LockConfig& config) noexcept
        : config_{config}, watching_{config.joins_if_passed_over} {}

    /// Whether an exclusive poller's next try should ask who is in the way. Most waits are over
    /// within a few tries, and those stay the plain recipe.
    [[nodiscard]] bool watches(int tries_so_far) const noexcept {
        return watching_ && tries_so_far >= 4;
    }

    /// The poller is not allowed to join the queue.
    void stop_watching() noexcept { watching_ = false; }

    /// Takes in the `obstacle` of a refusal's `Refusal`.
    void note(std::string_view obstacle, Time now) {
        if (obstacle.starts_with("next ")) {
            obstacle.remove_prefix(5);
        }
        obstacle = obstacle.substr(0, 33);
        if (!watching_ || obstacle.empty() || obstacle == latest_) {
            return;
        }
        changed_ = latest_.empty() ? changed_ : now;
        latest_ = obstacle;
        // Any writer keeps a reader out. Otherwise only those who always queue count, or pollers
        // that had joined the queue would go on drawing each other into it.
        if (rivals_ < enough && (serves_queue(obstacle) || config_.kind.reads())) {
            ++rivals_;
        }
    }

    /// Whether a poller that has found the key busy needs an entry in the queue to get its turn.
    [[nodiscard]] bool calls_for_entry(const Footprint& footprint) const noexcept {
        return footprint.role() == Footprint::Role::poller &&
               (config_.kind.needs_entry() || (watching_ && rivals_ >= enough));
    }

    /// Nobody can wake a poller, and the key stands idle while it is reserved for one. So a poller
    /// in the queue checks in often for as long as the key changes hands often.
    [[nodiscard]] Time next_check_in(Time now) const noexcept {
        return now - changed_ < Millis{50} ? now + Millis{3} : never;
    }

private:
    /// The first rival may have been there before us. The second has had a turn while we waited.
    static constexpr int enough = 2;

    const LockConfig& config_;
    bool watching_;
    std::string latest_;
    Time changed_{};
    int rivals_ = 0;
};

} // namespace redlock::detail
