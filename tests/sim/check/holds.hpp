#pragma once

#include "sim/check/records.hpp"

/// What is promised of a hold: exclusion, fences, and how it learns of its end.
namespace sim::check {

/// The user has been given `guard`, by an acquire that began at `asked_at`.
Hold& begin_hold(Owner& owner, Claim claim, const redlock::Guard& guard, Time asked_at);

/// A release, a destruction, a detach or a downgrade is about to start.
void give_up(Hold& hold);
/// The guard must no longer be read.
void forget_guard(Hold& hold);
/// What `give_up` announced has returned.
void end_hold(Hold& hold);

/// Until when the guard says that it is valid, or `long_ago`.
Time valid_until(Hold& hold);

void on_release(Hold& hold, redlock::Release answer);
void on_extend(Hold& hold, Time began, Duration ttl, bool answer);
void on_fence(Hold& hold, Time began, std::uint64_t fence);
/// A call has answered that the hold is lost.
void on_lost_answer(Hold& hold);
/// Its lost token has stopped.
void on_told(Hold& hold);
void on_event(Owner& owner, const redlock::Event& event);

/// Compares the key's guards with each other and with the servers.
void audit_holds(Key& key);

} // namespace sim::check
