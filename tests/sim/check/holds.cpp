#include "sim/check/holds.hpp"

#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"

namespace sim::check {
namespace {

std::string name_of(const Hold& hold) { return text(hold.token.text, " on ", hold.key.name); }

bool robbed(const Hold& hold) { return !hold.token.robbed.empty(); }

bool is_renewed(const Hold& hold) {
    const redlock::Options& options = hold.owner.options;
    return hold.owner.on_client && options.renew && options.max_hold == redlock::forever;
}

/// The time that a healthy Client may need to send a request and get its answer.
Duration request_time() { return 30 * network.latency + rounding; }

/// The hold has just been seen to have ended without a release.
void check_cause_of_loss(const Hold& hold) {
    const App& app = hold.owner.app;
    reached<"a hold is lost">();
    if (is_renewed(hold) && !robbed(hold) && app.shutdown_began > now() &&
        calm(app,
             std::min(hold.asked_at, now() - hold.owner.options.ttl) - hold.owner.options.ttl)) {
        violation("honest: a hold was lost, though nothing failed", name_of(hold));
    }
}

/// `hold` is valid until `until`.
void check_backing(const Hold& hold, Time until) {
    if (const Time backed = backed_until(hold.token); backed < until) {
        violation("exclusion: a guard is valid for longer than its key lasts", name_of(hold),
                  " is valid until ", until, ", and its key lasts until ", backed);
    }
}

/// A valid guard whose key has gone finds that out in the time that the manual gives.
void check_discovery(const Hold& hold) {
    const Owner& owner = hold.owner;
    const Token& token = hold.token;
    if (!owner.on_client || hold.extended || owner.app.shutdown_began <= now()) {
        return;
    }
    const Duration ttl = owner.options.ttl;
    // A second failover can make the server that has the key the master again.
    if (token.stranded_at != never && now() > token.stranded_at + 500ms + ttl &&
        backed_until(token, false) <= now()) {
        violation("exclusion: a hold outlasts the failover of its master", name_of(hold));
    }
    if (token.deleted_at == never || plan.topology == Topology::quorum ||
        !calm(owner.app, hold.asked_at)) {
        return;
    }
    const Time deleted = std::max(token.deleted_at, hold.began);
    const Time by_renewal = is_renewed(hold) ? deleted + ttl / 3 + ttl / 30 : never;
    const bool tracked = plan.has_tracking && deployment->untracked_until < deleted;
    const Time by_watching =
        std::max({deleted, hold.began + 1s, hold.watched_from}) + (tracked ? 200ms : 1200ms);
    reached<"a deletion is to be noticed">();
    if (now() > std::min(by_renewal, by_watching) + request_time() + hold.stalls.excused()) {
        violation("exclusion: a holder is late to notice that its key was deleted", name_of(hold),
                  " was deleted at ", token.deleted_at);
    }
}

void check_told_in_time(const Hold& hold) {
    const Process& process = hold.owner.app.process;
    const Time expiry = std::max(backed_until(hold.token), hold.watched_from);
    // With no thread to be had, a callback that blocks does hold up the news of a loss.
    if (hold.must_be_told && hold.given_up_at == never && hold.told_at == never &&
        std::max(process.no_threads_until, process.no_memory_until) < hold.began &&
        hold.token.deleted_at == never && now() - hold.stalls.excused() > expiry + 10us) {
        violation("exclusion: a holder was not told before its key expired", name_of(hold),
                  " expired at ", expiry);
    }
}

/// Nothing that conflicts with the new hold is valid, or is still within its `min_hold`.
void check_exclusion(Hold& hold) {
    int permits = hold.claim.permits;
    for (Hold* const other : hold.key.live) {
        const bool valid = valid_until(*other) > now();
        if (other == &hold || !(valid || other->lingers_until > now())) {
            continue;
        }
        if (robbed(*other) || robbed(hold)) {
            reached<"two holders, by a stated exception">(!hold.claim.shares_with(other->claim));
            continue;
        }
        permits += other->claim.permits;
        if (!hold.claim.shares_with(other->claim) ||
            (hold.claim.mode == Mode::permit && permits > hold.claim.limit)) {
            violation(valid ? "exclusion: two guards that conflict are valid"
                            : "exclusion: a key was taken within another's min_hold",
                      name_of(hold), " and ", other->token.text);
        }
    }
}

/// Of two holds that a lost key let overlap, the earlier is the one that drew its fence first.
bool precedes(const Hold& first, const Hold& second) {
    return robbed(first) || robbed(second)
               ? first.fence_known_at < second.fence_asked_at && first.began < second.asked_at
               : first.token.first_held < second.token.first_held ||
                     (&first.token == &second.token && first.began < second.began);
}

/// A guard that a slow handler got after its lease had run out may be older than it seems.
void check_fences(const Hold& first, const Hold& second) {
    const bool wrong_clock = deployment->clocks_differ && first.key.fence_counter_lost;
    if (first.fence == 0 || second.fence == 0 || second.fence > first.fence ||
        (first.claim.mode != Mode::exclusive && second.claim.mode != Mode::exclusive) ||
        !(plan.topology == Topology::quorum && !robbed(first) && !robbed(second)
              ? first.began <
                    (second.seen_invalid_at == second.began ? second.asked_at : second.began)
              : precedes(first, second))) {
        return;
    }
    reached<"a fence falls, by the stated exception">(wrong_clock);
    if (!wrong_clock) {
        violation("fencing: a later hold has a fence that is not greater", name_of(second), " has ",
                  second.fence, " after ", first.token.text, " had ", first.fence);
    }
}

} // namespace

Hold& begin_hold(Owner& owner, Claim claim, const redlock::Guard& guard, Time asked_at) {
    Key& key = key_named(guard.key());
    Token& token = token_of(key, guard.token());
    Hold& hold = key.holds.emplace_back(Hold{owner, key, token, claim, &guard, asked_at});
    trace("holds ", name_of(hold));
    ++outcome->holds;
    if (token.owner != &owner) {
        violation("compatible: a guard's token does not end in its owner", name_of(hold));
    }
    reached<"a hold is passed on locally">(token.guards.last() != long_ago);
    key.live.push_back(&hold);
    owner.holds[key.name] = &hold;
    owner.app.users[key.name].begin();
    token.guards.begin();
    // A guard that arrives after its lease has run out may never have had the key to itself.
    if (valid_until(hold) > now()) {
        // It counts from when the request left, and a server's clock may run fast by a hundredth.
        const bool prompt = calm(owner.app, asked_at) && !deployment->lacks_replicas();
        const Time sent = token.first_held - (prompt ? request_time() : owner.options.io_timeout);
        hold.lingers_until = std::max(sent, asked_at) + owner.options.min_hold * 99 / 100 - 1ms;
        check_exclusion(hold);
    }
    audit_holds(key);
    return hold;
}

Time valid_until(Hold& hold) {
    if (hold.guard == nullptr || hold.owner.app.process.dead()) {
        return long_ago;
    }
    const Inspection inspection{&hold.owner.app.process};
    if (hold.guard->valid()) {
        if (hold.seen_invalid_at != never) {
            violation("exclusion: a guard became valid again", name_of(hold));
        }
        return now() + std::max<Duration>(hold.guard->remaining(), 1ns);
    }
    if (std::exchange(hold.seen_invalid_at, std::min(hold.seen_invalid_at, now())) == never &&
        hold.given_up_at == never) {
        check_cause_of_loss(hold);
    }
    return long_ago;
}

void give_up(Hold& hold) {
    if (hold.given_up_at == never) {
        hold.trusted_until = valid_until(hold);
        check_told_in_time(hold);
        hold.given_up_at = now();
    }
}

void forget_guard(Hold& hold) {
    give_up(hold);
    hold.guard = nullptr;
}

void end_hold(Hold& hold) {
    if (!std::exchange(hold.ended, true)) {
        hold.token.guards.end();
        hold.owner.app.users[hold.key.name].end();
    }
}

void on_release(Hold& hold, redlock::Release answer) {
    using redlock::Release;
    const App& app = hold.owner.app;
    // A second release that is cut short does not know the first one's answer.
    const bool cut_short =
        (answer == Release::unknown || hold.answer == Release::unknown) &&
        (app.shutdown_began <= now() || app.process.no_memory_until > hold.given_up_at);
    if (hold.answer.value_or(answer) != answer && !cut_short) {
        violation("honest: a second release gave another answer", name_of(hold));
    }
    const bool first = !std::exchange(hold.answer, answer);
    reached<"a release answers unknown">(answer == Release::unknown);
    if (valid_until(hold) > now()) {
        violation("exclusion: a guard is valid after its release", name_of(hold));
    }
    // A guard that went while its release was under way has released in the background.
    const bool overtaken = hold.guard == nullptr;
    if (answer != Release::lost && hold.trusted_until == long_ago && !overtaken) {
        violation("honest: the release of a lost hold did not say so", name_of(hold));
    }

    const bool two_masters = deployment->has_two_masters();
    hold.token.may_stay |= two_masters && answer == Release::lost;
    if (first && answer == Release::lost && hold.trusted_until > now() && !robbed(hold) &&
        !two_masters && app.shutdown_began > now()) {
        violation("honest: a release reported a loss that did not happen", name_of(hold));
    }
    // A key that is missing once the hold has run out may have been taken, or may have expired.
    const bool undecided = robbed(hold) && hold.trusted_until <= now();
    if (first && answer == Release::unknown && calm(app, hold.exposed_from(hold.given_up_at)) &&
        !app.ending() && !overtaken && !undecided) {
        violation("honest: a release was not confirmed, though nothing failed", name_of(hold));
    }
    if (answer == Release::released && hold.told_at != never) {
        violation("honest: a hold that was released was also told of a loss", name_of(hold));
    }
    end_hold(hold);
}

void on_extend(Hold& hold, Time began, Duration ttl, bool answer) {
    if (!answer) {
        on_lost_answer(hold);
    } else if (const Time until = valid_until(hold);
               until > now() && until < began + ttl - ttl / 100 - 50ms - rounding) {
        violation("honest: an extend did not make the hold last", name_of(hold));
    }
    audit_holds(hold.key);
}

void on_fence(Hold& hold, Time began, std::uint64_t fence) {
    if (fence == 0 || (hold.fence != 0 && hold.fence != fence)) {
        violation("fencing: a hold's fence has changed", name_of(hold));
    }
    if (std::exchange(hold.fence, fence) == 0) {
        hold.fence_asked_at = std::min(hold.fence_asked_at, began);
        hold.fence_known_at = now();
        for (const Hold& other : hold.key.holds) {
            check_fences(other, hold);
            check_fences(hold, other);
        }
    }
}

void on_lost_answer(Hold& hold) {
    if (valid_until(hold) > now()) {
        violation("honest: a call said that a valid hold was lost", name_of(hold));
    }
}

void on_told(Hold& hold) {
    trace("is told of the loss of ", name_of(hold));
    check_told_in_time(hold);
    hold.told_at = now();
    on_lost_answer(hold);
    if (hold.answer == redlock::Release::released) {
        violation("honest: a hold that was released was also told of a loss", name_of(hold));
    }
}

void on_event(Owner& owner, const redlock::Event& event) {
    trace("event ", static_cast<int>(event.kind), " of ", owner.options.owner, " on ", event.key,
          " ", event.message);
    if (event.message.find("secret") != std::string::npos) {
        violation("guest: a message has a password", event.message);
    }
    const auto found = owner.holds.find(event.key);
    if (!owner.single_use || owner.acquires.count > 0 || found == owner.holds.end()) {
        return;
    }
    Hold& hold = *found->second;
    // A thread that stalls on its way into the callback has, for the library, already started it.
    if (hold.events_closed && calm(owner.app, hold.given_up_at)) {
        violation("events: one started after its hold's release had returned", name_of(hold));
    }
    if (event.kind == redlock::Event::Kind::lost && ++hold.lost_events > 1) {
        violation("events: a loss was sent twice", name_of(hold));
    }
}

void audit_holds(Key& key) {
    std::erase_if(key.live, [](const Hold* hold) {
        return (hold->ended || hold->owner.app.process.dead()) && hold->lingers_until <= now();
    });
    for (Hold* const hold : key.live) {
        if (const Time until = valid_until(*hold); until > now()) {
            check_backing(*hold, until);
            check_discovery(*hold);
        } else if (!hold->owner.app.process.dead()) {
            check_told_in_time(*hold);
        }
    }
}

} // namespace sim::check
