#pragma once

#include "support/deployment.hpp"
#include "support/proxy.hpp"
#include "support/shared.hpp"
#include "torture/checker.hpp"
#include "torture/network.hpp"
#include "torture/worker.hpp"

#include <cstdint>
#include <list>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace torture {

using Shape = support::Deployment::Shape;

/// How many of the three workers of each kind.
enum class Share { none, one, all };

struct Scenario {
    const char* name;
    Shape shape = Shape::single;
    bool partitions = false; ///< Every server has a host of its own, and the workers share three.
    bool borrowed = false;   ///< The workers use hiredis contexts.
    Role::Waiting waiting = Role::Waiting::automatic;
    bool tls = false;
    Share local_handover = Share::none;
    Share first_release = Share::none; ///< With `one`, each kind has a fourth worker, of 0.2.0.
    Flaw flaw = Flaw::none;
};

/// How long a master is silent before it is failed over, where there are partitions.
inline constexpr std::chrono::milliseconds failover_timeout{1'000};

/// Everything that one scenario runs on.
struct Stage {
    Stage(const Scenario& chosen, std::uint64_t seed);

    std::size_t draw(std::size_t below) { return random() % below; }
    template <class Items> auto& any_of(Items& items) {
        return *std::next(items.begin(), static_cast<long>(draw(items.size())));
    }
    /// The master of a key that is in use, or any server of a quorum.
    support::Redis& any_master();

    /// Where a worker runs. Each host has one worker of each kind.
    [[nodiscard]] const support::Host& host_of(const Role& role) const;

    /// Counts a fault, and notes its time.
    void note_fault(const char* name);

    Scenario scenario;
    std::mt19937_64 random;
    std::unique_ptr<Network> network; ///< It comes first, since it moves this process.
    std::vector<support::Host> worker_hosts;
    support::Deployment deployment;
    std::list<support::Proxy> proxies;
    support::Redis resource;
    support::Scratch scratch;
    History history{scratch / "history"};
    support::Shared<Board> board;
    std::vector<Role> roles;

    std::map<const char*, long> faults;
    long fault_count = 0;
    Journal events;
    Journal violations;
};

/// Deals faults like cards, so that even a short run meets every one.
template <class Owner> class Deck {
public:
    struct Card {
        const char* name;
        int copies;
        void (Owner::*inflict)();
    };

    Deck(std::initializer_list<Card> cards) {
        for (const Card& card : cards) {
            cards_.insert(cards_.end(), static_cast<std::size_t>(card.copies), card);
        }
    }

    /// Inflicts the next fault.
    void deal(Stage& stage, Owner& owner) {
        hand_ = hand_.empty() ? cards_ : hand_;
        std::swap(stage.any_of(hand_), hand_.back());
        const Card card = hand_.back();
        hand_.pop_back();
        ++dealt_;
        stage.note_fault(card.name);
        (owner.*card.inflict)();
    }

    [[nodiscard]] bool all_dealt() const { return dealt_ >= cards_.size(); }

private:
    std::vector<Card> cards_;
    std::vector<Card> hand_;
    std::size_t dealt_ = 0;
};

} // namespace torture
