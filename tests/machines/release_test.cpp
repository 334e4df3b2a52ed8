#include "machines/machines.hpp"

#include <redlock/detail/protocol/release.hpp>

namespace machines {

class ReleaseSteps : public testing::Test {
protected:
    using State = ReleaseMachine::State;

    /// The state after these results, the last of which comes at `now`.
    State after_results(std::initializer_list<Result> results, Time now = start) {
        ReleaseMachine machine{config, release_request(config, "token"), start + 1s, start + 2s};
        Step step = machine.resume(start);
        for (const Result& result : results) {
            EXPECT_EQ(machine.state(), State::releasing);
            step = answer(machine, step, result, now);
        }
        EXPECT_TRUE(step.finished());
        return machine.state();
    }

    LockConfig config = config_for(Topology::master);
};

TEST_F(ReleaseSteps, APollersReleaseNamesOnlyItsKeyAndItsToken) {
    EXPECT_EQ(words_of(release_request(config_for(Topology::context), "token")), "k token");
}

TEST_F(ReleaseSteps, TheReplySaysWhetherTheKeyWentToAWaiter) {
    EXPECT_EQ(after_results({number(1)}), State::released);
    EXPECT_EQ(after_results({number(2)}), State::handed_over);
    EXPECT_EQ(after_results({cut_off(), number(1)}), State::released);
}

TEST_F(ReleaseSteps, AMissingKeyProvesALossOnlyIfNeitherAnEarlierTryNorTimeCanBeTheCause) {
    EXPECT_EQ(after_results({number(0)}), State::taken);
    EXPECT_EQ(after_results({refusal(Cause::broken), number(0)}), State::taken);
    EXPECT_EQ(after_results({cut_off(), number(0)}), State::unconfirmed);
    EXPECT_EQ(after_results({number(0)}, start + 1s), State::unconfirmed);
}

TEST_F(ReleaseSteps, ItFailsAtALastingRefusalOrAtItsDeadline) {
    EXPECT_EQ(after_results({refusal(Cause::credentials)}), State::failed);
    EXPECT_EQ(after_results({refusal(Cause::timed_out)}, start + 2s), State::failed);
}

} // namespace machines
