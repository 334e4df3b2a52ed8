#pragma once

#include <redlock/detail/net/address.hpp>
#include <redlock/detail/protocol/majority.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// Which master to believe, given what the sentinels say. It does no I/O.
namespace redlock::detail {

/// What one sentinel says about one master.
struct SentinelView {
    Address master{};
    std::int64_t epoch = 0;   ///< Each failover raises it.
    std::size_t peers = 0;    ///< How many other sentinels it knows.
    std::size_t replicas = 0; ///< How many replicas it knows, dead or alive.
    std::string id{};         ///< Empty if it has not been asked, or may not say.
};

/// The master that a Client uses.
struct Incumbent {
    Address address{};
    std::int64_t epoch = 0;
};

/// The answers of one round of questions to the sentinels.
class Election {
public:
    struct Turnout {
        std::size_t heard = 0;
        std::size_t voters = 0;

        bool operator==(const Turnout&) const = default;
    };

    /// `listed` is the number of sentinels in the URL.
    Election(std::vector<SentinelView> answers, std::size_t listed) {
        for (SentinelView& view : answers) {
            const auto same = [&](const SentinelView& other) { return other.id == view.id; };
            if (!view.id.empty() && std::any_of(views_.begin(), views_.end(), same)) {
                listed -= listed > 0 ? 1 : 0; // One sentinel under two addresses has one vote.
            } else {
                voters_ = std::max(voters_, view.peers + 1);
                views_.push_back(std::move(view));
            }
        }
        voters_ = std::max({voters_, listed, views_.size()});
    }

    /// The master to use from now on, which may be the `known` one. `doubted` says that the known
    /// one has failed. There is none if no sentinel answered, or if they tie.
    [[nodiscard]] std::optional<Incumbent> winner(const std::optional<Incumbent>& known,
                                                  bool doubted) const {
        const SentinelView* const best = front_runner();
        if (best == nullptr) {
            return known;
        }
        const Incumbent challenger{best->master, best->epoch};
        if (!known) {
            return challenger;
        }
        // An older epoch comes from sentinels that lag, unless they have all been set up anew.
        const bool current = best->epoch >= known->epoch || doubted || views_.size() == voters_;
        const bool by_majority = has_majority(best->master) && current;
        const bool by_failover = best->epoch > known->epoch && (best->peers > 0 || doubted);
        return by_majority || by_failover ? challenger : known;
    }

    [[nodiscard]] Turnout turnout() const noexcept { return {views_.size(), voters_}; }

    [[nodiscard]] bool has_majority(const Address& master) const noexcept {
        return votes_for(master) >= majority_of(voters_);
    }

    /// Whether the sentinels that were not heard are too few to replace `master` by themselves.
    /// One that has yet to learn of the latest failover would still tell of the next.
    [[nodiscard]] bool confirms(const Incumbent& master) const noexcept {
        std::size_t heard = 0;
        for (const SentinelView& view : views_) {
            const bool lags = view.epoch < master.epoch && view.peers > 0;
            heard += view.master == master.address || lags ? 1U : 0U;
        }
        return voters_ - heard < majority_of(voters_);
    }

    /// Whether every sentinel answered, knows all the others, and names the same master.
    [[nodiscard]] bool unanimous() const noexcept {
        const auto agrees = [this](const SentinelView& view) {
            return view.master == views_.front().master && view.peers + 1 == voters_;
        };
        return views_.size() == voters_ && std::all_of(views_.begin(), views_.end(), agrees);
    }

    /// The most replicas that a sentinel knows `master` to have; nothing if none names it.
    [[nodiscard]] std::optional<std::size_t> replicas_of(const Address& master) const noexcept {
        std::optional<std::size_t> most;
        for (const SentinelView& view : views_) {
            most = view.master == master ? std::max(most.value_or(0), view.replicas) : most;
        }
        return most;
    }

private:
    [[nodiscard]] std::size_t votes_for(const Address& master) const noexcept {
        std::size_t votes = 0;
        for (const SentinelView& view : views_) {
            votes += view.master == master ? 1U : 0U;
        }
        return votes;
    }

    /// The leader of a failover has the highest epoch before the others hear of it, so the epoch
    /// counts first. But a sentinel that knows no other did not lead this group's failover.
    [[nodiscard]] bool is_stray(const SentinelView& view) const noexcept {
        const auto outvotes = [&](const SentinelView& other) {
            return other.master != view.master && has_majority(other.master);
        };
        return view.peers == 0 && std::any_of(views_.begin(), views_.end(), outvotes);
    }

    /// The view with the highest epoch and then the most votes; null if two masters tie.
    [[nodiscard]] const SentinelView* front_runner() const noexcept {
        const SentinelView* best = nullptr;
        std::pair<std::int64_t, std::size_t> best_rank{-1, 0};
        bool tied = false;
        for (const SentinelView& view : views_) {
            const std::pair rank{view.epoch, votes_for(view.master)};
            if (is_stray(view) || rank < best_rank) {
                continue;
            }
            if (best == nullptr || best_rank < rank) {
                best = &view;
                best_rank = rank;
                tied = false;
            }
            tied = tied || view.master != best->master;
            best = view.peers > best->peers ? &view : best;
        }
        return tied ? nullptr : best;
    }

    std::vector<SentinelView> views_;
    std::size_t voters_ = 1; ///< The size of the group, as far as anyone knows it.
};

} // namespace redlock::detail
