#pragma once

#include "sim/os/network.hpp"

#include <redlock/guard.hpp>
#include <redlock/options.hpp>

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

/// What the checker knows. It sees the library only as a user and a server do.
namespace sim::check {

/// The library waits in `poll`, which counts in whole milliseconds and so ends up to one late.
inline constexpr Duration rounding = 2ms;

/// Counts things that are under way, and remembers when the last one ended.
struct Activity {
    int count = 0;
    Time ended = long_ago;

    void begin() { ++count; }
    void end() {
        --count;
        ended = std::max(ended, now());
    }
    [[nodiscard]] Time last() const { return count > 0 ? std::max(ended, now()) : ended; }
};

/// One process, with one Client at most.
struct App {
    Process process;
    Time shutdown_began = never;
    Time shutdown_ended = never;
    Time client_dropped = never; ///< From then on, any lock or guard may be the last owner.
    Time slow_callback_until = long_ago;
    std::map<std::string, Activity> users{}; ///< The acquires and holds of each key.

    [[nodiscard]] bool ending() const { return std::min(shutdown_began, client_dropped) <= now(); }
};

/// Whether no fault has touched the process since a second before `since`.
inline bool calm(const App& app, Time since) {
    return app.process.troubled_until() + 1s < since && !app.process.dead();
}

enum class Mode { exclusive, reader, permit };

/// What a hold keeps others from.
struct Claim {
    Mode mode = Mode::exclusive;
    int limit = 0;
    int permits = 1;

    [[nodiscard]] bool shares_with(const Claim& other) const {
        return mode != Mode::exclusive && mode == other.mode && limit == other.limit;
    }
};

struct Hold;

/// The locks that share an `Options::owner`, by which their tokens are known on the servers.
struct Owner {
    App& app;
    redlock::Options options;
    bool on_client = true;
    bool single_use = true; ///< It makes one acquire, and perhaps a downgrade.
    bool queues = false;
    bool takes_several = false; ///< It holds some keys while it waits for others.

    Activity acquires{};
    Time first_call = never;
    Claim claim{};                        ///< Of its latest acquire.
    std::map<std::string, Hold*> holds{}; ///< The latest of each key.

    [[nodiscard]] bool hands_over() const {
        return on_client && options.local_handover > 0s && options.min_hold == 0s;
    }
};

/// The history of one token on the servers.
struct Token {
    std::string text;
    Owner* owner = nullptr; ///< Null for another library's.

    /// When it ceases, or ceased, to hold the key on each server.
    std::map<ServerId, Time> until{};
    /// The connection that last set that time.
    std::map<ServerId, redis::ConnectionId> writer{};
    /// The servers where it has suffered one of the exceptions to exclusion.
    std::set<ServerId> robbed{};
    Time deleted_at = never;  ///< Someone removed it from a master on purpose.
    Time stranded_at = never; ///< Every sentinel names a master that lacks it.
    Time first_held = never;
    Time queued_at = never;
    Time served_at = never;             ///< When it first had the key or a reservation.
    Time reserved_at = never;           ///< Since when it has had its present reservation.
    std::map<ServerId, Time> arrived{}; ///< When it last appeared there, in any role.
    bool may_stay = false;              ///< It is no orphan, though no guard has it.
    bool revoked = false;               ///< Someone has called `revoke` for it.
    Activity guards{};
};

struct Key;

struct Hold {
    Owner& owner;
    Key& key;
    Token& token;
    Claim claim;
    const redlock::Guard* guard; ///< Null once the guard is being destroyed, moved or detached.
    Time asked_at;
    Time began = now();
    Stopwatch stalls{owner.app.process, Excuse::stalls};

    Time given_up_at = never; ///< Its first release, or the like, was started.
    Time trusted_until{};     ///< How long it would have stayed valid then.
    Time seen_invalid_at = never;
    Time watched_from = never; ///< Its lost token was asked for.
    bool must_be_told = false; ///< A callback waits on that token.
    Time told_at = never;
    Time lingers_until = long_ago;
    bool extended = false;
    bool ended = false;
    bool events_closed = false;
    int lost_events = 0;
    std::optional<redlock::Release> answer{};

    std::uint64_t fence = 0;
    Time fence_asked_at = never;
    Time fence_known_at = never;

    /// From when a fault can explain a failed call. A context that has failed stays failed.
    [[nodiscard]] Time exposed_from(Time call) const { return owner.on_client ? call : asked_at; }
};

struct Key {
    std::string name;
    std::map<std::string, Token, std::less<>> tokens{};
    std::deque<Hold> holds{};
    std::vector<Hold*> live{}; ///< Those that may still keep others out.

    /// When the key, and its queue, cease or ceased to exist on each server that takes writes.
    std::map<ServerId, Time> taken_until{};
    std::map<ServerId, Time> queue_until{};
    std::string queue_name{};
    Time holder_changed_at{};
    Time disordered_at = long_ago; ///< One of the exceptions to order last applied.
    bool forced = false;           ///< Someone has called `force_unlock`.
    bool fence_counter_lost = false;
};

inline std::deque<App> apps;
inline std::map<std::string, Owner, std::less<>> owners;
inline std::map<std::string, Key, std::less<>> keys;

inline Key& key_named(const std::string& name) {
    return keys.try_emplace(name, Key{name}).first->second;
}

/// Whether no fault and no slow callback has touched any process since a second before `since`.
inline bool all_calm(Time since) {
    return std::all_of(apps.begin(), apps.end(), [since](const App& app) {
        const Process& process = app.process;
        return process.dead() ? common_trouble.until + 1s < since && common_trouble.lasting == 0
                              : calm(app, since) && app.slow_callback_until + 1s < since;
    });
}

} // namespace sim::check
