#include "programs/program.hpp"

namespace programs {

class Examples : public WithCommand {};

TEST_F(Examples, TheFlashSaleIsExactWithTheLockAndWithAFrozenHolderOnlyWithAGuardedWrite) {
    EXPECT_TRUE(
        example("flash_sale")
            .ends(0, {"oversold by", "With the lock:    sold 200, exact",
                      "With the lock alone: sold 400, oversold by 200",
                      "A late write of 199 was refused", "With Guard::write:   sold 200, exact"}));
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Examples, ThreeInstancesFollowEachLeaderThroughAStepDownAndALoss) {
    Program program = example("leader");
    EXPECT_TRUE(program.ends(0, {"steps down", "has lost the lock, and campaigns again",
                                 "all three agreed on each of 3 leaders"}));
    EXPECT_EQ(redis({"KEYS", "example:leader"}).items.size(), 0U);
}

TEST_F(Examples, TheNightlyJobRunsOnceAndOutlivesItsTtl) {
    Program first = example("nightly_job");
    ASSERT_TRUE(first.prints("page 11"));
    EXPECT_TRUE(example("nightly_job").ends(0, {"another host"}));
    EXPECT_TRUE(first.ends(0, {"complete"}));
}

TEST_F(Examples, TheNightlyJobStopsWhenItLosesTheLock) {
    Program job = example("nightly_job");
    ASSERT_TRUE(job.prints("page 1"));
    redis({"DEL", "example:nightly"});
    EXPECT_TRUE(job.ends(1, {"lost the lock"}));
}

TEST_F(Examples, ThePausedHoldersWriteIsRefused) {
    Program program{{REDLOCK_EXAMPLES "/fenced_write", "127.0.0.1", std::to_string(redis.port())}};
    EXPECT_TRUE(program.ends(0, {"refused the paused", "the document has the second"}));
}

TEST_F(Examples, TheOrderServiceLosesNoUpdateAndLeavesNoKey) {
    EXPECT_TRUE(example("order_service").ends(0, {"300 orders on two threads, 0 failed, 0 lost"}));
    EXPECT_EQ(redis({"DBSIZE"}).number, 0);
}

TEST_F(Examples, TheMetricsCountEveryHold) {
    EXPECT_TRUE(example("metrics").ends(0, {"redlock_holds_total 10\n",
                                            "wait_seconds_bucket{le=\"+Inf\"} 10\n",
                                            "hold_seconds_bucket{le=\"0.001\"} 0\n"}));
}

TEST_F(Examples, EachKindOfLockDoesWhatItsExampleSays) {
    EXPECT_TRUE(example("recursive_mutex").ends(0, {"booked the interest", "booked the fee"}));
    EXPECT_TRUE(example("shared_mutex").ends(0, {"in\nthe editor must wait\nthe editor writes\n"}));
    EXPECT_TRUE(example("semaphore").ends(0, {"3 has a licence\nworker 4 has none\nworker 4 has"}));
    EXPECT_TRUE(example("acquire_all").ends(0, {"200 transfers"}));
}

} // namespace programs
