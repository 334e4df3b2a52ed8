#include "machines/machines.hpp"

#include <redlock/detail/protocol/fence.hpp>

namespace machines {

class FenceSteps : public testing::Test {
protected:
    using State = FenceMachine::State;

    LockConfig config = config_for(Topology::master);
    FenceMachine machine{config, "token", start + 2s};
};

TEST_F(FenceSteps, OneRequestIsEnoughOnOneMaster) {
    EXPECT_TRUE(answer(machine, machine.resume(start), number(42)).finished());
    EXPECT_EQ(machine.state(), State::drawn);
    EXPECT_EQ(machine.fence(), 42U);
}

TEST_F(FenceSteps, AHoldThatIsGoneGetsNoFence) {
    EXPECT_TRUE(answer(machine, machine.resume(start), number(0)).finished());
    EXPECT_EQ(machine.state(), State::taken);
}

TEST_F(FenceSteps, ARefusedCounterIsAFailure) {
    EXPECT_TRUE(answer(machine, machine.resume(start), refusal(Cause::forbidden)).finished());
    EXPECT_EQ(machine.state(), State::failed);
    EXPECT_EQ(machine.fault().code(), redlock::Errc::denied);
}

TEST_F(FenceSteps, InAHalfMigratedSlotTheFenceCountsOnlyIfTheHoldOutlastsTheDrawing) {
    for (const bool still_held : {true, false}) {
        FenceMachine split{config, "token", start + 2s};
        Step step = answer(split, split.resume(start), refusal(Cause::split));
        EXPECT_EQ(split.state(), State::drawing_unchecked);
        EXPECT_TRUE(sent_in(step).request.key().starts_with("k:redlock:fence:"));
        step = answer(split, step, number(42));
        EXPECT_EQ(split.state(), State::confirming);
        EXPECT_EQ(sent_in(step).request.key(), "k");
        EXPECT_TRUE(answer(split, step, number(still_held ? 1 : 0)).finished());
        EXPECT_EQ(split.state(), still_held ? State::drawn : State::taken);
        EXPECT_EQ(split.fence(), 42U);
    }
}

TEST_F(FenceSteps, AQuorumsLargestFenceIsWrittenBackBeforeItIsUsed) {
    const LockConfig on_quorum = config_for(Topology::quorum);
    FenceMachine voted{on_quorum, "token", start + 2s};
    const Result votes{.yes = true, .replies = numbers({7, 42, 9}).reply.items};
    const Step step = answer(voted, voted.resume(start), votes);
    EXPECT_EQ(voted.state(), State::confirming);
    EXPECT_TRUE(words_of(sent_in(step).request).ends_with(" 42"));
    EXPECT_TRUE(
        answer(voted, step, {.yes = true, .replies = numbers({42, 50}).reply.items}).finished());
    EXPECT_EQ(voted.fence(), 42U);
}

} // namespace machines
