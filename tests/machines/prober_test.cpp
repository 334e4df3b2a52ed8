#include "machines/machines.hpp"

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/prober.hpp>

namespace machines {

class ProbeSteps : public testing::Test {
protected:
    static constexpr Tracking untracked{};
    static constexpr Tracking active{.active = true};
    static constexpr Tracking lapsed{.lapsed = true};
    static constexpr Tracking pending{.pending = true};

    struct Key {
        [[nodiscard]] Tracking status() const { return tracking; }
        void arm(Time /*now*/) {
            tracking = once_armed;
            ++armed;
        }

        Tracking tracking;
        Tracking once_armed = active;
        int armed = 0;
    };

    const Step& wake(Time now, const Tracking& tracking) {
        key.tracking = tracking;
        return driven.go_on(now);
    }

    /// One whole probe, which must be due at `now`.
    void probe(Time now, const Tracking& before, Result result = number(1)) {
        ASSERT_EQ(wake(now, before).kind, Step::Kind::send);
        const int earlier = results;
        driven.answer(std::move(result), now);
        ASSERT_EQ(results, earlier + 1);
    }

    /// When the next probe is due, which must be after `now`.
    Time due(Time now, const Tracking& tracking) {
        const Step step = wake(now, tracking);
        EXPECT_EQ(step.kind, Step::Kind::sleep);
        return step.until;
    }

    LockConfig config = config_for(Topology::master);
    Prober prober{config, inspect_request(config)};
    Key key;
    int results = 0;
    std::function<bool()> wanted = [] { return true; };
    std::function<void(const Result&)> on_result = [this](const Result&) { ++results; };
    Driven driven;
    Task<> task = prober.run(driven, key, wanted, on_result);
};

TEST_F(ProbeSteps, AProbeIsSentOnlyOnceTheKeyIsTracked) {
    key.once_armed = pending;
    EXPECT_EQ(wake(start, lapsed).kind, Step::Kind::sleep);
    EXPECT_EQ(wake(start + 1ms, pending).kind, Step::Kind::sleep);
    EXPECT_EQ(key.armed, 1);
    EXPECT_EQ(sent_in(wake(start + 2ms, active)).request.key(), "k");
}

TEST_F(ProbeSteps, AProbeThatCouldNotWaitForTrackingIsRepeatedWhenItStarts) {
    key.once_armed = pending;
    const Time late = due(start, lapsed);
    EXPECT_EQ(late, start + 100ms);
    probe(late, pending);
    EXPECT_EQ(due(late, pending), start + 1s);

    key.once_armed = active;
    probe(late + 1ms, active);
    EXPECT_EQ(due(late + 1ms, active), late + 1ms + 5s);
}

TEST_F(ProbeSteps, AQuietKeyIsProbedEachSecondOnlyWithoutTracking) {
    probe(start, untracked);
    EXPECT_EQ(due(start, untracked), start + 1s);
    EXPECT_EQ(due(start, active), start + 5s);
    probe(start + 10ms, lapsed);
}

TEST_F(ProbeSteps, ThousandsOfKeysShareAThousandRoutineProbesASecond) {
    probe(start, untracked);
    EXPECT_EQ(due(start, {.keys = 20'000}), start + 20s);
    probe(start + 1ms, {.lapsed = true, .keys = 20'000});
}

TEST_F(ProbeSteps, AKeyThatNeverStopsChangingGetsABurstAndThenASteadyPace) {
    for (int count = 0; count < 4; ++count) {
        probe(start, lapsed);
    }
    for (Time now = start; now < start + 1s; now += 80ms) {
        EXPECT_EQ(due(now, lapsed), now + 80ms);
        probe(now + 80ms, lapsed);
    }
}

TEST_F(ProbeSteps, AnExpiryBringsOneProbeForwardButNotPastThePace) {
    probe(start, untracked);
    prober.probe_by(start + 300ms);
    EXPECT_EQ(due(start, active), start + 300ms);
    for (int count = 0; count < 4; ++count) {
        probe(start + 300ms, active);
        EXPECT_EQ(due(start + 300ms, active), start + 5300ms);
        prober.probe_by(start + 300ms);
    }
    EXPECT_EQ(due(start + 300ms, active), start + 380ms);
}

TEST_F(ProbeSteps, AFailedProbeIsRepeatedSoonIfItsCauseCanPassAndOtherwiseEachSecond) {
    Time now = start;
    for (const auto pause : {80ms, 160ms, 320ms, 500ms, 500ms}) {
        probe(now, active, cut_off());
        EXPECT_EQ(due(now, active), now + pause);
        now += pause;
    }
    probe(now, active, refusal(Cause::read_only));
    EXPECT_EQ(due(now, active), now + 1s);
    EXPECT_EQ(prober.failures(), 6);
    probe(now + 1s, active);
    EXPECT_EQ(prober.failures(), 0);
}

TEST(Probes, TheFirstExpiryIsTheEarliestOfAnyServerThatHasTheKey) {
    Result result{.replies = {numbers({1, 0, 0, 700}).reply, numbers({0}).reply,
                              numbers({1, 0, 0, -1}).reply, numbers({1, 0, 0, 300}).reply}};
    EXPECT_EQ(first_expiry(result, start), start + 301ms);
    EXPECT_EQ(first_expiry(numbers({1, 0, 0, -1}), start), never);
    EXPECT_EQ(first_expiry(numbers({1, 0, 0, INT64_MAX}), start), never);
}

TEST(Probes, OnlyAnotherTokenKindOrCountIsAnotherHolder) {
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
