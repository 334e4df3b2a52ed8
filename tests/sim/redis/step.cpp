// The keys of a server: reading, writing and expiry.

#include "sim/redis/world.hpp"

#include <algorithm>

namespace sim::redis {
namespace {

std::optional<Entry> copy_if_any(const Entry* entry) {
    return entry != nullptr ? std::optional{*entry} : std::nullopt;
}

void sweep(World& world, Server& server) {
    Step step{world, server, Cause::expiry};
    for (const auto& [database, keys] : server.databases) {
        for (auto next = keys.begin(); next != keys.end();) {
            step.find(database, std::string{(next++)->first});
        }
    }
    step.finish();
    plan_sweep(world, server);
}

} // namespace

const Entry* stored(const Server& server, int database, std::string_view key) {
    const auto keys = server.databases.find(database);
    if (keys == server.databases.end()) {
        return nullptr;
    }
    const auto found = keys->second.find(key);
    return found != keys->second.end() ? &found->second : nullptr;
}

void plan_sweep(World& world, Server& server) {
    std::optional<std::int64_t> first = server.sweep_for;
    for (const auto& [database, keys] : server.databases) {
        for (const auto& [key, entry] : keys) {
            if (entry.expires_at && (!first || entry.expires_at < first)) {
                first = entry.expires_at;
            }
        }
    }
    if (first == server.sweep_for || server.master || !server.running) {
        return;
    }
    server.sweep_for = first;
    constexpr std::int64_t year = 365LL * 86'400'000;
    const std::int64_t left = *first + 1 - world.host.wall_clock(server.id) / 1000;
    world.host.after(server.id,
                     std::clamp<std::int64_t>(left, 0, year) * 1000 + lateness(world, server),
                     [&world, &server, first] {
                         if (server.sweep_for == first) {
                             server.sweep_for.reset();
                             sweep(world, server);
                         }
                     });
}

Step::Step(World& its_world, Server& its_server, Cause cause, ConnectionId sender)
    : world{its_world}, server{its_server}, microseconds{world.host.wall_clock(server.id)},
      milliseconds{microseconds / 1000}, cause_{cause}, sender_{sender} {}

const Entry* Step::find(int database, const std::string& key) {
    const Entry* const entry = stored(server, database, key);
    if (entry == nullptr || sees_expired || !is_over(*entry, milliseconds)) {
        return entry;
    }
    // A replica hides such a key, and waits for its master to remove it.
    if (!server.master) {
        if (!has_written(database, key)) {
            expired_.push_back({database, key, *entry});
        }
        server.databases[database].erase(key);
        invalidate(key);
    }
    return nullptr;
}

void Step::put(int database, const std::string& key, std::optional<Entry> entry) {
    if (!has_written(database, key)) {
        written_.push_back({database, key, copy_if_any(stored(server, database, key))});
    }
    if (entry) {
        server.databases[database][key] = std::move(*entry);
    } else {
        server.databases[database].erase(key);
    }
    invalidate(key);
}

void Step::load(const Databases& databases) {
    for (const auto& [database, keys] : Databases{server.databases}) {
        for (const auto& [key, entry] : keys) {
            put(database, key, std::nullopt);
        }
    }
    for (const auto& [database, keys] : databases) {
        for (const auto& [key, entry] : keys) {
            put(database, key, entry);
        }
    }
}

void Step::finish() {
    if (expired_.empty() && written_.empty() && messages_.empty()) {
        return;
    }
    for (const std::string& key : own_invalidations_) {
        send_invalidation(world, sender_, texts({key}));
    }
    std::vector<KeyState> writes;
    for (const KeyState& before : expired_) {
        writes.push_back({before.database, before.key});
        report(before, nullptr, Cause::expiry);
    }
    for (const KeyState& before : written_) {
        const Entry* const after = stored(server, before.database, before.key);
        writes.push_back({before.database, before.key, copy_if_any(after)});
        if (before.entry != writes.back().entry) {
            report(before, after, cause_);
        }
    }
    // What clients write to a replica stays there.
    if (!server.master || cause_ == Cause::replication) {
        feed_replicas(world, server, writes, messages_);
    }
    plan_sweep(world, server);
}

bool Step::has_written(int database, const std::string& key) const {
    return std::any_of(written_.begin(), written_.end(), [&](const KeyState& state) {
        return state.database == database && state.key == key;
    });
}

void Step::invalidate(const std::string& key) {
    if (const auto readers = server.tracked.extract(key)) {
        for (const ConnectionId reader : readers.mapped()) {
            // From Redis 7 on, a client hears of its own writes when its command has ended.
            if (reader == sender_ && !server.is(Version::v6_2)) {
                own_invalidations_.push_back(key);
            } else {
                send_invalidation(world, reader, texts({key}));
            }
        }
    }
}

void Step::report(const KeyState& before, const Entry* after, Cause cause) {
    if (cause == Cause::expiry) {
        world.trace(server, before.key + " has expired");
    }
    world.host.changed({server.id, before.database, before.key,
                        before.entry ? &*before.entry : nullptr, after, cause,
                        cause == Cause::command ? sender_ : 0});
}

} // namespace sim::redis
