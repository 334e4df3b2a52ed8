// The examples behind docs/recipes.md.

#include "programs/program.hpp"

#include <csignal>
#include <fstream>
#include <regex>
#include <set>

namespace programs {

class Recipes : public WithCommand {
protected:
    /// The example service's command, as systemd would start it, with `script` as the report.
    [[nodiscard]] Program start_service(const std::string& script) const {
        const std::string unit =
            read_file(REDLOCK_SOURCE "/examples/systemd/nightly-report.service");
        std::smatch start;
        std::regex_search(unit, start, std::regex{R"(\nExecStart=\S+(.*\\\n.* -- )\S+\n)"});
        std::ofstream{credentials_ / "redis"} << "pw\n";
        return Program{{"env", "REDIS_URL=" + redis.url(),
                        "CREDENTIALS_DIRECTORY=" + credentials_.path().string(), "sh", "-c",
                        R"(exec "$0")" + start.str(1) + R"(sh -c "$1")", binary, script}};
    }

private:
    Scratch credentials_;
};

TEST_F(Recipes, TwoHundredCallersComputeAValueOnceAndAgainOnlyIfThatFails) {
    EXPECT_TRUE(example("cached_value")
                    .ends(0, {"In turn: served 200 callers; computations: 1;",
                              "As readers: served 200 callers; computations: 1;",
                              "a caller failed: no prices",
                              "failure: served 199 callers; computations: 2;"}));
    EXPECT_EQ(keys("*"), 0);
}

TEST_F(Recipes, EachUserOfAPoolGetsAResourceThatNobodyElseHas) {
    redis({"SET", "example:phones:oak", "a user who has no permit"});
    Program program = example("resource_pool");
    ASSERT_TRUE(program.ends(0, {"24 runs, and 0 on a phone that was in use"}));
    const Words lines = program.lines();
    EXPECT_GT(std::set(lines.begin(), lines.end()).size(), 3U);
    EXPECT_FALSE(has(program.output(), "oak"));
    EXPECT_EQ(keys("*"), 1);
}

TEST_F(Recipes, PartitionsAreSpreadEvenlyAfterEachChangeOfWorkersWithNoScan) {
    EXPECT_TRUE(example("partitions")
                    .ends(0, {"three start: 21 21 22\nsix join: 7 7 7 7 7 7 7 7 8\n"
                              "four leave: 12 13 13 13 13\none crashes: 16 16 16 16\n"}));
    EXPECT_EQ(redis.info("cmdstat_scan") + redis.info("cmdstat_keys"), "");
}

TEST_F(Recipes, DepositsThatAnotherClientReadsAreAllCounted) {
    Program program{{REDLOCK_EXAMPLES "/other_client", "127.0.0.1", std::to_string(redis.port())}};
    EXPECT_TRUE(program.ends(0, {"a balance of 1000\n"}));
    EXPECT_EQ(keys("*"), 0);
}

TEST_F(Recipes, TheDaemonKeepsAndRenewsTheLockThatItsParentTook) {
    Program first = example("daemon");
    ASSERT_TRUE(first.ends(0));
    ASSERT_TRUE(first.prints(" is the daemon\n"));
    EXPECT_TRUE(example("daemon").ends(1, {"running already"}));
    const auto left = [&] { return redis({"PTTL", "example:daemon"}).number; };
    EXPECT_TRUE(eventually([&, before = left()]() mutable {
        const auto now = left();
        return now > std::exchange(before, now);
    }));
    ::kill(std::stoi(first.output()), SIGTERM);
    EXPECT_TRUE(first.prints("told to stop"));
    EXPECT_TRUE(eventually([&] { return keys("*") == 0; }));
}

TEST_F(Recipes, TheSystemdServiceRunsItsReportOnOneHostAndSucceedsOnAll) {
    redis({"CONFIG", "SET", "requirepass", "pw"});
    EXPECT_TRUE(start_service("echo reported").ends(0, {"reported"}));
    Program late = start_service("echo reported");
    EXPECT_TRUE(late.ends(0));
    EXPECT_EQ(late.output(), "");
}

} // namespace programs
