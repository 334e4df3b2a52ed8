#include "machines/machines.hpp"

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/look.hpp>

namespace machines {

class LookSteps : public testing::Test {
protected:
    static constexpr Tracking untracked{};
    static constexpr Tracking active{.active = true};
    static constexpr Tracking lapsed{.lapsed = true};
    static constexpr Tracking pending{.pending = true};

    /// One whole look, which must be due at `now`.
    void look(Time now, const Tracking& before, Result result = number(1)) {
        ASSERT_EQ(machine.resume(now, before).kind, Step::Kind::subscribe);
        sent_in(machine.resume(now, active)).result = std::move(result);
        ASSERT_TRUE(machine.resume(now, active).finished());
    }

    /// When the next look is due, which must be after `now`.
    Time due(Time now, const Tracking& tracking) {
        const Step step = machine.resume(now, tracking);
        EXPECT_EQ(step.kind, Step::Kind::wait);
        return step.until;
    }

    LockConfig config = config_for(Topology::master);
    LookMachine machine{config, inspect_request(config)};
};

TEST_F(LookSteps, ALookIsSentOnlyOnceTheKeyIsTracked) {
    EXPECT_EQ(machine.resume(start, lapsed).kind, Step::Kind::subscribe);
    EXPECT_EQ(machine.resume(start + 1ms, pending).kind, Step::Kind::wait);
    EXPECT_EQ(machine.state(), LookMachine::State::arming);
    EXPECT_EQ(sent_in(machine.resume(start + 2ms, active)).request.key(), "k");
}

TEST_F(LookSteps, ALookThatCouldNotWaitForTrackingIsRepeatedWhenItStarts) {
    EXPECT_EQ(machine.resume(start, lapsed).kind, Step::Kind::subscribe);
    const Time late = due(start, pending);
    EXPECT_EQ(late, start + 100ms);
    sent_in(machine.resume(late, pending)).result = number(1);
    EXPECT_TRUE(machine.resume(late, pending).finished());
    EXPECT_EQ(due(late, pending), start + 1s);
    look(late + 1ms, active);
    EXPECT_EQ(due(late + 1ms, active), late + 1ms + 5s);
}

TEST_F(LookSteps, AQuietKeyIsLookedAtEachSecondOnlyWithoutTracking) {
    look(start, untracked);
    EXPECT_EQ(due(start, untracked), start + 1s);
    EXPECT_EQ(due(start, active), start + 5s);
    look(start + 10ms, lapsed);
}

TEST_F(LookSteps, ThousandsOfKeysShareAThousandRoutineLooksASecond) {
    look(start, untracked);
    EXPECT_EQ(due(start, {.keys = 20'000}), start + 20s);
    look(start + 1ms, {.lapsed = true, .keys = 20'000});
}

TEST_F(LookSteps, AKeyThatNeverStopsChangingGetsABurstAndThenASteadyPace) {
    for (int count = 0; count < 4; ++count) {
        look(start, lapsed);
    }
    for (Time now = start; now < start + 1s; now += 80ms) {
        EXPECT_EQ(due(now, lapsed), now + 80ms);
        look(now + 80ms, lapsed);
    }
}

TEST_F(LookSteps, AnExpiryBringsOneLookForwardButNotPastThePace) {
    look(start, untracked);
    machine.look_by(start + 300ms);
    EXPECT_EQ(due(start, active), start + 300ms);
    for (int count = 0; count < 4; ++count) {
        look(start + 300ms, active);
        EXPECT_EQ(due(start + 300ms, active), start + 5300ms);
        machine.look_by(start + 300ms);
    }
    EXPECT_EQ(due(start + 300ms, active), start + 380ms);
}

TEST_F(LookSteps, AFailedLookIsRepeatedSoonIfItsCauseCanPassAndOtherwiseEachSecond) {
    Time now = start;
    for (const auto pause : {80ms, 160ms, 320ms, 500ms, 500ms}) {
        look(now, active, cut_off());
        EXPECT_EQ(due(now, active), now + pause);
        now += pause;
    }
    look(now, active, refusal(Cause::read_only));
    EXPECT_EQ(due(now, active), now + 1s);
    EXPECT_EQ(machine.failures(), 6);
    look(now + 1s, active);
    EXPECT_EQ(machine.failures(), 0);
}

TEST(Looks, TheFirstExpiryIsTheEarliestOfAnyServerThatHasTheKey) {
    Result result{.replies = {numbers({1, 0, 0, 700}).reply, numbers({0}).reply,
                              numbers({1, 0, 0, -1}).reply, numbers({1, 0, 0, 300}).reply}};
    EXPECT_EQ(first_expiry(result, start), start + 301ms);
    EXPECT_EQ(first_expiry(numbers({1, 0, 0, -1}), start), never);
    EXPECT_EQ(first_expiry(numbers({1, 0, 0, INT64_MAX}), start), never);
}

TEST(Looks, OnlyAnotherTokenKindOrCountIsAnotherHolder) {
    using redlock::Holder;
    const Holder one{.token = "a", .ttl = 1s};
    const Holder readers{.token = "a", .kind = Holder::Kind::shared, .count = 2};
    EXPECT_TRUE(same_holder({}, {}));
    EXPECT_TRUE(same_holder(one, Holder{.token = "a", .ttl = 2s, .waiters = 1}));
    EXPECT_TRUE(same_holder(readers, Holder{.token = "b", .kind = readers.kind, .count = 2}));
    EXPECT_FALSE(same_holder(one, {}));
    EXPECT_FALSE(same_holder(one, Holder{.token = "b"}));
    EXPECT_FALSE(same_holder(readers, Holder{.token = "a", .kind = readers.kind, .count = 3}));
}

} // namespace machines
