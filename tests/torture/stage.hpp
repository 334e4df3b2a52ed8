#pragma once

#include "support/client.hpp"
#include "support/proxy.hpp"
#include "support/shared.hpp"
#include "torture/history.hpp"

#include <redlock/options.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <string>

namespace torture {

using Shape = support::Deployment::Shape;

enum class Kind { mutex, recursive, reader_writer, several, semaphore };

/// A mistake made on purpose, which the checker must find.
enum class Flaw { none, no_fences, blind_release };

struct Scenario {
    const char* name;
    Shape shape = Shape::single;
    bool borrowed = false;
    redlock::Waiting waiting = redlock::Waiting::automatic;
    bool tls = false;
    std::chrono::milliseconds local_handover{0};
    Flaw flaw = Flaw::none;

    /// In each worker. They share its Client.
    [[nodiscard]] std::uint32_t threads() const { return local_handover.count() > 0 ? 3 : 1; }
};

/// A record's `key` is an index into these.
inline constexpr std::array<const char*, 6> keys{"mutex", "recursive", "shared",
                                                 "first", "second",    "semaphore"};

inline constexpr std::chrono::milliseconds ttl{400};

/// How the workers are told what to do, and how they are getting on.
struct Board {
    enum class Order { work, rest, leave };

    std::atomic<Order> order{Order::work};
    std::atomic<long> holds{0};
    std::atomic<int> marked{
        -1}; ///< This worker is to clear the mark, and linger, inside its next hold.
    std::array<std::atomic<Moment>, 16> last_served{}; ///< When each asked for its latest hold.
    std::array<std::atomic<Moment>, 16> last_seen{};   ///< When each began its latest turn.
};

/// Everything that one scenario runs on.
struct Stage {
    explicit Stage(const Scenario& chosen)
        : scenario{chosen}, deployment{chosen.shape,
                                       {"", chosen.tls ? std::make_shared<support::Certificates>()
                                                       : nullptr}} {
        // Cluster nodes and sentinels name servers' own addresses, which would bypass a proxy.
        if (chosen.shape == Shape::single || chosen.shape == Shape::quorum) {
            for (const support::Redis* const server : deployment.servers()) {
                proxies.emplace_back(server->port());
            }
        }
    }

    [[nodiscard]] bool replicated() const { return proxies.empty(); }

    /// Three for each kind of lock. A flawed run has only mutexes, and a quorum has no semaphore.
    [[nodiscard]] int workers() const {
        return scenario.flaw != Flaw::none ? 3 : scenario.shape == Shape::quorum ? 12 : 15;
    }

    Scenario scenario;
    support::Deployment deployment;
    std::list<support::Proxy> proxies;
    support::Redis resource;
    support::Scratch scratch;
    History history{scratch / "history"};
    support::Shared<Board> board;
};

} // namespace torture
