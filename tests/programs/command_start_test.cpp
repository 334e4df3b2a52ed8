// What `run` meets before its job starts: a server that is not ready or lacks something, and
// settings as files and platforms hand them over.

#include "programs/program.hpp"
#include "support/deployment.hpp"
#include "support/sentinels.hpp"

#include <cstdlib>
#include <fstream>

namespace programs {

class CommandStart : public WithCommand {
protected:
    /// `redlock status`, with `variables` in its environment.
    [[nodiscard]] Program status_with(const Words& variables, const Words& options = {}) const {
        return Program{Words{"env", "REDIS_URL=" + redis.url()} + variables +
                       Words{binary, "status", "k"} + options};
    }

    /// Puts `text` in the password file in one step, and returns the option that names that file.
    Words password_file(const std::string& text) const {
        std::ofstream{scratch_ / "new"} << text;
        std::filesystem::rename(scratch_ / "new", scratch_ / "password");
        return {"--password-file", scratch_ / "password"};
    }

private:
    Scratch scratch_;
};

TEST_F(CommandStart, WhereNoFenceCanBeHadTheJobRunsWithoutOneAndThatIsSaidOnce) {
    const Redis timeless{{R"(rename-command TIME "")"}};
    redis({"ACL", "SETUSER", "untimed", "on", ">pw", "allkeys", "+@all", "-time"});
    redis({"ACL", "SETUSER", "narrow", "on", ">pw", "~k", "+@all"});
    for (const std::string& url : {timeless.url(), "redis://untimed:pw@" + redis.address(),
                                   "redis://narrow:pw@" + redis.address()}) {
        Program job{{"env", "REDLOCK_FENCE=7", binary, "run", "--url", url, "k", "-c",
                     "echo fence ${REDLOCK_FENCE-none}"}};
        EXPECT_TRUE(job.ends(0, {"without REDLOCK_FENCE", "fence none"}));
        EXPECT_EQ(job.lines().size(), 2U) << job.output();
    }
    EXPECT_FALSE(held());
    EXPECT_EQ(timeless({"EXISTS", "k"}).number, 0);
}

TEST_F(CommandStart, AJobWaitsForABusyLockOnAServerWithoutTime) {
    const Redis timeless{{R"(rename-command TIME "")"}};
    const Program first = run("echo started; sleep 1", {"--url", timeless.url()});
    ASSERT_TRUE(first.prints("started"));
    EXPECT_TRUE(run("echo ran", {"--url", timeless.url()}).ends(0, {"\nran\n"}));
}

TEST_F(CommandStart, AServerThatIsLoadingIsWaitedForAsLongAsTheLockWouldBe) {
    Redis saved{{"key-load-delay 100000", "loading-process-events-interval-bytes 1024",
                 "rdbcompression no"}};
    saved({"EVAL", "for n = 1, 2000 do redis.call('SET', n, ('x'):rep(2000)) end", "0"});
    saved({"SAVE"});
    saved.kill();
    // `Redis::start` would return only after the loading.
    const char* const server = std::getenv("REDLOCK_TEST_SERVER");
    const Program loading{{server != nullptr ? server : "redis-server",
                           std::filesystem::path{saved.socket()}.replace_filename("redis.conf")}};
    ASSERT_TRUE(eventually([&] { return saved({"GET", "k"}).text.starts_with("LOADING"); }));

    const Words there{"--url", saved.url()};
    Program endless = run("echo ran", there);
    Program limited = run("echo ran", there + Words{"-w", "1m"});
    EXPECT_TRUE(run("echo ran", there + Words{"-n"}).ends(69, {"LOADING"}));
    ASSERT_TRUE(endless.prints("still waiting") && limited.prints("still waiting"));
    saved({"CONFIG", "SET", "key-load-delay", "0"});
    EXPECT_TRUE(endless.ends(0, {"LOADING", "\nran\n"}));
    EXPECT_TRUE(limited.ends(0, {"LOADING", "\nran\n"}));
}

TEST_F(CommandStart, AServerThatIsBusyWithAScriptIsWaitedFor) {
    redis({"CONFIG", "SET", "lua-time-limit", "1"});
    const Process script{[&] { return redis({"EVAL", "while true do end", "0"}).text.empty(); }};
    ASSERT_TRUE(eventually([&] { return redis({"GET", "k"}).text.starts_with("BUSY"); }));
    Program job = run("echo ran");
    ASSERT_TRUE(job.prints("still waiting"));
    redis({"SCRIPT", "KILL"});
    EXPECT_TRUE(job.ends(0, {"BUSY", "\nran\n"}));
}

TEST_F(CommandStart, OnlyAWaitWithAnEndRidesOutADemotedPrimary) {
    const Port primary;
    redis({"REPLICAOF", "127.0.0.1", std::to_string(primary.number())});
    Program exclusive = run("echo ran", {"-w", "1m"});
    Program reader = run("echo ran", {"-w", "1m", "--shared"});
    Program permit = run("echo ran", {"-w", "1m", "--permits", "2", "--poll"});
    EXPECT_TRUE(run("echo ran").ends(70, {"READONLY"}));
    EXPECT_TRUE(run("echo ran", {"-n"}).ends(70, {"READONLY"}));
    const Stopwatch watch;
    EXPECT_TRUE(run("echo ran", {"-w", "500ms", "-E", "0"}).ends(70, {"READONLY"}));
    EXPECT_GE(watch.ms(), 500);
    ASSERT_TRUE(exclusive.prints("READONLY"));
    redis({"REPLICAOF", "NO", "ONE"});
    for (Program* const job : {&exclusive, &reader, &permit}) {
        EXPECT_TRUE(job->ends(0, {"ran\n"}));
    }
}

TEST_F(CommandStart, AUrlWorksWithTheQuotesAndLineEndsOfAnEnvFile) {
    for (const std::string& typed :
         {'"' + redis.url() + '"', '\'' + redis.url() + "'\r", redis.url() + '\n'}) {
        EXPECT_TRUE(status_with({"REDIS_URL=" + typed}).ends(0, {"free"})) << typed;
    }
    redis({"ACL", "SETUSER", "jobs", "on", ">pw", "allkeys", "+@all"});
    EXPECT_TRUE(
        status_with({"REDIS_URL=\"redis://jobs@" + redis.address() + "\"\r"}, password_file("pw"))
            .ends(0, {"free"}));
}

TEST_F(CommandStart, APasswordWorksWithTheQuotesAndLineEndsOfAnEnvFile) {
    redis({"CONFIG", "SET", "requirepass", "pw"});
    for (const std::string typed : {"pw\n", "pw\r\n", "pw\r", "\"pw\"", "'pw'\r", "pw "}) {
        EXPECT_TRUE(status_with({"REDLOCK_PASSWORD=" + typed}).ends(0, {"free"})) << typed;
    }
    Program wrong = status_with({"REDLOCK_PASSWORD=hunter2\n"});
    EXPECT_TRUE(wrong.ends(77, {"REDLOCK_PASSWORD"}));
    EXPECT_FALSE(has(wrong.output(), "hunter2"));
}

TEST_F(CommandStart, APasswordThatReallyHasQuotesOrALineEndWorksToo) {
    redis({"ACL", "SETUSER", "default", "resetpass", ">pw\n", ">\"quoted\""});
    EXPECT_TRUE(status_with({"REDLOCK_PASSWORD=pw\n"}).ends(0, {"free"}));
    EXPECT_TRUE(status_with({"REDLOCK_PASSWORD=\"quoted\""}).ends(0, {"free"}));
}

TEST_F(CommandStart, TheSentinelsPasswordMayEndInALineEndToo) {
    const Redis sentinel{
        {"sentinel monitor mymaster 127.0.0.1 " + std::to_string(redis.port()) + " 1"}, {"watch"}};
    EXPECT_TRUE(status_with({"REDLOCK_SENTINEL_PASSWORD=watch\n"},
                            {"--url", "redis+sentinel://" + sentinel.address() + "/mymaster"})
                    .ends(0, {"free"}));
}

TEST_F(CommandStart, APasswordFileIsOneLineAndComesBeforeTheOtherPasswords) {
    redis({"ACL", "SETUSER", "a/b", "on", ">theirs", "allkeys", "+@all"});
    redis({"CONFIG", "SET", "requirepass", " p w"});
    for (const char* const text : {" p w", " p w\n", " p w\r\n\r\n", "\xef\xbb\xbf p w\n"}) {
        EXPECT_TRUE(status_with({"REDLOCK_PASSWORD=old"}, password_file(text)).ends(0, {"free"}));
    }
    for (const std::string& url :
         {"redis://a/b@" + redis.address(), "redis://a%2Fb:old@" + redis.address(),
          redis.url() + "?username=a/b"}) {
        EXPECT_TRUE(status_with({"REDIS_URL=" + url}, password_file("theirs")).ends(0, {"free"}));
    }
    EXPECT_TRUE((
        Program{{"sh", "-c", R"(echo ' p w' | "$0" status --url "$1" --password-file /dev/stdin k)",
                 binary, redis.url()}}
            .ends(0, {"free"})));
    EXPECT_TRUE(status_with({}, password_file("wrong")).ends(77, {"--password-file"}));
    EXPECT_TRUE(status_with({}, password_file("\n")).ends(64, {"is empty"}));
    EXPECT_TRUE(status_with({}, password_file("a\nb\n")).ends(64, {"more than one line"}));
    EXPECT_TRUE(status_with({}, password_file(std::string(70'000, 'a'))).ends(64, {"64 KiB"}));
    EXPECT_TRUE(status_with({}, {"--password-file", "/no/such"}).ends(64, {"No such file"}));
    EXPECT_TRUE(status_with({}, {"--password-file", ""}).ends(64, {"No such file"}));
    EXPECT_TRUE(status_with({}, {"--password-file", "/"}).ends(64, {"directory"}));
}

TEST_F(CommandStart, APasswordFileThatIsRenewedIsReadAgain) {
    redis({"ACL", "SETUSER", "jobs", "on", ">first", "allkeys", "allchannels", "+@all"});
    const Program watch = redlock(Words{"watch", "k", "--url", "redis://jobs@" + redis.address()} +
                                  password_file("first\n"));
    ASSERT_TRUE(watch.prints("free"));
    redis({"ACL", "SETUSER", "jobs", ">second"});
    password_file("second\n");
    redis({"ACL", "SETUSER", "jobs", "<first"});
    redis({"CLIENT", "KILL", "USER", "jobs"});
    redis({"SET", "k", "after"});
    EXPECT_TRUE(watch.prints("after"));
}

TEST_F(CommandStart, MapAddressLeadsToAnAnnouncedAddressThatIsOutOfReach) {
    const Port inner;
    const std::string announced = "127.0.0.1:" + std::to_string(inner.number());
    const auto node = whole_cluster({"cluster-announce-ip 127.0.0.1",
                                     "cluster-announce-port " + std::to_string(inner.number())});
    const auto mapped = [&](const std::string& rule) {
        return run("echo ran", {"-n", "--url", node->url(), "--map-address", "[::1]:1=[::1]",
                                "--map-address", rule});
    };
    EXPECT_TRUE(mapped(announced + '=' + node->address()).ends(0, {"ran"}));
    EXPECT_TRUE(mapped(" 127.0.0.1 = " + node->address()).ends(0, {"ran"}));
    for (const char* const bad : {"a:1", "=b", "a=", "a=b:port", "a:99999=b", "a=redis://b",
                                  "a=b=c", "[::1=b", "::1=b", "[::1]:1=c"}) {
        EXPECT_TRUE(mapped(bad).ends(64, {"--map-address", bad})) << bad;
    }
}

} // namespace programs
