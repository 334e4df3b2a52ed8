#include "machines/machines.hpp"

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/protocol/release.hpp>

namespace machines {

class RequestSteps : public testing::Test {
protected:
    LockConfig config = config_for(Topology::master);
    RequestMachine machine{config, release_request(config, "token"), start + 10s};
};

TEST_F(RequestSteps, EachTryGetsOneIoTimeoutAndNoneOutlastsTheDeadline) {
    Step step = machine.resume(start);
    EXPECT_EQ(sent_in(step).deadline, start + 2s);
    step = answer(machine, step, refusal(Cause::timed_out), start + 9s);
    EXPECT_EQ(sent_in(step).deadline, start + 10s);
    EXPECT_TRUE(answer(machine, step, refusal(Cause::timed_out), start + 10s).finished());
    EXPECT_EQ(machine.state(), RequestMachine::State::done);
}

TEST_F(RequestSteps, TheSecondFaultInARowBringsAPauseThatAnEarlyWakeDoesNotEnd) {
    Step step = answer(machine, machine.resume(start), cut_off());
    step = answer(machine, step, refusal(Cause::unready));
    ASSERT_EQ(machine.state(), RequestMachine::State::pausing);
    EXPECT_GT(step.until, start);
    EXPECT_EQ(machine.resume(start).until, step.until);
    EXPECT_TRUE(answer(machine, machine.resume(step.until), number(0)).finished());
    EXPECT_TRUE(machine.result().unsure); // The first try may have done it.
}

TEST_F(RequestSteps, ARefusedCompanionKeyIsDroppedOnce) {
    Step step = machine.resume(start);
    EXPECT_EQ(sent_in(step).request.keys, 2U);
    step = answer(machine, step, refusal(Cause::forbidden));
    EXPECT_EQ(words_of(sent_in(step).request), "k token");
    EXPECT_TRUE(answer(machine, step, refusal(Cause::forbidden)).finished());
}

TEST_F(RequestSteps, ATryThatNeverLeftDoesNotHideTheFaultBeforeIt) {
    const Step step = answer(machine, machine.resume(start), cut_off());
    EXPECT_TRUE(answer(machine, step, {{Cause::unready, "no time", true}}, start + 10s).finished());
    EXPECT_EQ(machine.result().fault.text, "cut off");
}

TEST_F(RequestSteps, NothingIsRetriedOnAContextOrAfterAStopOrIfItMustNotRunTwice) {
    const LockConfig on_context = config_for(Topology::context);
    RequestMachine borrowed{on_context, release_request(on_context, "token"), never};
    EXPECT_TRUE(answer(borrowed, borrowed.resume(start), cut_off()).finished());

    EXPECT_TRUE(answer(machine, machine.resume(start), {.fault = abandonment(), .abandoned = true})
                    .finished());

    RequestMachine forced{config, force_release_request(config), never};
    const Step again = answer(forced, forced.resume(start), refusal(Cause::broken));
    EXPECT_TRUE(answer(forced, again, cut_off()).finished());
}

} // namespace machines
