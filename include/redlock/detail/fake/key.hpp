#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/command.hpp>
#include <redlock/detail/protocol/token.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// One lock's holders and queue in a `testing::Fake`. It gives the same exclusion and order of
/// arrival as the scripts in protocol/lua_queue.hpp, by simpler means. Every release serves the
/// queue, always with reservations, and no reader goes ahead of a barrier.
class FakeKey {
public:
    /// What a hold takes: a mode as the scripts name it, and a number of permits.
    struct Want {
        std::string mode;
        int size = 1;
    };

    struct Waiter {
        std::string name;
        Want want;
        std::string address;
        Time due;
        bool barrier = false;
    };

    /// Drops what has expired. The other methods take `now` to be the time.
    void advance_to(Time now) {
        now_ = now;
        std::erase_if(holds_, [now](const auto& hold) { return hold.second.ends <= now; });
        std::erase_if(queue_, [now](const auto& entry) { return entry.second.due <= now; });
    }

    /// Makes every hold older by `span`. A waiter or a reservation ages only if its wake address is
    /// `cut_off`, since the others would have gone on checking in.
    template <class CutOff> void age_by(Duration span, CutOff cut_off) {
        for (auto& [token, hold] : holds_) {
            if (!token.starts_with("next ") || cut_off(hold.address)) {
                hold.ends -= span;
                hold.began -= span;
            }
        }
        for (auto& [ticket, waiter] : queue_) {
            waiter.due -= cut_off(waiter.address) ? span : Duration::zero();
        }
    }

    [[nodiscard]] bool unused() const noexcept { return holds_.empty() && queue_.empty(); }
    [[nodiscard]] bool taken() const noexcept { return !holds_.empty(); }

    [[nodiscard]] bool holds(const std::string& token, const std::string& mode) const {
        return mode == mode_ && holds_.contains(token);
    }

    [[nodiscard]] bool has_room(const Want& want) const {
        return holds_.empty() || (want.mode == mode_ && mode_ != "x" &&
                                  (mode_ == "r" || out() + want.size <= limit()));
    }

    void admit(const std::string& token, const Want& want, Duration ttl,
               const std::string& address = {}) {
        mode_ = want.mode;
        holds_[token] = {now_ + ttl, want.size, now_, address};
    }

    void prolong(const std::string& token, Duration ttl) { keep_until(token, now_ + ttl); }

    void keep_until(const std::string& token, Time ends) {
        holds_.at(token).ends = std::max(end_of(token), ends);
    }

    [[nodiscard]] Time end_of(const std::string& token) const { return holds_.at(token).ends; }

    [[nodiscard]] Duration left_to(const std::string& token) const { return end_of(token) - now_; }

    /// Moves a hold to another token, to last exactly `ttl`.
    void move(const std::string& from, const std::string& to, Duration ttl) {
        admit(to, {mode_, holds_.extract(from).mapped().size}, ttl);
    }

    bool remove(const std::string& token) { return holds_.erase(token) > 0; }
    void remove_all() noexcept { holds_.clear(); }

    /// Null if nobody waits.
    [[nodiscard]] const Waiter* first() const noexcept {
        return queue_.empty() ? nullptr : &queue_.begin()->second;
    }

    /// Returns the ticket that the waiter had, or zero.
    std::int64_t dequeue(const std::string& name) {
        const auto found = std::find_if(queue_.begin(), queue_.end(), [&](const auto& entry) {
            return entry.second.name == name;
        });
        return found == queue_.end() ? 0 : queue_.extract(found).key();
    }

    /// The waiter keeps its place, or else gets `ticket` if that is free, or else goes last.
    std::int64_t enqueue(Waiter waiter, std::int64_t ticket) {
        const std::int64_t kept = dequeue(waiter.name);
        const std::int64_t last = queue_.empty() ? 0 : queue_.rbegin()->first;
        ticket = kept != 0                                ? kept
                 : ticket > 0 && !queue_.contains(ticket) ? ticket
                                                          : std::max(micros(), last + 1);
        queue_.emplace(ticket, std::move(waiter));
        return ticket;
    }

