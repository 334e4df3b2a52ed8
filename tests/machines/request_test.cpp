#include "machines/machines.hpp"

#include <redlock/detail/protocol/release.hpp>

namespace machines {

class RequestSteps : public testing::Test {
protected:
    LockConfig config = config_for(Topology::master);
    Exchange exchange{release_request(config, "token"), start + 10s};
    Driven driven;
    Task<> task = send(driven, config, exchange);
};

TEST_F(RequestSteps, EachTryGetsOneIoTimeoutAndNoneOutlastsTheDeadline) {
    EXPECT_EQ(driven.sent().deadline, start + 2s);
    driven.answer(refusal(Cause::timed_out), start + 9s);
    EXPECT_EQ(driven.sent().deadline, start + 10s);
    driven.answer(refusal(Cause::timed_out), start + 10s);
    EXPECT_TRUE(driven.finished());
}

TEST_F(RequestSteps, TheSecondFaultInARowBringsAPauseThatAnEarlyWakeDoesNotEnd) {
    driven.answer(cut_off());
    const Step pause = driven.answer(refusal(Cause::unready));
    ASSERT_EQ(pause.kind, Step::Kind::sleep);
    EXPECT_GT(pause.until, start);
    EXPECT_EQ(driven.go_on(start).until, pause.until);
    driven.go_on(pause.until);
    driven.answer(number(0));
    EXPECT_TRUE(driven.finished());
    EXPECT_TRUE(exchange.result.unsure); // The first try may have done it.
}

TEST_F(RequestSteps, ARefusedCompanionKeyIsDroppedOnce) {
    EXPECT_EQ(driven.sent().request.keys, 2U);
    driven.answer(refusal(Cause::forbidden));
    EXPECT_EQ(words_of(driven.sent().request), "k token");
    driven.answer(refusal(Cause::forbidden));
    EXPECT_TRUE(driven.finished());
}

TEST_F(RequestSteps, ATryThatNeverLeftDoesNotHideTheFaultBeforeIt) {
    driven.answer(cut_off());
    driven.answer({{Cause::unready, "no time", true}}, start + 10s);
    EXPECT_TRUE(driven.finished());
    EXPECT_EQ(exchange.result.fault.text, "cut off");
}

TEST_F(RequestSteps, ALastTryThatTimesOutStillNamesWhatTheServerSaidBefore) {
    driven.answer({{Cause::unready, "LOADING"}}, start + 9990ms);
    driven.answer({{Cause::timed_out, "no reply in time"}}, start + 10s);
    EXPECT_TRUE(driven.finished());
    EXPECT_EQ(exchange.result.fault.text, "no reply in time; before that, LOADING");
}

TEST_F(RequestSteps, ALastTryThatTimesOutStillNamesWhyNoConnectionCouldBeMadeBefore) {
    driven.answer({{Cause::broken, "cannot resolve"}}, start + 9990ms);
    driven.answer({{Cause::timed_out, "no address in time"}}, start + 10s);
    EXPECT_TRUE(driven.finished());
    EXPECT_EQ(exchange.result.fault.text, "no address in time; before that, cannot resolve");
}

TEST_F(RequestSteps, AStoppedOperationAbandonsTenUnansweredRequestsWithinHalfASecond) {
    EXPECT_EQ(AbandonTimer{}.due(driven, start), never);
    driven.stop(start);
    Time now = start;
    for (int request = 0; request < 10; ++request) {
        const Time due = AbandonTimer{}.due(driven, now);
        EXPECT_GE(due, now + 20ms); // A healthy server can still answer.
        now = due;
    }
    EXPECT_LT(now, start + 500ms);
}

TEST_F(RequestSteps, NothingIsRetriedAfterAStopOrOnAContextOrIfItMustNotRunTwice) {
    driven.answer({.fault = abandonment(), .abandoned = true});
    EXPECT_TRUE(driven.finished());

    const LockConfig on_context = config_for(Topology::context);
    exchange = {release_request(on_context, "token")};
    task = send(driven, on_context, exchange);
    driven.answer(cut_off());
    EXPECT_TRUE(driven.finished());

    exchange = {force_release_request(config)};
    task = send(driven, config, exchange);
    driven.answer(refusal(Cause::broken));
    driven.answer(cut_off());
    EXPECT_TRUE(driven.finished());
}

TEST_F(RequestSteps, AnOperationThatIsMadeToFailThrowsInPlaceOfItsNextRequest) {
    driven.fail(std::make_exception_ptr(std::range_error{"the reason"}));
    driven.answer(cut_off());
    EXPECT_TRUE(driven.finished());
    EXPECT_THROW(task.get(), std::range_error);
}

TEST_F(RequestSteps, OnAQuorumALocksRequestsKeepToTheLaneOfItsReplicas) {
    const LockConfig lock = config_for(Topology::quorum, {.replicas = 2});
    exchange = {release_request(lock, "t")};
    exchange.request.lane = Request::routine_lane;
    task = send(driven, lock, exchange);
    EXPECT_EQ(driven.sent().request.lane_taken(), 2);
}

} // namespace machines
