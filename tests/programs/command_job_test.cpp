#include "programs/program.hpp"

#include "support/proxy.hpp"

#include <csignal>
#include <fstream>

namespace programs {

class CommandJob : public WithCommand {
protected:
    /// A job and a child of it that both ignore SIGTERM. It prints the child's id.
    static constexpr const char* stubborn = "trap '' TERM; sleep 100 & echo $! started; wait";

    static bool gone(const Program& job) {
        const std::string state =
            read_file("/proc/" + std::to_string(std::stoi(job.output())) + "/stat");
        return state.empty() || has(state, ") Z ");
    }
};

TEST_F(CommandJob, ItOutlivesItsTtl) {
    Program job = run("sleep 4", {"--ttl", "1500ms"});
    EXPECT_TRUE(job.ends(0));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, ItGetsTheCommandsSignalsButNotThoseIgnored) {
    Program job{{"env", "--ignore-signal=HUP", binary, "run", "--url", redis.url(), "k", "--", "sh",
                 "-c",
                 "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo started; while :; do "
                 "sleep 0.05; done"}};
    ASSERT_TRUE(job.prints("started"));
    ::kill(job.process().id(), SIGHUP);
    ::kill(job.process().id(), SIGUSR1);
    EXPECT_TRUE(job.prints("usr1"));
    EXPECT_TRUE(held());
    ::kill(job.process().id(), SIGTERM);
    EXPECT_TRUE(job.ends(9));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, ToldToStopItKeepsTheLockUntilItsWholeGroupHasGone) {
    // The outer shell dies of the signal at once, and its worker stops only when the file goes.
    const Scratch scratch;
    const std::string busy = scratch / "busy";
    std::ofstream{busy}.close();
    Program job = run("sh -c 'trap \"echo stopping\" TERM; echo started; while [ -e " + busy +
                      " ]; do sleep 0.02; done; echo stopped'; echo after");
    ASSERT_TRUE(job.prints("started"));
    ::kill(job.process().id(), SIGTERM);
    ASSERT_TRUE(job.prints("stopping"));
    EXPECT_TRUE(run("exit 0", {"--wait", "300ms"}).ends(75));
    std::filesystem::remove(busy);
    EXPECT_TRUE(job.ends(128 + SIGTERM, {"stopped"}));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, KillAfterEndsOneThatWasToldToStopAndNoOther) {
    EXPECT_TRUE(run("sleep 0.3", {"--kill-after", "10ms"}).ends(0));
    Program job = run(stubborn, {"--kill-after", "300ms"});
    ASSERT_TRUE(job.prints("started"));
    const Stopwatch watch;
    ::kill(job.process().id(), SIGTERM);
    EXPECT_TRUE(job.ends(128 + SIGKILL, {"did not stop within 0.3s"}));
    EXPECT_GE(watch.ms(), 300);
    EXPECT_TRUE(gone(job));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, TheCommandReleasesTheLockAndDiesOfTheSignalThatItDiedOf) {
    // A shell cannot tell such a death from an exit status. Python gives it as a negative number.
    const auto end_of = [&](const std::string& script) {
        return Program{{REDLOCK_PYTHON, "-c",
                        "import subprocess, sys; print([subprocess.call(sys.argv[1:])])", "env",
                        "--ignore-signal=USR2", binary, "run", "-n", "--url", redis.url(), "k",
                        "--", "env", "--default-signal", "sh", "-c", "ulimit -c 0; " + script}};
    };
    EXPECT_TRUE(end_of("kill -TERM $PPID; exec sleep 100").ends(0, {"[-15]"}));
    for (const int signal : {SIGHUP, SIGKILL, SIGSEGV, SIGPIPE, SIGUSR2}) {
        const std::string number = std::to_string(signal);
        EXPECT_TRUE(end_of("kill -" + number + " $$").ends(0, {"[-" + number + ']'}));
    }
    EXPECT_TRUE(end_of("exit 143").ends(0, {"[143]"}));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, MaxHoldEndsOneThatRunsForTooLongAndFreesTheLock) {
    EXPECT_TRUE(run("exit 3", {"--max-hold", "1h"}).ends(3));
    const Stopwatch watch;
    EXPECT_TRUE(run("trap 'echo cleaned up; exit 0' TERM; sleep 100 & wait",
                    {"--max-hold", "1s", "--ttl", "1h"})
                    .ends(76, {"--max-hold", "cleaned up"}));
    EXPECT_GE(watch.ms(), 1'000);
    EXPECT_FALSE(held());
    EXPECT_TRUE(run("exit 3", {"--max-hold", "0"}).ends(64, {"--max-hold"}));
    Program job = run(stubborn, {"--max-hold", "1s", "--ttl", "3s"});
    EXPECT_TRUE(job.ends(76, {"so it was killed"}));
    EXPECT_TRUE(gone(job));
    EXPECT_FALSE(held());
}

TEST_F(CommandJob, WhatItLeavesBehindWhenItEndsByItselfGoesOnWithoutTheLock) {
    Program job = run("sleep 100 & echo $!");
    ASSERT_TRUE(job.ends(0));
    EXPECT_FALSE(held());
    ASSERT_FALSE(gone(job));
    ::kill(std::stoi(job.output()), SIGKILL);
}

TEST_F(CommandJob, AForcedReleaseEndsItLongBeforeItsNextRenewal) {
    Program job = run(idle, {"--ttl", "1h"});
    ASSERT_TRUE(job.prints("started"));
    ASSERT_TRUE(redlock({"release", "--force", "k"}).ends(0));
    EXPECT_TRUE(job.prints("so the job was ended"));
}

TEST_F(CommandJob, ALossFirstAsksItToEnd) {
    Program job =
        run("trap 'echo cleaned up; exit 0' TERM; echo started; sleep 100 & wait", {"--ttl", "5s"});
    ASSERT_TRUE(job.prints("started"));
    redis({"SET", "k", "another's"});
    EXPECT_TRUE(job.ends(76, {"cleaned up", "lost"}));
    EXPECT_EQ(redis({"GET", "k"}).text, "another's");
}

TEST_F(CommandJob, ALossThatOnlyTheReleaseFindsIsReported) {
    Program job = run("trap 'exit 0' USR1; echo started; sleep 100 & wait", {"--ttl", "1h"});
    ASSERT_TRUE(job.prints("started"));
    redis({"DEL", "k"});
    ::kill(job.process().id(), SIGUSR1);
    EXPECT_TRUE(job.ends(76, {"lost before the job ended"}));
}

TEST_F(CommandJob, OnASilentNetworkItsWholeGroupEndsBeforeTheKeyExpires) {
    Proxy proxy{redis.port()};
    Program job = run(stubborn, {"--ttl", "6s", "--url", proxy.url()});
    ASSERT_TRUE(job.prints("started"));
    proxy.set(Proxy::Direction::both, Proxy::Flow::drop);
    ASSERT_TRUE(eventually([&] { return !held(); }));
    EXPECT_TRUE(gone(job));
    EXPECT_TRUE(job.ends(76, {"lost"}));
}

TEST_F(CommandJob, ItsWholeGroupEndsWhenTheCommandIsKilled) {
    Program job = run(stubborn);
    ASSERT_TRUE(job.prints("started"));
    ASSERT_FALSE(gone(job));
    job.process().kill();
    EXPECT_TRUE(eventually([&] { return gone(job); }));
    EXPECT_TRUE(held());
}

TEST_F(CommandJob, ItsWholeGroupEndsInTimeWhenTheCommandIsFrozen) {
    Program job = run(stubborn, {"--ttl", "4s"});
    ASSERT_TRUE(job.prints("started"));
    job.process().freeze();
    ASSERT_TRUE(eventually([&] { return !held(); }));
    EXPECT_TRUE(gone(job));
    job.process().resume();
    EXPECT_TRUE(job.ends(76, {"lost"}));
}

} // namespace programs
