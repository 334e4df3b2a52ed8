#include "compat/peer_process.hpp"
#include "programs/program.hpp"

namespace compat {

using namespace programs;

/// The examples and the command of a past release, built against today's headers.
class OldPrograms : public testing::TestWithParam<std::string> {
protected:
    static std::string path(const std::string& name) {
        return REDLOCK_RELEASES "/" + GetParam() + '/' + name;
    }

    [[nodiscard]] Program example(const std::string& name) const {
        return Program{{path(name), redis.url()}};
    }

    [[nodiscard]] Program redlock(const Words& words) const {
        return Program{Words{"env", "REDIS_URL=" + redis.url(), path("redlock")} + words};
    }

    Redis redis;
};

INSTANTIATE_TEST_SUITE_P(Releases, OldPrograms, testing::Values("0.1.0", "0.2.0"),
                         [](const auto& test) { return test_name(test.param); });

TEST_P(OldPrograms, TheFlashSaleIsExactWithTheLock) {
    EXPECT_TRUE(example("flash_sale").ends(0, {"With the lock:    sold 200, exact"}));
}

TEST_P(OldPrograms, ThePausedHoldersWriteIsRefused) {
    Program program{{path("fenced_write"), "127.0.0.1", std::to_string(redis.port())}};
    EXPECT_TRUE(program.ends(0, {"refused the paused", "the document has the second"}));
}

TEST_P(OldPrograms, TheNightlyJobStopsWhenItLosesTheLock) {
    Program job = example("nightly_job");
    ASSERT_TRUE(job.prints("page 1"));
    redis({"DEL", "example:nightly"});
    EXPECT_TRUE(job.ends(1, {"lost the lock"}));
}

TEST_P(OldPrograms, EachKindOfLockDoesWhatItsExampleSays) {
    EXPECT_TRUE(example("recursive_mutex").ends(0, {"booked the interest", "booked the fee"}));
    EXPECT_TRUE(example("shared_mutex").ends(0, {"the editor must wait\nthe editor writes\n"}));
    EXPECT_TRUE(example("semaphore").ends(0, {"worker 4 has none\nworker 4 has"}));
    EXPECT_TRUE(example("acquire_all").ends(0, {"200 transfers"}));
}

TEST_P(OldPrograms, TheCommandRunsItsJobOnlyWhenTheLockIsFree) {
    PeerProcess holder{GetParam(), redis};
    ASSERT_EQ(holder.ask("try mutex"), "held");
    EXPECT_TRUE(redlock({"status", "k"}).ends(0, {holder.ask("token")}));
    const Words run{"run", "--no-wait", "k", "--", "sh", "-c", "exit 7"};
    EXPECT_TRUE(redlock(run).ends(75));
    ASSERT_EQ(holder.ask("release"), "released");
    EXPECT_TRUE(redlock(run).ends(7));
    EXPECT_EQ(holder.ask("holder"), "nobody");
}

TEST_P(OldPrograms, TheCommandLocksOverTls) {
    const auto certificates = std::make_shared<const Certificates>();
    const Redis secure{{}, {.certificates = certificates}};
    Program command{{path("redlock"), "run", "--url", secure.url(), "--cacert",
                     certificates->authority(), "--cert", certificates->certificate(), "--cert-key",
                     certificates->key(), "k", "--", "echo", "the job ran"}};
    EXPECT_TRUE(command.ends(0, {"the job ran"}));
}

/// What came with 0.2.0.
using LaterPrograms = OldPrograms;

INSTANTIATE_TEST_SUITE_P(Releases, LaterPrograms, testing::Values("0.2.0"),
                         [](const auto& test) { return test_name(test.param); });

TEST_P(LaterPrograms, EachExampleDoesWhatItSays) {
    EXPECT_TRUE(example("leader").ends(0, {"all three agreed on each of 3 leaders"}));
    EXPECT_TRUE(example("order_service").ends(0, {"300 orders on two threads, 0 failed, 0 lost"}));
    EXPECT_TRUE(example("metrics").ends(0, {"redlock_holds_total 10\n"}));
}

TEST_P(LaterPrograms, TheCommandListsWatchesAndFreesAHoldThatOutlastsItsJob) {
    ASSERT_TRUE(
        redlock({"run", "--owner", "web1", "--hold-at-least", "1h", "k", "--", "true"}).ends(0));
    EXPECT_TRUE(redlock({"list"}).ends(0, {"exclusive", "web1"}));
    const Program watch = redlock({"watch", "k"});
    ASSERT_TRUE(watch.prints("web1"));
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"released; was held by", "web1"}));
    EXPECT_TRUE(watch.prints("free"));
    EXPECT_TRUE(redlock({"check"}).ends(0, {"No problem was found"}));
}

} // namespace compat
