#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/waiter.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// Lines up one Client's waiting calls on each key in order of arrival. Only the front of a line
/// talks to the server, so a crowd costs the server little and its members cannot overtake each
/// other. Among queued waiters the front is up to 1,024 calls. Among pollers it is one call, or a
/// run of readers.
template <class = void> class WaitLines {
    struct Line;
    using Lines = std::map<std::string, Line>;

public:
    /// One call's place in its line, given up when it is destroyed.
    class Place {
    public:
        /// `waker` is woken when the place reaches the front, or has other news. With
        /// `deferred`, its first request will leave only later, from the I/O thread.
        Place(WaitLines& owner, const LockConfig& config, Waker& waker, Time arrived,
              bool deferred = false)
            : owner_{owner}, config_{config}, waker_{waker}, arrived_{arrived} {
            std::list<Place*> added{this};
            std::string name = line_name(config);
            const std::lock_guard lock{owner_.mutex_};
            line_ = owner_.lines_.try_emplace(std::move(name)).first;
            Line& line = line_->second;
            found_others_ = !line.front.empty();
            entry_ = added.begin();
            line.behind.splice(line.behind.end(), added);
            // A queued call needs a ticket only if it is deferred, or an earlier one is still
            // joining.
            owner_.admit(line, config.queued && (deferred || line.joining > 0) ? nullptr : this);
            if (line.behind.size() == 1 && !config.queued) {
                line.front.front()->waker_.wake(); // It polls for others from now on.
            }
        }
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;

        ~Place() {
            const std::lock_guard lock{owner_.mutex_};
            Line& line = line_->second;
            (at_front_ ? line.front : line.behind).erase(entry_);
            owner_.at_front_ -= at_front_ ? 1 : 0;
            line.joining -= joining_ ? 1 : 0;
            line.alone = line.alone == this ? nullptr : line.alone;
            owner_.admit(line, nullptr);
            if (line.front.empty()) {
                owner_.lines_.erase(line_);
            }
        }

        /// Fills in what the line knows.
        void describe(LocalState& local_state, Time now) noexcept {
            using Turn = LocalState::Turn;
            const std::lock_guard lock{owner_.mutex_};
            const Line& line = line_->second;
            local_state.crowd = owner_.at_front_;
            local_state.notified = std::exchange(notified_, false) || local_state.notified;
            local_state.ticket = ticket_;
            local_state.turn = !at_front_            ? Turn::behind
                               : line.behind.empty() ? Turn::ours
                                                     : Turn::ours_with_followers;
            local_state.known_busy = !at_front_
                                         ? now - line.busy_at < 2 * check_in_every(local_state)
                                     : config_.queued ? found_others_ || local_state.known_busy
                                                      : line.held_here;
        }

        /// The server has refused an attempt that was sent at `sent`.
        void note_refusal(const Refusal& refusal, Time sent) noexcept {
            const std::lock_guard lock{owner_.mutex_};
            Line& line = line_->second;
            line.busy_at = sent;
            line.held_here = false;
            if (refusal.ticket > 0) {
                line.joining -= std::exchange(joining_, false) ? 1U : 0U;
                line.server_ahead_by = refusal.server_micros - micros(sent);
                line.last_ticket = std::max(line.last_ticket, refusal.ticket);
                line.alone = line.alone == this ? nullptr : line.alone;
                owner_.admit(line, nullptr);
            }
        }

        /// An attempt has ended with a grant, or with a fault.
        void note_end(bool granted, Time now) noexcept {
            const std::lock_guard lock{owner_.mutex_};
            line_->second.held_here = granted && !config_.kind.shared();
            line_->second.busy_at = line_->second.held_here ? now : Time{};
        }

    private:
        friend class WaitLines;

        /// Whether the calls behind it wait until it has its ticket or, for a poller, has left.
        [[nodiscard]] bool holds_back_the_rest(const Line& line) const noexcept {
            if (!config_.queued) {
                return !config_.kind.shared() || config_.kind.counted();
            }
            return config_.kind.shared() ? !found_others_ : !line.server_ahead_by;
        }

        WaitLines& owner_;
        const LockConfig& config_;
        Waker& waker_;
        Time arrived_;
        typename Lines::iterator line_;
        typename std::list<Place*>::iterator entry_;
        std::int64_t ticket_ = 0;
        bool at_front_ = false;
        bool joining_ = false;      ///< It is at the front, and has no place on the server yet.
        bool found_others_ = false; ///< The line was not empty when it arrived.
        bool notified_ = false;
    };

    /// Tells the first poller, if there is one, that a caller of this Client has released the key.
    void note_release(const LockConfig& config) {
        if (config.queued || at_front_ == 0) {
            return;
        }
        const std::string name = line_name(config);
        const std::lock_guard lock{mutex_};
        if (const auto line = lines_.find(name); line != lines_.end()) {
            line->second.held_here = false;
            line->second.front.front()->notified_ = true;
            line->second.front.front()->waker_.wake();
        }
    }

private:
    struct Line {
        std::list<Place*> front; ///< Never empty.
        std::list<Place*> behind;
        const Place* alone = nullptr; ///< No other place comes to the front while this is set.
        std::optional<std::int64_t> server_ahead_by; ///< Its clock less ours, in microseconds.
        std::int64_t last_ticket = 0;
        std::size_t joining = 0; ///< How many places are `joining_`.
        Time busy_at{};          ///< When the key was last known to be taken.
        bool held_here = false;  ///< The last call to leave has the key.
    };

    /// Pollers of different kinds get separate lines, since one may be starved while another is
    /// not.
    static std::string line_name(const LockConfig& config) {
        const Kind& kind = config.kind;
        const std::string mode = kind.bars_readers ? Kind::reader().mode : kind.mode;
        return (config.queued ? "queued" : mode) + ' ' + config.key;
    }

    static std::int64_t micros(Time time) noexcept {
        return time.time_since_epoch().count() / 1'000;
    }

    /// Brings to the front every place that may go there. `arriving` gets no ticket and no wake-up.
    void admit(Line& line, const Place* arriving) noexcept {
        constexpr std::size_t max_front = 1'024;
        while (!line.behind.empty() && line.alone == nullptr && line.front.size() < max_front) {
            Place& next = *line.behind.front();
            const bool alone = next.holds_back_the_rest(line);
            if (alone && !next.config_.queued && !line.front.empty()) {
                return;
            }
            line.front.splice(line.front.end(), line.behind, line.behind.begin());
            line.alone = alone ? &next : nullptr;
            next.at_front_ = next.joining_ = true;
            ++line.joining;
            ++at_front_;
            if (&next != arriving) {
                // Its ticket is the time at which it arrived here, so that its wait in this line
                // counts against the waiters of other processes.
                if (line.server_ahead_by) {
                    next.ticket_ = line.last_ticket = std::max(
                        micros(next.arrived_) + *line.server_ahead_by, line.last_ticket + 1);
                }
                next.waker_.wake();
            }
        }
    }

    std::mutex mutex_;
    Lines lines_;
    std::atomic<std::size_t> at_front_{0}; ///< Of all lines together.
};

} // namespace redlock::detail
