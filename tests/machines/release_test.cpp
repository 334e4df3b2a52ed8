#include "machines/machines.hpp"

#include <redlock/detail/protocol/release.hpp>

namespace machines {

class ReleaseSteps : public testing::Test {
protected:
    using Outcome = ReleaseOutcome;

    /// The outcome of these results, which come at `now`.
    Outcome after_results(std::initializer_list<Result> results, Time now = start) {
        Driven driven;
        Exchange exchange{release_request(config, "token"), start + 2s};
        const Task<> task = send(driven, config, exchange);
        for (const Result& result : results) {
            driven.answer(result, now);
        }
        EXPECT_TRUE(driven.finished());
        return release_outcome(exchange.result, now, start + 1s);
    }

    LockConfig config = config_for(Topology::master);
};

TEST_F(ReleaseSteps, APollersReleaseNamesOnlyItsKeyAndItsToken) {
    EXPECT_EQ(words_of(release_request(config_for(Topology::context), "token")), "k token");
}

TEST_F(ReleaseSteps, TheReplySaysWhetherTheKeyWentToAWaiter) {
    EXPECT_EQ(after_results({number(1)}), Outcome::released);
    EXPECT_EQ(after_results({number(2)}), Outcome::handed_over);
    EXPECT_EQ(after_results({cut_off(), number(1)}), Outcome::released);
}

TEST_F(ReleaseSteps, AMissingKeyProvesALossOnlyIfNeitherAnEarlierTryNorTimeCanBeTheCause) {
    EXPECT_EQ(after_results({number(0)}), Outcome::taken);
    EXPECT_EQ(after_results({refusal(Cause::broken), number(0)}), Outcome::taken);
    EXPECT_EQ(after_results({cut_off(), number(0)}), Outcome::unconfirmed);
    EXPECT_EQ(after_results({number(0)}, start + 1s), Outcome::unconfirmed);
}

TEST_F(ReleaseSteps, ItFailsAtALastingRefusalOrAtItsDeadline) {
    EXPECT_EQ(after_results({refusal(Cause::credentials)}), Outcome::failed);
    EXPECT_EQ(after_results({refusal(Cause::timed_out)}, start + 2s), Outcome::failed);
}

} // namespace machines
