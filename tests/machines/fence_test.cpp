#include "machines/machines.hpp"

#include <redlock/detail/protocol/fence.hpp>

namespace machines {

class FenceSteps : public testing::Test {
protected:
    void begin(Topology topology) {
        config = config_for(topology);
        exchange = {.deadline = start + 2s};
        task = draw_fence(driven, config, "token", exchange);
    }

    /// The fence that this answer ends the drawing with.
    std::int64_t fence_after(Result result) {
        driven.answer(std::move(result));
        return driven.finished() ? task.get() : -1;
    }

    LockConfig config = config_for(Topology::master);
    Exchange exchange;
    Driven driven;
    Task<std::int64_t> task;
};

TEST_F(FenceSteps, OneRequestIsEnoughOnOneMaster) {
    begin(Topology::master);
    EXPECT_EQ(fence_after(number(42)), 42);
}

TEST_F(FenceSteps, AHoldThatIsGoneGetsNoFence) {
    begin(Topology::master);
    EXPECT_EQ(fence_after(number(0)), 0);
    EXPECT_FALSE(exchange.result.fault);
}

TEST_F(FenceSteps, ARefusedCounterIsAFailure) {
    begin(Topology::master);
    EXPECT_EQ(fence_after(refusal(Cause::forbidden)), 0);
    EXPECT_EQ(exchange.result.fault.code(), redlock::Errc::denied);
}

TEST_F(FenceSteps, InAHalfMigratedSlotTheFenceCountsOnlyIfTheHoldOutlastsTheDrawing) {
    for (const bool still_held : {true, false}) {
        begin(Topology::master);
        driven.answer(refusal(Cause::split));
        EXPECT_TRUE(driven.sent().request.key().starts_with("k:redlock:fence:"));
        driven.answer(number(42));
        EXPECT_EQ(driven.sent().request.key(), "k");
        EXPECT_EQ(fence_after(number(still_held ? 1 : 0)), still_held ? 42 : 0);
    }
}

TEST_F(FenceSteps, AQuorumsLargestFenceIsWrittenBackBeforeItIsUsed) {
    begin(Topology::quorum);
    driven.answer({.yes = true, .replies = numbers({7, 42, 9}).reply.items});
    EXPECT_TRUE(words_of(driven.sent().request).ends_with(" 42"));
    EXPECT_EQ(fence_after({.yes = true, .replies = numbers({42, 50}).reply.items}), 42);
}

} // namespace machines
