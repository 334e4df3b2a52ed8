#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/grant.hpp>
#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/protocol/waiter.hpp>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// `Options::local_handover`: passes a key from one caller of a Client to the next, with no
/// request.
///
/// The callers that wait for a key with the same settings form a line. One of them at a time, the
/// leader, asks the server. Its grant begins a run, in which each release offers the same token to
/// the next caller. When the run ends, the first caller that is left becomes the leader.
template <class = void> class LocalHandover {
    struct Line;
    using Lines = std::map<std::string, Line>;

public:
    /// One call's place in its line, given up when it is destroyed.
    class Place {
    public:
        /// A call that has a `permit` is passed by until that is granted.
        Place(LocalHandover& owner, const LockConfig& config, const FifoSemaphore::Permit* permit,
              Waker& waker)
            : owner_{owner}, permit_{permit}, waker_{waker} {
            std::list<Place*> added{this};
            entry_ = added.begin();
            const std::lock_guard lock{owner_.mutex_};
            line_ = owner_.lines_.try_emplace(config.handover_line).first;
            Line& line = line_->second;
            line.places.splice(line.places.end(), added);
            line.timekeeper = line.timekeeper != nullptr ? line.timekeeper : this;
        }
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;

        ~Place() {
            const std::lock_guard lock{owner_.mutex_};
            Line& line = line_->second;
            line.places.erase(entry_);
            line.leader = line.leader == this ? nullptr : line.leader;
            line.timekeeper = line.timekeeper == this ? nullptr : line.timekeeper;
            owner_.settle(line_);
        }

        /// What the line has to say to the call.
        struct Status {
            bool leads = false;      ///< It may ask the server.
            bool known_busy = false; ///< This Client has the key, or had it a moment ago.
            Time changes_by = never;
        };

        Status observe(Time now) noexcept {
            const std::lock_guard lock{owner_.mutex_};
            Line& line = line_->second;
            if (offer_) {
                return {};
            }
            if (line.running() && now >= line.run_ends) {
                // The holder is taking long, so its followers get in line on the server.
                owner_.end_run(line_, now);
            }
            if (!line.running() && line.leader == nullptr && line.first_ready() == this) {
                line.leader = this;
            }
            return {.leads = line.leader == this,
                    .known_busy =
                        line.running() || (line.leader == this && now - line.ended < Millis{250}),
                    .changes_by =
                        line.running() && line.timekeeper == this ? line.run_ends : never};
        }

        [[nodiscard]] bool has_offer() const noexcept {
            const std::lock_guard lock{owner_.mutex_};
            return offer_.has_value();
        }

        /// Accepts no more offers. Returns the one that has been made, if any, which is then the
        /// caller's alone, to turn into a hold or to release.
        std::optional<Grant>& close() noexcept {
            const std::lock_guard lock{owner_.mutex_};
            closed_ = true;
            return offer_;
        }

    private:
        friend class LocalHandover;

        [[nodiscard]] bool ready() const noexcept {
            return !closed_ && !offer_ && (permit_ == nullptr || permit_->granted());
        }

        LocalHandover& owner_;
        const FifoSemaphore::Permit* permit_;
        Waker& waker_;
        typename Lines::iterator line_;
        typename std::list<Place*>::iterator entry_;
        std::optional<Grant> offer_;
        bool closed_ = false;
    };

    /// The server has granted `token` to the call at `place`, which is null if it never waited.
    void begin_run(const LockConfig& config, const std::string& token, const Place* place,
                   Time now) noexcept try {
        std::string kept = token;
        const std::lock_guard lock{mutex_};
        const auto found = lines_.try_emplace(config.handover_line).first;
        // A leader that is waiting on the server could not take an offer, and is next in turn.
        if (Line& line = found->second; line.leader == nullptr || line.leader == place) {
            line.token = std::move(kept);
            line.run_ends = after(now, config.local_handover);
            line.timekeeper = nullptr;
            settle(found);
        }
    } catch (const std::bad_alloc&) {
        // The hold is not passed on.
    }

    /// Offers a hold that has just been given up to the next caller. `until` is how long it would
    /// have been valid. If that cannot be done, the run ends and the key is still to be released.
    bool pass_on(const LockConfig& config, const std::string& token, Time until) noexcept try {
        const Time now = Clock::now();
        Grant grant{token, until - (valid_until(now, config.ttl) - now), now};
        // A hold is not passed on once its renewal is due, so a run cannot outlast its key
        // unawares. Nor is one that was extended past its ttl, which the next holder has not asked
        // for.
        const bool fresh =
            until != Time{} && grant.sent <= now && now < renewal_due(grant.sent, config.ttl);
        const std::lock_guard lock{mutex_};
        const auto found = find_run(config, grant.token);
        if (found == lines_.end()) {
            return false;
        }
        Place* const next = found->second.first_ready();
        if (next == nullptr || !fresh || now >= found->second.run_ends) {
            end_run(found, now);
            return false;
        }
        next->offer_ = std::move(grant);
        next->waker_.wake();
        return true;
    } catch (const std::bad_alloc&) {
        end_run(config, token);
        return false;
    }

    /// Ends the run of `token`, if it has one, because its hold was lost, detached or never taken.
    void end_run(const LockConfig& config, const std::string& token) noexcept {
        if (config.hands_over_locally()) {
            const std::lock_guard lock{mutex_};
            if (const auto found = find_run(config, token); found != lines_.end()) {
                end_run(found, Time{});
            }
        }
    }

private:
    struct Line {
        [[nodiscard]] bool running() const noexcept { return !token.empty(); }

        [[nodiscard]] Place* first_ready() const noexcept {
            const auto found = std::find_if(places.begin(), places.end(),
                                            [](const Place* place) { return place->ready(); });
            return found == places.end() ? nullptr : *found;
        }

        std::list<Place*> places;
        const Place* leader = nullptr;
        Place* timekeeper = nullptr; ///< The one call that wakes when the run's time is up.
        std::string token;           ///< What the key holds during a run; otherwise empty.
        Time run_ends{};
        Time ended{}; ///< When the last run ended with the key still ours.
    };

    typename Lines::iterator find_run(const LockConfig& config, const std::string& token) noexcept {
        const auto found = lines_.find(config.handover_line);
        return found != lines_.end() && found->second.running() && found->second.token == token
                   ? found
                   : lines_.end();
    }

    void end_run(typename Lines::iterator line, Time ended) noexcept {
        line->second.token.clear();
        line->second.ended = ended;
        settle(line);
    }

    /// Wakes the call that has something to do after a change, and forgets a line that is idle.
    void settle(typename Lines::iterator found) noexcept {
        Line& line = found->second;
        if (line.places.empty()) {
            if (!line.running()) {
                lines_.erase(found);
            }
        } else if (line.running()) {
            if (line.timekeeper == nullptr) {
                line.timekeeper = line.places.back(); // It will stay longest.
                line.timekeeper->waker_.wake();
            }
        } else if (Place* const next = line.leader == nullptr ? line.first_ready() : nullptr) {
            next->waker_.wake();
        }
    }

    std::mutex mutex_;
    Lines lines_;
};

} // namespace redlock::detail
