#include "properties/simulation/acquire.hpp"

template <> struct rc::Arbitrary<simulation::AcquireRun> {
    static auto arbitrary() {
        return gen::map(simulation::any_seed(), [](std::uint64_t seed) {
            return simulation::AcquireSimulation{seed}.run();
        });
    }
};

namespace simulation {

using Outcome = AcquireMachine::Outcome;
using Turn = Conditions::Turn;

/// The last attempt of a run that made one.
inline const Moment& last_attempt(const AcquireRun& run) {
    const auto found = std::find_if(run.moments.rbegin(), run.moments.rend(),
                                    [](const Moment& moment) { return moment.attempts(); });
    RC_ASSERT(found != run.moments.rend());
    return *found;
}

inline bool granted_by_a_message(const AcquireRun& run) {
    return run.granted() && !last_attempt(run).exchange.result.yes;
}

TEST(AnyAcquire, TheRunsReachEveryStateAndOutcomeAndEachWayOfWaiting) {
    std::set<AcquireMachine::State> states;
    std::set<Outcome> outcomes;
    std::set<std::string> names; // How a check-in's name starts: a token, "writer" or "poller".
    int messages = 0;
    int joined = 0;
    for (std::uint64_t seed = 0; seed < 2'000; ++seed) {
        const AcquireRun run = AcquireSimulation{seed}.run();
        states.insert(run.states.begin(), run.states.end());
        outcomes.insert(run.outcome);
        messages += granted_by_a_message(run) ? 1 : 0;
        joined += run.granted() && run.grant.owes_queue ? 1 : 0;
        for (const Moment* sent : run.sends()) {
            if (verb_of(sent->exchange.request) == Verb::check_in) {
                names.insert(argument(sent->exchange.request, 4).substr(0, 1));
            }
        }
    }
    EXPECT_EQ(states.size(), 8U);
    EXPECT_EQ(outcomes.size(), 6U);
    EXPECT_EQ(names, (std::set<std::string>{"", "p", "t", "w"}));
    EXPECT_GT(messages, 10);
    EXPECT_GT(joined, 2);
}

RC_GTEST_PROP(AnyAcquire, AHoldIsOnTheServerForAsLongAsItIsTrusted, (const AcquireRun& run)) {
    if (run.granted()) {
        const Time trusted_until = valid_until(run.grant.sent, run.config.ttl);
        RC_ASSERT(run.end() < trusted_until);
        RC_ASSERT(run.stored.holds.contains(run.grant.token));
        RC_ASSERT(run.stored.holds.at(run.grant.token) >= run.grant.sent + run.config.ttl);
        RC_ASSERT(run.grant.sent >= last_attempt(run).now);
        RC_ASSERT(last_attempt(run).exchange.request.replicas == run.config.replicas);
    }
}

RC_GTEST_PROP(AnyAcquire, OnlyTheProofOfTheLatestCheckInMakesAHold, (const AcquireRun& run)) {
    if (granted_by_a_message(run)) {
        const Moment& claim = last_attempt(run);
        const Request& request = claim.exchange.request;
        RC_ASSERT(run.config.replicas == 0);
        RC_ASSERT(!claim.exchange.result.fault && !claim.exchange.result.master_in_doubt);
        const std::string proof = Server::proof_for(token_of(request), argument(request, 6));
        RC_ASSERT(std::any_of(&claim + 1, &run.moments.back() + 1, [&](const Moment& moment) {
            return moment.conditions.proof == proof;
        }));
    }
}

RC_GTEST_PROP(AnyAcquire, EachAttemptCarriesAnUndoThatWorksWhereverItDoes,
              (const AcquireRun& run)) {
    for (const Moment* sent : run.sends()) {
        const Request& request = sent->exchange.request;
        RC_ASSERT(request.undo.size() == (sent->attempts() ? 1U : 0U));
        for (const Request& undo : request.undo) {
            RC_ASSERT(verb_of(undo) == Verb::release);
            RC_ASSERT(token_of(undo) == token_of(request));
            RC_ASSERT(undo.keys <= request.keys);
            if (run.config.topology == Topology::context && request.keys == 2) {
                RC_ASSERT(argument(undo, 3) == argument(request, 4)); // Nothing can follow it.
            }
        }
    }
}

RC_GTEST_PROP(AnyAcquire, ATokenIsNeverUsedAfterItsReleaseWasSent, (const AcquireRun& run)) {
    std::set<std::string> spent;
    for (const Moment* sent : run.sends()) {
        const Request& request = sent->exchange.request;
        RC_ASSERT(!sent->attempts() || !spent.contains(token_of(request)));
        if (sent->exchange.result.undone || verb_of(request) == Verb::release) {
            spent.insert(token_of(request));
        }
    }
    RC_ASSERT(!run.granted() || !spent.contains(run.grant.token));
}

RC_GTEST_PROP(AnyAcquire, AnAttemptThatMayHaveWonIsReleasedOrTriedAgainWithAScriptThatKnowsItsToken,
              (const AcquireRun& run)) {
    std::string in_doubt;
    for (const Moment* sent : run.sends()) {
        const Request& request = sent->exchange.request;
        const Result& result = sent->exchange.result;
        if (sent->attempts() && !in_doubt.empty()) {
            RC_ASSERT(verb_of(request) == Verb::check_in);
            RC_ASSERT(token_of(request) == in_doubt);
        }
        if (!result.fault) {
            in_doubt.clear();
        } else if (sent->attempts() && result.unsure) {
            in_doubt = token_of(request);
        }
    }
}

RC_GTEST_PROP(AnyAcquire, NothingButItsHoldIsLeftOnAServerThatCanBeTold, (const AcquireRun& run)) {
    // A context has no background, and a Client's does not outwait a refused password.
    const bool on_context = run.config.topology == Topology::context;
    bool cannot_be_told = on_context && run.lost_an_undo;
    bool undone = false;
    for (const Moment* sent : run.sends()) {
        const Result& result = sent->exchange.result;
        undone = undone || (result.fault && result.undone);
        if (verb_of(sent->exchange.request) == Verb::release && result.fault) {
            cannot_be_told =
                cannot_be_told || on_context || result.fault.cause == Cause::credentials;
        }
    }
    if (!cannot_be_told) {
        RC_ASSERT(run.stored.holds.size() == (run.granted() ? 1U : 0U));
        RC_ASSERT(run.stored.reservations.empty());
        // A Client's poller goes on after an undo, which therefore leaves its entry standing. So a
        // check-in that runs late can write that entry again, and it is left to expire.
        RC_ASSERT(run.stored.places.empty() || (!on_context && !run.config.queued && undone));
    }
}

RC_GTEST_PROP(AnyAcquire, EndsByItsDeadlinePlusOneIoTimeout, (const AcquireRun& run)) {
    RC_ASSERT(run.moments.back().kind == Step::Kind::finish);
    const Time limit = after(run.deadline, run.config.io_timeout);
    for (const Moment& moment : run.moments) {
        if (moment.sends()) {
            RC_ASSERT(moment.exchange.deadline <= limit);
            RC_ASSERT(moment.exchange.deadline <= moment.now + run.config.io_timeout);
        } else if (moment.kind == Step::Kind::wait) {
            RC_ASSERT(moment.until <= std::max(limit, moment.now));
        }
    }
}

RC_GTEST_PROP(AnyAcquire, OnAClientAStopEndsItWithinHalfASecond, (const AcquireRun& run)) {
    Span spent{};
    bool after_an_attempt = false;
    for (const Moment& moment : run.moments) {
        if (moment.conditions.stopped && moment.attempts()) { // It may only drop a refused key.
            RC_ASSERT(after_an_attempt);
        }
        RC_ASSERT(!moment.conditions.stopped || moment.kind != Step::Kind::wait ||
                  moment.until <= moment.now);
        after_an_attempt = moment.attempts();
        if (moment.sends() && moment.resumed > run.stop_at) {
            spent += 120ms; // That is as long as a driver waits for the reply.
        }
    }
    RC_ASSERT(run.config.topology == Topology::context || run.aborted || spent <= 500ms);
}

RC_GTEST_PROP(AnyAcquire, ItsOutcomeIsTheTruth, (const AcquireRun& run)) {
    const Conditions& told = run.moments.back().conditions;
    const auto ran_out = [&run] { return run.insists || run.end() >= run.deadline; };
    switch (run.outcome) {
    case Outcome::granted: RC_ASSERT(!run.aborted); break;
    case Outcome::cancelled: RC_ASSERT(told.stopped || run.aborted); break;
    case Outcome::too_late: RC_ASSERT(last_attempt(run).exchange.result.yes && ran_out()); break;
    case Outcome::not_tried: RC_ASSERT(told.turn == Turn::locked_out && ran_out()); break;
    case Outcome::failed:
        RC_ASSERT(static_cast<bool>(run.fault));
        RC_ASSERT(!run.fault.transient() || run.config.topology == Topology::context || ran_out());
        break;
    case Outcome::busy:
        RC_ASSERT(ran_out());
        if (std::none_of(run.moments.begin(), run.moments.end(), [](const Moment& moment) {
                return moment.conditions.turn == Turn::behind && moment.conditions.known_busy;
            })) {
            const Result& last = last_attempt(run).exchange.result;
            RC_ASSERT(!last.yes && !last.fault);
        }
    }
}

RC_GTEST_PROP(AnyAcquire, ARefusedQueueIsDoneWithout, (const AcquireRun& run)) {
    const Cause refusal = run.companion_refusal;
    RC_ASSERT(run.outcome != Outcome::failed || refusal == Cause::none ||
              run.fault.cause != refusal);
}

RC_GTEST_PROP(AnyAcquire, AMutexThatPollsNamesOnlyItsKey, (const AcquireRun& run)) {
    const LockConfig& config = run.config;
    if (!config.serves_queue() && !config.kind.bars_readers && !config.joins_if_passed_over) {
        for (const Moment* sent : run.sends()) {
            RC_ASSERT(sent->exchange.request.keys == 1U ||
                      verb_of(sent->exchange.request) == Verb::inspect);
        }
    }
}

RC_GTEST_PROP(AnyAcquire, NothingIsSentOutOfTurnOrWithoutRoom, (const AcquireRun& run)) {
    for (const Moment* sent : run.sends()) {
        RC_ASSERT(sent->conditions.turn != Turn::locked_out);
        RC_ASSERT(!sent->conditions.throttled || run.aborted);
        RC_ASSERT(sent->conditions.turn != Turn::behind || run.insists ||
                  sent->now >= run.deadline);
    }
    RC_ASSERT(!run.policy_ran_unasked);
}

RC_GTEST_PROP(AnyAcquire, NeverSleepsThroughAMessageOrPastItsPlaceInTheQueue,
              (const AcquireRun& run)) {
    bool has_news = false;
    Time taken_for_dead = never;
    for (const Moment& moment : run.moments) {
        const Conditions& told = moment.conditions;
        const Request& request = moment.exchange.request;
        has_news = (has_news || told.notified) && !moment.sends();
        if (moment.sends()) {
            const bool has_place = verb_of(request) == Verb::check_in && request.keys == 2 &&
                                   !argument(request, 4).empty() && !moment.exchange.result.fault;
            taken_for_dead =
                has_place ? moment.now + Millis{std::stoll(argument(request, 7))} : never;
        } else if (moment.kind == Step::Kind::wait && !told.throttled &&
                   moment.now < run.deadline &&
                   (told.turn == Turn::ours || told.turn == Turn::ours_with_followers)) {
            RC_ASSERT(moment.until <= std::max(moment.now, has_news ? Time{} : taken_for_dead));
        }
    }
}

RC_GTEST_PROP(AnyAcquire, NeverSpins, (const AcquireRun& run)) {
    int idle_steps = 0;
    for (const Moment& moment : run.moments) {
        const bool sleeps = moment.kind == Step::Kind::wait && moment.until > moment.now;
        const bool uses_the_network = moment.sends() && !moment.exchange.result.fault.untried;
        idle_steps = sleeps || uses_the_network ? 0 : idle_steps + 1;
        RC_ASSERT(idle_steps <= 8);
    }
}

} // namespace simulation
