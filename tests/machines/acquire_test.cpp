#include "machines/machines.hpp"

#include <redlock/detail/protocol/acquire.hpp>

#include <optional>

namespace machines {

/// The test says what the call's process knows, and records what the call asks of it.
struct ScriptedWaiter : Waiter {
    LocalState observe(Time /*now*/) override {
        LocalState seen = local_state;
        local_state.notified = false;
        local_state.proof.clear();
        return seen;
    }

    std::string make_token() override { return "t" + std::to_string(++tokens); }

    void accept(Grant granted, Time /*now*/) override {
        grant = refuses_grant ? throw std::bad_alloc{} : std::move(granted);
    }

    bool may_send(Urgency urgency) override {
        latest_urgency = urgency;
        return !throttled || urgency == Urgency::none;
    }

    void subscribe() override { local_state.wake_address = "s1:channel"; }
    void clean_up(const Request& /*release*/, Time /*from*/) override { ++clean_ups; }

    LocalState local_state;
    bool throttled = false;
    bool refuses_grant = false;
    int tokens = 0;
    int clean_ups = 0;
    Urgency latest_urgency = Urgency::none;
    Grant grant;
};

class AcquireSteps : public testing::Test, public ScriptedWaiter {
protected:
    using Outcome = AcquireResult::Outcome;
    using Turn = LocalState::Turn;

    /// Takes the first step of a call that polls every 10 ms. With no `wait` it insists.
    template <class Retry = redlock::FixedBackoff>
    void begin(Topology topology, std::optional<Duration> wait = 1min, const Retry& retry = {},
               Kind kind = Kind::exclusive()) {
        task = {};
        tokens = 0;
        result = {};
        config.emplace(config_for(topology, {}, std::move(kind)));
        budget.emplace(retry, wait).begin(now);
        task = Acquisition::run(driven.emplace(now), *config, *budget, *this, result, nullptr,
                                nullptr);
        step = driven->step();
    }

    void resume() { step = driven->go_on(now); }

    void reply(Result answer) {
        answer.sent = std::exchange(sent_at, std::nullopt).value_or(now);
        sent_in(step).result = std::move(answer);
        resume();
    }

    /// Lets the time of a step that waits come.
    void sleep() {
        ASSERT_EQ(step.kind, Step::Kind::sleep);
        now = std::max(now, step.until);
        resume();
    }

