// How `run` waits, and what it says about a wait when it has no terminal.

#include "programs/program.hpp"

#include <csignal>

namespace programs {

class CommandWait : public WithCommand {};

TEST_F(CommandWait, WithHoldAtLeastOnlyTheFirstOfThreeHostsRunsAQuickJob) {
    const Words once{"--no-wait", "--hold-at-least", "5m"};
    EXPECT_TRUE(run("echo ran", once).ends(0, {"ran"}));
    for (int host = 2; host <= 3; ++host) {
        Program late = run("echo ran", once);
        EXPECT_TRUE(late.ends(75));
        EXPECT_EQ(late.output(), "");
    }
    EXPECT_GT(redis({"TTL", "k"}).number, 200);
    EXPECT_LE(redis({"TTL", "k"}).number, 300);
}

TEST_F(CommandWait, AWaitWithAnEndIsAlsoSpentOnAServerThatIsStarting) {
    redis.kill();
    EXPECT_TRUE(run("echo ran").ends(69, {"refused"}));
    const Stopwatch watch;
    EXPECT_TRUE(run("echo ran", {"--wait", "300ms"}).ends(69, {"refused"}));
    EXPECT_GE(watch.ms(), 300);

    Program patient = run("echo ran", {"--wait", "1m"});
    Program interrupted = run("echo ran", {"--wait", "1m"});
    ASSERT_TRUE(patient.prints("requests are failing") && interrupted.prints(redis.address()));
    ::kill(interrupted.process().id(), SIGTERM);
    EXPECT_TRUE(interrupted.ends(128 + SIGTERM));
    redis.start();
    EXPECT_TRUE(patient.ends(0, {"\nran\n"}));
}

TEST_F(CommandWait, AWaitThatIsFailingSaysSoOnceAndABusyOneSaysNothing) {
    Redis healthy;
    healthy({"SET", "k", "another's"});
    redis({"SET", "k", "another's"});
    const Program busy = run("echo ran", {"--url", healthy.url()});
    Program failing = run("echo ran");
    ASSERT_TRUE(eventually([&] { return keys("k:redlock:queue:*") == 1; }));
    redis.kill();
    ASSERT_TRUE(failing.prints(redis.address()));
    redis.start();
    EXPECT_TRUE(failing.ends(0, {"requests are failing"}));
    EXPECT_EQ(failing.lines().size(), 2U) << failing.output();
    EXPECT_EQ(busy.output(), "");
}

TEST_F(CommandWait, AWaitForReplicasThatAreMissingSaysSo) {
    EXPECT_TRUE(run("echo ran", {"--replicas", "1"}).prints("requests are failing"));
}

TEST_F(CommandWait, AJobThatWaitsForItsOwnLockSaysSo) {
    const Words inner{binary, "run", "k", "--", "echo", "ran"};
    EXPECT_TRUE(redlock(Words{"run", "k", "--"} + inner).ends(75, {"waiting for itself"}));
    EXPECT_TRUE(redlock(Words{"run", "--shared", "k", "--", binary, "run", "other", "--"} + inner)
                    .prints("waiting for itself"));
    redis({"FLUSHALL"});

    // In the background it goes on waiting, since the job may end without it.
    Program job = run(std::string{"trap 'exit 0' USR2; (trap '' USR2; exec '"} + binary +
                      "' run k -- echo inner ran) & wait");
    ASSERT_TRUE(job.prints("waiting for itself"));
    ::kill(job.process().id(), SIGUSR2);
    EXPECT_TRUE(job.prints("inner ran"));
}

TEST_F(CommandWait, AReaderInsideAReaderIsNoMistake) {
    Program nested =
        redlock({"run", "-s", "k", "--", binary, "run", "-s", "k", "--", "echo", "ran"});
    EXPECT_TRUE(nested.ends(0));
    EXPECT_EQ(nested.output(), "ran\n");
}

TEST_F(CommandWait, AnotherLimitOfPermitsIsNamed) {
    const Program holder = run(idle, {"--permits", "3"});
    ASSERT_TRUE(holder.prints("started"));
    EXPECT_TRUE(run("exit 0", {"--permits", "5", "-n"}).ends(75, {"--permits 3", "--permits 5"}));
    EXPECT_TRUE(run("exit 0", {"--permits", "5"}).prints("its holders use --permits 3"));
    EXPECT_TRUE(redlock({"status", "k"}).ends(0, {"1 permit (limit 3)"}));
    EXPECT_TRUE(redlock({"status", "--json", "k"}).ends(0, {R"("limit": 3)"}));
}

TEST_F(CommandWait, WithPollItNeverSubscribes) {
    redis({"SET", "k", "another's", "PX", "700"});
    EXPECT_TRUE(run("echo ran", {"--poll"}).ends(0, {"ran"}));
    EXPECT_EQ(redis.info("cmdstat_subscribe") + redis.info("cmdstat_ssubscribe"), "");
}

TEST_F(CommandWait, FlocksShortOptionsWork) {
    EXPECT_TRUE(redlock({"run", "-n", "k", "-c", "echo $((6*7)) | cat; exit 3"}).ends(3, {"42"}));
    redis({"SET", "k", "another's"});
    EXPECT_TRUE(redlock({"run", "-n", "k", "-c", "true"}).ends(75));
    const Stopwatch watch;
    EXPECT_TRUE(redlock({"run", "-w", ".3", "k", "-c", "true"}).ends(75, {"busy"}));
    EXPECT_GE(watch.ms(), 300);
}

TEST_F(CommandWait, TheConflictExitCodeIsOnlyForABusyLock) {
    EXPECT_TRUE(run("exit 75", {"-E", "0"}).ends(75));
    redis({"SET", "k", "another's"});
    EXPECT_TRUE(run("exit 3", {"-n", "-E", "0"}).ends(0));
    EXPECT_TRUE(run("exit 3", {"-w", "50ms", "--conflict-exit-code=09"}).ends(9));
    for (const char* const bad : {"256", "-1", "x", ""}) {
        EXPECT_TRUE(run("exit 3", {"-n", "-E", bad}).ends(64, {"0 to 255"}));
    }
    redis.kill();
    EXPECT_TRUE(run("exit 3", {"-n", "-E", "0"}).ends(69));
}

} // namespace programs
