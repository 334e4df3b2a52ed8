#pragma once

#include "torture/history.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

// This header and those that it includes name nothing of the library, because worker.cpp is also
// compiled against the past releases.
namespace torture {

/// What a worker locks. A `leader` keeps a mutex for seconds, so that its holds span failovers.
enum class Kind { mutex, recursive, reader_writer, several, semaphore, leader };

/// A mistake made on purpose, which the test must find.
enum class Flaw { none, no_fences, blind_release, crash_and_hang, trusts_old_master };

/// The release of the library that a worker runs.
enum class Release { today, v0_1, v0_2 };

/// A record's `key` is an index into these.
inline constexpr std::array<const char*, 7> keys{"mutex",  "recursive", "shared", "first",
                                                 "second", "semaphore", "leader"};

inline constexpr std::chrono::milliseconds ttl{400};
inline constexpr std::chrono::milliseconds leader_ttl{2'000};

/// The calls and holds that are counted apart, to show that a run has had them.
enum class Feature {
    asynchronous,
    cancelled,
    handed_over,
    several_permits,
    downgraded,
    release_0_1,
    release_0_2
};
inline constexpr std::array<const char*, 7> feature_names{
    "asynchronous calls",       "cancelled waits", "local hand-overs",
    "holds of several permits", "downgrades",      "holds by release 0.1.0",
    "holds by release 0.2.0"};

/// How the workers are told what to do, and how they are getting on. It is in shared memory.
struct Board {
    enum class Order { work, rest, leave };

    struct Progress {
        std::atomic<Moment> served{0};              ///< When it asked for its latest hold.
        std::array<std::atomic<Moment>, 3> turns{}; ///< When each thread began its latest turn.
        std::atomic<bool> dying{false};             ///< It is printing its backtrace.
        std::array<char, 400> error{};              ///< The latest that its first thread caught.
    };

    std::atomic<Order> order{Order::work};
    std::atomic<long> holds{0};
    /// This worker is to clear the mark, and linger, inside its next hold.
    std::atomic<int> marked{-1};
    std::array<std::atomic<long>, feature_names.size()> features{};
    std::array<Progress, 24> workers{};
};

/// What one worker does, and where.
struct Role {
    enum class Waiting { automatic, poll, queue };

    int number = 0;
    Kind kind = Kind::mutex;
    Flaw flaw = Flaw::none;
    Release release = Release::today;
    Waiting waiting = Waiting::automatic;
    int replicas = 0;
    std::chrono::milliseconds local_handover{0};
    std::chrono::microseconds longest_pause{200}; ///< In an ordinary hold.

    std::vector<std::string> urls{}; ///< Several make a quorum.
    int context_port = 0;            ///< If set, it uses a hiredis context and no Client.
    std::string ca_file{};           ///< If set, it uses TLS.
    std::string cert_file{};
    std::string key_file{};
    std::string sets_socket{};

    /// They share the worker's Client.
    [[nodiscard]] std::size_t threads() const { return local_handover.count() > 0 ? 3 : 1; }
};

/// One process of a worker.
struct Life {
    const Role& role;
    const History& history;
    Board& board;
    std::int64_t number; ///< It differs between all processes of a scenario.
    std::uint64_t seed;
};

/// The body of a worker's process. Each compilation of worker.cpp defines one of them.
template <Release> void work(const Life& life);
template <> void work<Release::today>(const Life& life);
template <> void work<Release::v0_1>(const Life& life);
template <> void work<Release::v0_2>(const Life& life);

} // namespace torture
