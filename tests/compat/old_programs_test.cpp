#include "compat/peer_process.hpp"
#include "programs/program.hpp"

namespace compat {

using namespace programs;

/// The first release's examples and command, built against today's headers.
class OldPrograms : public WithCommand {
protected:
    [[nodiscard]] Program example(const std::string& name) const {
        return Program{{REDLOCK_EXAMPLES "/" + name, redis.url()}};
    }
};

TEST_F(OldPrograms, TheFlashSaleIsExactWithTheLock) {
    EXPECT_TRUE(example("flash_sale").ends(0, {"With the lock:    sold 200, exact"}));
}

TEST_F(OldPrograms, ThePausedHoldersWriteIsRefused) {
    Program program{{REDLOCK_EXAMPLES "/fenced_write", "127.0.0.1", std::to_string(redis.port())}};
    EXPECT_TRUE(program.ends(0, {"refused the paused", "the document has the second"}));
}

TEST_F(OldPrograms, TheNightlyJobStopsWhenItLosesTheLock) {
    Program job = example("nightly_job");
    ASSERT_TRUE(job.prints("page 1"));
    redis({"DEL", "example:nightly"});
    EXPECT_TRUE(job.ends(1, {"lost the lock"}));
}

TEST_F(OldPrograms, EachKindOfLockDoesWhatItsExampleSays) {
    EXPECT_TRUE(example("recursive_mutex").ends(0, {"booked the interest", "booked the fee"}));
    EXPECT_TRUE(example("shared_mutex").ends(0, {"the editor must wait\nthe editor writes\n"}));
    EXPECT_TRUE(example("semaphore").ends(0, {"worker 4 has none\nworker 4 has"}));
    EXPECT_TRUE(example("acquire_all").ends(0, {"200 transfers"}));
}

TEST_F(OldPrograms, TheCommandRunsItsJobOnlyWhenTheLockIsFree) {
    PeerProcess holder{"old", redis};
    ASSERT_EQ(holder.ask("try mutex"), "held");
    EXPECT_TRUE(redlock({"status", "k"}).ends(0, {holder.ask("token")}));
    EXPECT_TRUE(run("exit 7", {"--no-wait"}).ends(75));
    ASSERT_EQ(holder.ask("release"), "released");
    EXPECT_TRUE(run("exit 7", {"--no-wait"}).ends(7));
    EXPECT_FALSE(held());
}

TEST_F(OldPrograms, TheCommandLocksOverTls) {
    const auto certificates = std::make_shared<const Certificates>();
    const Redis secure{{}, {.certificates = certificates}};
    Program command{{binary, "run", "--url", secure.url(), "--cacert", certificates->authority(),
                     "--cert", certificates->certificate(), "--cert-key", certificates->key(), "k",
                     "--", "echo", "the job ran"}};
    EXPECT_TRUE(command.ends(0, {"the job ran"}));
}

} // namespace compat