    /// Reserves the key for each waiter in turn that fits, up to `caller`.
    void serve(const std::string& caller = {}) {
        for (const Waiter* next = first();
             next != nullptr && next->name != caller && !next->barrier && has_room(next->want);
             next = first()) {
            admit("next " + next->name, next->want,
                  std::min<Duration>(Millis{1'000}, next->due - now_), next->address);
            wake_first();
            queue_.erase(queue_.begin());
        }
    }

    void wake_first() {
        if (const Waiter* const next = first()) {
            to_wake_.push_back(next->address);
        }
    }

    /// The wake addresses of the waiters that should check in.
    [[nodiscard]] std::vector<std::string> take_wake_ups() noexcept {
        return std::exchange(to_wake_, {});
    }

    /// Until the first of the holds ends; negative if there is none.
    [[nodiscard]] std::int64_t soonest_end() const {
        return holds_.empty()
                   ? -1
                   : millis_until(
                         std::min_element(holds_.begin(), holds_.end(), ends_sooner)->second.ends);
    }

    /// Whether the holder's release will serve the queue.
    [[nodiscard]] bool hands_over() const {
        return taken() && (mode_ != "x" || serves_queue(holds_.begin()->first) ||
                           holds_.begin()->first.starts_with("next "));
    }

    /// What keeps a poller out: the exclusive holder's token, or else the first waiter's name.
    [[nodiscard]] std::string obstacle() const {
        return taken() && mode_ == "x"                   ? holds_.begin()->first
               : first() != nullptr && !first()->barrier ? first()->name
                                                         : "";
    }

    [[nodiscard]] std::int64_t micros() const noexcept {
        return now_.time_since_epoch().count() / 1'000;
    }

    /// The reply to `inspect_request`.
    [[nodiscard]] Reply describe() const {
        if (holds_.empty()) {
            return {.items = {{}}};
        }
        Reply names;
        for (auto entry = queue_.begin(); entry != queue_.end() && names.items.size() < 100;
             ++entry) {
            names.items.push_back({.text = entry->second.name});
        }
        const auto& [token, last] = *std::max_element(holds_.begin(), holds_.end(), ends_sooner);
        return {.items = {{.number = out()},
                          {.number = mode_ == "x"   ? 0
                                     : mode_ == "r" ? 1
                                                    : 2},
                          {.text = token},
                          {.number = millis_until(last.ends)},
                          {.number = std::ssize(queue_)},
                          std::move(names),
                          {.number = limit()},
                          describe_holds()}};
    }

private:
    struct Share {
        Time ends;
        int size = 1;
        Time began;
        std::string address; ///< Of the waiter that a reservation is for.
    };
    using Holds = std::map<std::string, Share>;

    static bool ends_sooner(const Holds::value_type& one, const Holds::value_type& other) noexcept {
        return one.second.ends < other.second.ends;
    }

    [[nodiscard]] Reply describe_holds() const {
        Reply all;
        for (const auto& [token, hold] : holds_) {
            if (!token.starts_with("next ")) {
                all.items.push_back({.items = {{.text = token},
                                               {.number = millis_until(hold.ends)},
                                               {.number = hold.size},
                                               {.number = -millis_until(hold.began)}}});
            }
        }
        std::stable_sort(
            all.items.begin(), all.items.end(),
            [](const Reply& one, const Reply& other) { return one[1].number < other[1].number; });
        all.items.resize(std::min<std::size_t>(all.items.size(), 1'000));
        return all;
    }

    [[nodiscard]] std::int64_t millis_until(Time when) const noexcept {
        return to_millis(when - now_).count();
    }

    [[nodiscard]] std::int64_t limit() const {
        return mode_.size() > 1 ? std::stoll(mode_.substr(1)) : 0;
    }

    [[nodiscard]] std::int64_t out() const noexcept {
        std::int64_t total = 0;
        for (const auto& hold : holds_) {
            total += hold.second.size;
        }
        return total;
    }

    Time now_{};
    std::string mode_;
    Holds holds_;
    std::map<std::int64_t, Waiter> queue_; ///< By ticket.
    std::vector<std::string> to_wake_;
};

} // namespace redlock::detail
