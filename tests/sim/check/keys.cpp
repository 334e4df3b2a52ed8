#include "sim/check/keys.hpp"

#include "sim/check/holds.hpp"
#include "sim/check/stored.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"

namespace sim::check {
namespace {

using redis::Cause;
using Role = Stored::Role;

/// A token that the command under way has removed before its time.
struct Removal {
    Key& key;
    Token& token;
    ServerId server;
    redis::ConnectionId connection;
};
std::vector<Removal> removals;

Time time_of(ServerId server, std::int64_t millisecond) {
    return deployment->nodes[server].clock.when(millisecond * 1ms);
}

bool takes_writes(ServerId server) { return !deployment->servers.master_of(server); }

bool has(const std::vector<Stored>& all, const Stored& one) {
    return std::any_of(all.begin(), all.end(), [&](const Stored& other) {
        return other.role == one.role && other.token == one.token;
    });
}

bool held_on(const Token& token, ServerId server) {
    const auto found = token.until.find(server);
    return found != token.until.end() && found->second > now();
}

/// With that many acknowledgements, whichever replica is promoted has the key.
bool waits_for_every_replica(const Token& token) {
    return token.owner != nullptr && token.owner->options.replicas >= plan.replicas &&
           !deployment->clocks_differ;
}

/// The token suffers one of the exceptions to exclusion. It may be one that stands for a
/// `min_hold`.
void rob(Key& key, Token& token, ServerId server) {
    token.robbed.insert(server);
    for (Hold* const hold : key.live) {
        hold->lingers_until = &hold->owner == token.owner ? long_ago : hold->lingers_until;
    }
}

void rob_by_deletion(Key& key, Token& token, ServerId server) {
    rob(key, token, server);
    token.deleted_at =
        std::min(token.deleted_at, deployment->is_true_master(server) ? now() : never);
}

/// `served` has had its turn. Nobody who called a request's time after it had joined the queue may
/// have gone first.
void check_order(const Key& key, const Token& served) {
    const Owner* const owner = served.owner;
    if (owner == nullptr || !owner->queues || !owner->single_use || served.queued_at == never ||
        key.disordered_at >= served.queued_at - 1s || !all_calm(served.queued_at)) {
        return;
    }
    // A waiter for several permits, this one or one ahead of it, may leave the key free.
    if (std::ranges::any_of(key.tokens, [&](const auto& entry) {
            const Token& other = entry.second;
            return other.owner != nullptr && other.owner->claim.permits > 1 &&
                   other.queued_at != never && other.owner->acquires.last() >= served.queued_at;
        })) {
        return;
    }
    reached<"a waiter's order is checked">();
    for (const auto& [text, other] : key.tokens) {
        if (other.served_at < now() && other.owner != nullptr && other.owner != owner &&
            other.owner->first_call > served.queued_at + 10 * network.latency && !other.may_stay &&
            !(owner->claim.mode == Mode::reader && other.owner->claim.mode == Mode::reader)) {
            violation("order: a later waiter went first", other.owner->options.owner, " passed ",
                      owner->options.owner, " on ", key.name, " at ", other.served_at);
        }
    }
}

/// A waiter that can be woken takes its reservation at once, and not at its next check-in. But a
/// WAIT that has to run out holds up the requests behind it.
void check_wake_up(const Token& token) {
    const Owner* const owner = token.owner;
    if (owner != nullptr && owner->on_client && owner->queues && plan.has_pubsub &&
        !deployment->lacks_replicas() && now() - token.reserved_at > 100ms + 30 * network.latency &&
        all_calm(token.queued_at)) {
        violation("order: a waiter was not woken for its turn", owner->options.owner,
                  " had a reservation from ", token.reserved_at);
    }
}

void on_arrival(Key& key, const Stored& stored, const redis::Change& change, bool replaces_a_hold) {
    Token& token = token_of(key, stored.token);
    if (change.cause != Cause::command) {
        // A restart or a failover can bring back a token that has been released.
        token.may_stay |= change.cause == Cause::restart;
        token.arrived[change.server] = now();
        return;
    }
    token.arrived[change.server] = now();
    token.may_stay |= deployment->has_two_masters(); // Its clean-up may go to the other one.
    if (stored.role == Role::waiter) {
        token.queued_at = std::min(token.queued_at, now());
        return;
    }
    // The release of a hold that is younger than its `min_hold` leaves a token that no guard has.
    token.may_stay |= replaces_a_hold && token.owner != nullptr &&
                      token.owner->options.min_hold > 0s && token.queued_at == never;
    token.reserved_at = stored.role == Role::reservation ? now() : token.reserved_at;
    if (token.served_at == never) {
        token.served_at = now();
        check_order(key, token);
        reached<"a reservation">(stored.role == Role::reservation);
    } else if (stored.role == Role::holder && token.first_held == never) {
        check_wake_up(token);
    }
    if (stored.role == Role::holder) {
        reached<"a grant on an early claim">(replaces_a_hold && token.queued_at != never);
        reached<"a quorum's hold is restored on a server">(token.guards.count > 0 &&
                                                           token.first_held + 50ms < now());
        // After a failover, an acquire may take the key again with a token that it never used.
        const bool anew = plan.topology != Topology::quorum && token.guards.last() == long_ago;
        token.first_held = anew ? now() : std::min(token.first_held, now());
    }
}

void on_departure(Key& key, Token& token, const redis::Change& change) {
    const bool early = held_on(token, change.server);
    token.until[change.server] = std::min(token.until[change.server], now());
    if (!early) {
        key.disordered_at = std::max(key.disordered_at, now());
    } else if (change.cause == Cause::command && change.connection == 0) {
        rob_by_deletion(key, token, change.server);
        key.disordered_at = std::max(key.disordered_at, now());
    } else if (change.cause == Cause::command) {
        removals.push_back({key, token, change.server, change.connection});
    }
}

/// A quorum's hold may have counted on the copy, even if it has a majority without it this time.
void check_removal(Key& key, Token& token, ServerId server, redis::ConnectionId connection) {
    for (Hold* const hold : key.live) {
        if (&hold->token == &token && hold->given_up_at == never && !token.may_stay &&
            token.writer[server] > connection && valid_until(*hold) > now()) {
            violation("exclusion: a late request removed what a later one wrote for a valid hold",
                      token.text, " on server ", server);
        }
    }
}

void on_lock_change(Key& key, const redis::Change& change) {
    const ServerId server = change.server;
    const std::vector<Stored> before = read_lock(change.before);
    const std::vector<Stored> after = read_lock(change.after);
    bool replaces_a_hold = false;
    for (const Stored& stored : before) {
        Token& token = token_of(key, stored.token);
        if (change.cause == Cause::restart ||
            (change.cause == Cause::migration && deployment->clocks_differ)) {
            rob(key, token, server);
        }
        if (!has(after, stored)) {
            key.holder_changed_at = now();
            replaces_a_hold |= stored.role == Role::holder && held_on(token, server);
            if (stored.role == Role::holder) {
                on_departure(key, token, change);
            } else if (!has(after, {Role::holder, stored.token, 0})) {
                token.reserved_at = never;
                key.disordered_at = std::max(key.disordered_at, now());
            }
        }
    }
    if (key.disordered_at > now()) {
        key.disordered_at = now();
    }
    for (const Stored& stored : after) {
        Token& token = token_of(key, stored.token);
        if (!has(before, stored)) {
            key.holder_changed_at = now();
            on_arrival(key, stored, change, replaces_a_hold);
        }
        if (stored.role == Role::holder) {
            const Time until = time_of(server, stored.ends);
            if (std::exchange(token.until[server], until) != until) {
                token.writer[server] = change.connection;
            }
        }
        if (deployment->nodes[server].deposed && change.cause == Cause::command &&
            !waits_for_every_replica(token)) {
            rob(key, token, server);
        }
        if (token.owner == nullptr || !token.owner->queues || token.owner->hands_over() ||
            token.may_stay) {
            key.disordered_at = never;
        }
    }
    // A migration is two changes, so the holds are looked at when the whole step is over.
    at(now(), [&key] { audit_holds(key); });
}

void on_queue_change(Key& key, const redis::Change& change) {
    key.queue_name = change.key;
    if (has_barrier(change.before)) { // A release leaves the key free for it, and for newcomers.
        key.disordered_at = std::max(key.disordered_at, now());
    }
    const std::vector<Stored> before = read_queue(change.before);
    for (const Stored& stored : read_queue(change.after)) {
        if (!has(before, stored)) {
            on_arrival(key, stored, change, false);
        }
    }
}

void on_data_change(const redis::Change& change) {
    if (change.cause != Cause::command || change.after == nullptr) {
        return;
    }
    Write& write = writes.at(std::get<std::string>(change.after->value));
    if (++write.runs > 1 || write.refused) {
        violation("write: it ran twice, or ran though it answered false", change.key);
    }
    if (!held_on(write.hold.token, change.server)) {
        violation("write: it ran without the lock", write.hold.token.text);
    }
}

void note_existence(std::map<ServerId, Time>& until, const redis::Change& change) {
    Time& end = until.try_emplace(change.server, long_ago).first->second;
    end = change.after != nullptr ? time_of(change.server, end_of(*change.after))
                                  : std::min(end, now());
}

Time last_of(const std::map<ServerId, Time>& until) {
    Time last = long_ago;
    for (const auto& [server, end] : until) {
        last = std::max(last, takes_writes(server) ? std::min(end, now()) : long_ago);
    }
    return last;
}

/// When a guard or a call last had a use for the token.
Time last_needed(const Token& token) {
    const Owner& owner = *token.owner;
    // With local hand-over, a token that no guard has may be on its way to the next caller.
    const bool of_a_call = token.guards.last() == long_ago || owner.hands_over();
    return std::max(token.guards.last(), of_a_call ? owner.acquires.last() : long_ago);
}

/// From when nobody has had a use for the token on that server.
Time abandoned_at(const Token& token, ServerId server) {
    return std::max(token.arrived.at(server), last_needed(token));
}

/// Whether most servers of a quorum have a copy of the token that had arrived by `time`.
bool majority_has(const Token& token, Time time) {
    const auto copies = std::ranges::count_if(deployment->masters, [&](ServerId server) {
        return held_on(token, server) && token.arrived.at(server) <= time;
    });
    return 2 * copies > std::ssize(deployment->masters);
}

void check_orphan(const Key& key, const Stored& stored, const Token& token, ServerId server) {
    const Owner& owner = *token.owner;
    const App& app = owner.app;
    const Process& process = app.process;
    // The promise is about acquires that fail. One that a quorum's majority has granted leaves its
    // entry in the queues of the other servers, where it blocks nobody.
    if (plan.topology == Topology::quorum && stored.role != Role::holder &&
        owner.holds.contains(key.name)) {
        return;
    }
    const Time arrived = token.arrived.at(server);
    const Time began = std::min(arrived, owner.first_call);
    // A slow retry policy can use up the time that a call on a context has for leaving the queue,
    // and for giving back the keys that `acquire_all` has taken so far.
    if (!owner.on_client && (stored.role != Role::holder || owner.takes_several) &&
        app.slow_callback_until >= began) {
        return;
    }
    Time deadline = std::max(abandoned_at(token, server), app.slow_callback_until) + 50ms +
                    30 * network.latency;
    if (!calm(app, began)) {
        // Only a Client that goes on running can repeat a clean-up, and only for a minute. A place
        // in the queue or a reservation ends by itself before the repeats would.
        const bool lossy = process.lossy_until() + 1s >= began;
        // These can fail, or end, after the key was granted. A context that has timed out cannot
        // give it back then.
        const bool maybe_granted =
            token.guards.last() != long_ago || owner.takes_several || owner.options.fenced;
        // The undo may be behind a WAIT. A Client repeats it, but that can overtake a late request.
        const bool behind_wait =
            owner.options.replicas > 0 &&
            (!owner.on_client || arrived > owner.first_call + owner.options.io_timeout);
        if (process.dead() || app.ending() || stored.role != Role::holder ||
            process.troubled_until() > abandoned_at(token, server) + 55s ||
            std::max(process.no_memory_until, deployment->logins_refused_until) >= began ||
            (!owner.on_client && (lossy || maybe_granted)) || behind_wait) {
            return;
        }
        // A quorum repeats only what a majority has not confirmed, and a minority blocks nobody.
        // A stalled server may run the acquire after it has confirmed the release.
        if (plan.topology == Topology::quorum &&
            !majority_has(token, maybe_granted ? last_needed(token) : never)) {
            return;
        }
        deadline = std::max(deadline, process.troubled_until() + 1s) + 2 * owner.options.io_timeout;
    }
    if (now() > deadline) {
        violation(calm(app, began) ? "no orphans: a token is left, though nothing failed"
                                   : "no orphans: a token is left after a fault",
                  token.text,
                  stored.role == Role::holder   ? " holds "
                  : stored.role == Role::waiter ? " waits for "
                                                : " has reserved ",
                  key.name, " on server ", server, ", unused since ", abandoned_at(token, server));
    }
}

} // namespace

Token& token_of(Key& key, std::string_view text) {
    auto found = key.tokens.find(text);
    if (found == key.tokens.end()) {
        const auto owner = owners.find(text.substr(std::min<std::size_t>(33, text.size())));
        found = key.tokens
                    .emplace(text, Token{std::string{text},
                                         owner != owners.end() ? &owner->second : nullptr})
                    .first;
    }
    return found->second;
}

std::string data_key_of(const std::string& key) { return '{' + key + "}data"; }

void on_change(const redis::Change& change) {
    if (change.database != plan.database) {
        violation("compatible: a key is in the wrong database", change.key);
    }
    const std::size_t suffix = change.key.find(":redlock:");
    if (change.key.starts_with('{')) {
        on_data_change(change);
        return;
    }
    Key& key = key_named(change.key.substr(0, suffix));
    if (suffix == std::string::npos) {
        note_existence(key.taken_until, change);
        on_lock_change(key, change);
    } else if (change.key.find(":redlock:queue:") == suffix) {
        note_existence(key.queue_until, change);
        on_queue_change(key, change);
    } else if (change.key.find(":redlock:fence:") == suffix) {
        key.fence_counter_lost |= change.after == nullptr || change.cause == Cause::restart ||
                                  deployment->nodes[change.server].deposed;
    }
}

void on_command(const redis::Words& words) {
    for (const auto& [key, token, server, connection] : std::exchange(removals, {})) {
        const bool named = std::find(words.begin(), words.end(), token.text) != words.end();
        if (named && !token.revoked) {
            check_removal(key, token, server, connection);
            continue;
        }
        if (!named && !key.forced) {
            violation("compatible: a command removed a token that it did not name", token.text,
                      " on server ", server);
        }
        rob_by_deletion(key, token, server);
        key.disordered_at = std::max(key.disordered_at, now());
    }
}

void on_clock_jump(ServerId server, Duration jump) {
    for (auto& [name, key] : keys) {
        const auto shift = [&](std::map<ServerId, Time>& until) {
            if (const auto found = until.find(server);
                found != until.end() && found->second > now()) {
                found->second = std::max(found->second - jump, now());
            }
        };
        shift(key.taken_until);
        shift(key.queue_until);
        for (auto& [text, token] : key.tokens) {
            // An old master whose clock goes back confirms a renewal without changing the key.
            if ((jump > 0s || deployment->nodes[server].deposed) && held_on(token, server)) {
                rob(key, token, server);
            }
            token.may_stay |= token.arrived.contains(server) && !held_on(token, server);
        }
        const auto& data = deployment->servers.keys(server, plan.database);
        const auto entry = data.find(name);
        for (const Stored& stored : read_lock(entry != data.end() ? &entry->second : nullptr)) {
            if (stored.role == Role::holder) {
                token_of(key, stored.token).until[server] = time_of(server, stored.ends);
            }
        }
    }
}

void on_failover(ServerId old, ServerId promoted) {
    for (auto& [name, key] : keys) {
        key.fence_counter_lost = true;
        for (auto& [text, token] : key.tokens) {
            // Its release may go, or may have gone, to the old master alone.
            token.may_stay |= token.arrived.contains(old) || token.arrived.contains(promoted);
            if (held_on(token, old) && !waits_for_every_replica(token) &&
                token.until[promoted] < token.until[old]) {
                reached<"a failover loses a hold's key">(token.guards.count > 0);
                rob(key, token, old);
            }
        }
    }
}

void on_failover_announced() {
    for (auto& [name, key] : keys) {
        for (auto& [text, token] : key.tokens) {
            if (plan.topology == Topology::sentinel && token.guards.count > 0 &&
                !held_on(token, deployment->masters.front())) {
                token.stranded_at = std::min(token.stranded_at, now());
            }
        }
    }
}

Time backed_until(const Token& token, bool excuse_robbery) {
    std::vector<Time> ends;
    for (const ServerId server : deployment->masters) {
        const auto found = token.until.find(server);
        ends.push_back(excuse_robbery && token.robbed.contains(server) ? never
                       : found != token.until.end()                    ? found->second
                                                                       : long_ago);
    }
    std::sort(ends.begin(), ends.end(), std::greater{});
    return plan.topology == Topology::quorum         ? ends[ends.size() / 2]
           : token.robbed.empty() || !excuse_robbery ? ends.front()
                                                     : never;
}

Time last_taken(const Key& key) { return last_of(key.taken_until); }
Time last_queued(const Key& key) { return last_of(key.queue_until); }

std::vector<std::string> holders_now(const Key& key) {
    std::vector<std::string> found;
    for (const auto& [text, token] : key.tokens) {
        if (held_on(token, deployment->home_of(key.name))) {
            found.push_back(text);
        }
    }
    return found;
}

void look_for_orphans(Key& key) {
    for (const ServerId server : deployment->masters) {
        if (!deployment->servers.running(server)) {
            continue;
        }
        const auto find = [&](const std::string& name) {
            return deployment->servers.find(server, name, plan.database);
        };
        for (const auto& all : {read_lock(find(key.name)), read_queue(find(key.queue_name))}) {
            for (const Stored& stored : all) {
                const Token& token = token_of(key, stored.token);
                if (token.owner != nullptr && !token.may_stay &&
                    time_of(server, stored.ends) > now()) {
                    check_orphan(key, stored, token, server);
                }
            }
        }
    }
}

} // namespace sim::check