    /// Leaves a Client's call waiting in the queue with ticket 77, subscribed.
    void wait_in_queue() {
        begin(Topology::master);
        reply({});
        sleep();
        ASSERT_EQ(local_state.wake_address, "s1:channel");
        reply(numbers({0, 77, 30'000, 0, 1}));
    }

    /// The message in the wake address of waiter 1's check-in with that one-digit serial number.
    static std::string claim_digits(int serial) {
        return std::string(14, '0') + "00000030000" + "000000000" + std::to_string(serial) + "1";
    }

    static std::string proof_of(int serial) {
        return sha1_hex("t1" + claim_digits(serial).substr(14));
    }

    void receive(std::string proof = {}) {
        local_state.notified = true;
        local_state.proof = std::move(proof);
        resume();
    }

    /// Tells a waiter that it is next, 10 ms after the start. Its claim, number 2, is then in
    /// flight.
    void claim_early() {
        wait_in_queue();
        now += 10ms;
        receive();
    }

    /// Refuses a poller's attempt in favour of `holder`, and lets its next attempt come.
    void lose_to(const std::string& holder) {
        Result refused = numbers({0, 0, -1, 1, 0, 0});
        refused.reply.items[5].text = holder;
        reply(refused);
        sleep();
    }

    [[nodiscard]] std::string words() const { return words_of(sent_in(step).request); }

    [[nodiscard]] bool ended(Outcome outcome) const {
        return driven->finished() && result.outcome == outcome;
    }

    /// Whether the request in flight is a release, and whether it is a check-in.
    [[nodiscard]] bool releases() const {
        return sent_in(step).request.script == release_request(*config, "").script;
    }
    [[nodiscard]] bool checks_in() const {
        return sent_in(step).request.script == check_in_request(*config, "", {}).script;
    }

    std::optional<LockConfig> config;
    std::optional<RetryBudget> budget;
    std::optional<Driven> driven;
    Task<> task;
    AcquireResult result;
    Time now = start;
    std::optional<Time> sent_at; ///< For the next reply, if it was not sent just now.
    Step step;
};

TEST_F(AcquireSteps, AFreeLockIsOneSetWhoseValidityCountsFromItsSending) {
    begin(Topology::context);
    EXPECT_EQ(words(), "SET k t1 NX PX 30000");
    EXPECT_EQ(words_of(sent_in(step).request.undo.at(0)), "k t1");
    sent_at = std::exchange(now, now + 1s);
    reply({.yes = true});
    EXPECT_TRUE(ended(Outcome::granted));
    EXPECT_EQ(grant.sent, start);
    EXPECT_EQ(result.attempts, 1);
}

TEST_F(AcquireSteps, APollerTriesAtThePolicysPaceAndOnceMoreAtItsDeadline) {
    begin(Topology::context, 25ms);
    for (const Duration at : {0ms, 10ms, 20ms}) {
        EXPECT_EQ(now, start + at);
        reply({});
        resume(); // Waking early changes nothing.
        sleep();
    }
    EXPECT_EQ(now, start + 25ms);
    reply({});
    EXPECT_TRUE(ended(Outcome::busy));
    EXPECT_EQ(clean_ups, 0);
}

TEST_F(AcquireSteps, ACallThatInsistsAsksWhoHasTheLockBeforeItTimesOut) {
    begin(Topology::context, std::nullopt, redlock::FixedBackoff{.max_attempts = 1});
    reply({});
    EXPECT_EQ(sent_in(step).request.script, inspect_request(*config).script);
    Result holder = numbers({1, 0, 0, -1, 0});
    holder.reply.items[2].text = "rival";
    reply(holder);
    EXPECT_TRUE(ended(Outcome::busy));
    EXPECT_EQ(result.fault.text, "held by \"rival\", which never expires");
}

TEST_F(AcquireSteps, AQueuedWaiterSleepsUntilAMessageAndThenChecksInWithItsTicket) {
    wait_in_queue();
    EXPECT_EQ(step.until, start + 900ms);
    now += 5ms;
    local_state.notified = true;
    resume();
    EXPECT_EQ(latest_urgency, Urgency::urgent);
    EXPECT_NE(words().find(" t1 77 s" + claim_digits(2) + ":channel"), std::string::npos)
        << words();
    reply({.yes = true});
    EXPECT_TRUE(ended(Outcome::granted));
}

TEST_F(AcquireSteps, AMessageThatComesDuringACheckInIsNotLost) {
    wait_in_queue();
    sleep();
    EXPECT_EQ(sent_in(step).request.lane, Request::routine_lane);
    local_state.notified = true;
    reply(numbers({0, 77, 30'000, 0, 1}));
    EXPECT_LE(step.until, now);
}

TEST_F(AcquireSteps, AWaiterThatLosesItsSubscriptionChecksInAtOnceAndThenPolls) {
    wait_in_queue();
    local_state.wake_address.clear();
    now += 50ms;
    resume();
    reply(numbers({0, 77, 30'000, 0, 1}));
    EXPECT_EQ(step.until, now + 10ms);
}

TEST_F(AcquireSteps, ACrowdChecksInLessOftenAndTellsTheServerToWaitLonger) {
    local_state.crowd = 80'000;
    wait_in_queue();
    EXPECT_EQ(step.until, start + 10s);
    sleep();
    EXPECT_NE(words().find(" 20200"), std::string::npos) << words();
}

TEST_F(AcquireSteps, AStopWithdrawsThePlaceAndLeavesItToTheBackgroundIfThatFails) {
    for (const bool confirmed : {true, false}) {
        local_state = {};
        wait_in_queue();
        driven->stop(driven->now());
        resume();
        EXPECT_TRUE(releases());
        EXPECT_TRUE(words().ends_with(" t1 x t1"));
        reply(confirmed ? number(0) : cut_off());
        EXPECT_TRUE(ended(Outcome::cancelled));
        EXPECT_EQ(clean_ups, confirmed ? 0 : 1);
    }
}

TEST_F(AcquireSteps, AfterABrokenConnectionTheSameTokenIsTriedWithAScriptThatKnowsIt) {
    begin(Topology::master);
    reply(cut_off());
    sleep();
    EXPECT_NE(sent_in(step).request.script, nullptr);
    reply({.yes = true});
    EXPECT_EQ(grant.token, "t1");
}

TEST_F(AcquireSteps, ATokenThatWasUndoneIsReleasedUntilThatIsConfirmedAndNeverUsedAgain) {
    begin(Topology::master);
    reply({.fault = {Cause::timed_out, "silence"}, .unsure = true, .undone = true});
    for (const Result& answer : {cut_off(), number(0)}) {
        sleep();
        EXPECT_TRUE(releases());
        EXPECT_TRUE(words().ends_with(" t1"));
        reply(answer);
    }
    EXPECT_EQ(words(), "SET k t2 NX PX 30000");
}

TEST_F(AcquireSteps, AGrantThatComesAfterItsTtlIsGivenBack) {
    begin(Topology::master, 0s);
    sent_at = std::exchange(now, now + 30s);
    reply({.yes = true});
    EXPECT_TRUE(releases());
    reply(number(0));
    EXPECT_TRUE(ended(Outcome::too_late));
}

TEST_F(AcquireSteps, ALastingRefusalEndsTheCallAtOnceAndSoDoesAnyFaultOnAContext) {
    begin(Topology::master);
    reply(refusal(Cause::credentials));
    EXPECT_TRUE(ended(Outcome::failed));
    begin(Topology::context);
    reply(refusal(Cause::broken));
    EXPECT_TRUE(ended(Outcome::failed));
}

TEST_F(AcquireSteps, EachRoundOnAQuorumHasANewTokenUnderOneBarrier) {
    begin(Topology::quorum, 1min, redlock::FixedBackoff{}, Kind::writer());
    for (const std::string token : {"t2", "t3"}) {
        reply({.undone = true});
        sleep();
        EXPECT_NE(words().find(token + " x 30000 writer t2"), std::string::npos) << words();
    }
}

TEST_F(AcquireSteps, NothingIsSentWhileAnotherThreadHasTheObject) {
    local_state.turn = Turn::locked_out;
    begin(Topology::master, 1s);
    sleep();
    EXPECT_TRUE(ended(Outcome::not_tried));
}

TEST_F(AcquireSteps, ACallBehindOthersAsksTheServerOnlyIfItCannotTellThatTheKeyIsBusy) {
    for (const bool known : {true, false}) {
        local_state = {.turn = Turn::behind, .known_busy = known};
        begin(Topology::master, 1s);
        sleep();
        EXPECT_TRUE(known ? ended(Outcome::busy) : words().starts_with("SET"));
    }
}

TEST_F(AcquireSteps, ACallThatNeverGetsRoomSaysThatTheClientIsOverloaded) {
    throttled = true;
    begin(Topology::master, 1s);
    sleep();
    sleep();
    EXPECT_EQ(now, start + 2s);
    EXPECT_TRUE(ended(Outcome::failed));
    EXPECT_NE(result.fault.text.find("overloaded"), std::string::npos);
}

TEST_F(AcquireSteps, AUsersPolicyRunsOnlyAfterTheCallHasAskedForAThreadForIt) {
    struct Counting {
        int* calls;
        [[nodiscard]] Duration delay(int /*attempt*/) const { return ++*calls * 1s; }
        static bool gives_up(int /*attempt*/, Millis /*waited*/) { return false; }
    };
    int calls = 0;
    begin(Topology::context, std::nullopt, Counting{&calls});
    reply({});
    EXPECT_EQ(step.kind, Step::Kind::user_code);
    EXPECT_EQ(calls, 0);
    resume();
    EXPECT_EQ(step.until, start + 1s);
}

TEST_F(AcquireSteps, AGrantThatCannotBecomeAHoldIsReleased) {
    refuses_grant = true;
    begin(Topology::context);
    reply({.yes = true});
    EXPECT_EQ(words(), "k t1");
    reply(number(1));
    EXPECT_TRUE(ended(Outcome::cancelled));
}

TEST_F(AcquireSteps, ACallThatCanSendNothingMoreLeavesItsPlaceToTheBackground) {
    wait_in_queue();
    driven->fail(std::make_exception_ptr(std::bad_alloc{}));
    resume();
    EXPECT_TRUE(ended(Outcome::cancelled) && result.error);
    EXPECT_EQ(clean_ups, 1);
}

TEST_F(AcquireSteps, AGrantCountsFromWhenItsClaimWasSentEvenIfItOvertakesTheReply) {
    claim_early();
    EXPECT_TRUE(words().ends_with(" 2000 100")) << words();
    now += 20ms;
    local_state.notified = true;
    local_state.proof = proof_of(2);
    reply(numbers({0, 77, 30'000, 0, 1}));
    sleep();
    ASSERT_TRUE(ended(Outcome::granted));
    EXPECT_EQ(grant.sent, start + 10ms);
    EXPECT_EQ(grant.began, start + 30ms);
}

TEST_F(AcquireSteps, ARegularCheckInMakesNoClaim) {
    wait_in_queue();
    sleep();
    EXPECT_TRUE(words().ends_with(" 2000")) << words();
    reply(numbers({0, 77, 30'000, 0, 1}));
    receive(proof_of(2));
    EXPECT_TRUE(checks_in());
}

TEST_F(AcquireSteps, AGrantOfAnEarlierClaimOrWithAFalseProofMeansOnlyCheckIn) {
    claim_early();
    for (const std::string& proof : {std::string(40, '0'), proof_of(2), proof_of(3)}) {
        reply(numbers({0, 77, 30'000, 0, 1}));
        receive(proof);
        ASSERT_TRUE(checks_in());
    }
}

TEST_F(AcquireSteps, AGrantOfAClaimThatWasUndoneIsNoHold) {
    claim_early();
    reply({.fault = {Cause::timed_out, "late"}, .unsure = true, .undone = true});
    receive(proof_of(2));
    EXPECT_TRUE(releases());
}

TEST_F(AcquireSteps, AGrantFromAMasterThatIsInDoubtIsConfirmedByACheckIn) {
    claim_early();
    Result refused = numbers({0, 77, 30'000, 0, 1});
    refused.master_in_doubt = true;
    reply(refused);
    receive(proof_of(2));
    EXPECT_TRUE(checks_in());
}

TEST_F(AcquireSteps, AGrantThatComesAThirdOfTheTtlLateIsConfirmedByACheckIn) {
    claim_early();
    reply(numbers({0, 77, 30'000, 0, 1}));
    now += 10s;
    receive(proof_of(2));
    EXPECT_TRUE(checks_in());
}

TEST_F(AcquireSteps, AContextJoinsTheQueueOnlyOnceTwoHoldersThatQueueHaveHadTheKey) {
    begin(Topology::context);
    const std::string one = std::string(32, 'a') + '+';
    for (const std::string& holder : {std::string{}, std::string(32, 'b') + ':',
                                      std::string{"foreign"}, "next " + one, one, one}) {
        lose_to(holder);
        EXPECT_EQ(sent_in(step).request.keys, 1U);
    }
    lose_to(std::string(32, 'c') + '+');
    EXPECT_EQ(sent_in(step).request.keys, 2U);
    reply(number(1, now));
    EXPECT_TRUE(grant.owes_queue);
}

TEST(WakeMessages, NameTheirWaiterWithOrWithoutAClaimAndAProof) {
    const std::string claim(ClaimDigits::all, '0');
    EXPECT_EQ(WakeMessage{"42"}.waiter, 42);
    EXPECT_EQ(WakeMessage{claim + "42"}.waiter, 42);
    const std::string grant = claim + "42 proof";
    EXPECT_EQ(WakeMessage{grant}.waiter, 42);
    EXPECT_EQ(WakeMessage{grant}.proof, "proof");
    for (const std::string& text : {std::string{}, std::string{" "}, std::string{"042"}, claim}) {
        EXPECT_EQ(WakeMessage{text}.waiter, 0) << text;
    }
}

} // namespace machines
