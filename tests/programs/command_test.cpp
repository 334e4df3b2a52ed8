#include "programs/program.hpp"

#include "support/deployment.hpp"

#include <csignal>

namespace programs {

class Command : public WithCommand {};

TEST_F(Command, RunIsSilentAndPassesOnItsJobsArgumentsAndStatus) {
    Program job = redlock({"run", "k", "--", "sh", "-c", R"(printf '%s|' "$@"; exit 7)", "sh",
                           "[a,b]", "--ttl", "--", "", "$HOME *"});
    EXPECT_TRUE(job.ends(7));
    EXPECT_EQ(job.output(), "[a,b]|--ttl|--||$HOME *|");
    EXPECT_FALSE(held());
    EXPECT_TRUE(run("kill -USR1 $$").ends(128 + SIGUSR1));
}

TEST_F(Command, AJobThatCannotStartSaysWhyAndFreesTheLock) {
    EXPECT_TRUE(redlock({"run", "k", "--", "no-such-job"}).ends(127, {"no-such-job"}));
    EXPECT_TRUE(redlock({"run", "k", "--", "/dev/null"}).ends(126, {"Permission denied"}));
    EXPECT_FALSE(held());
}

TEST_F(Command, FencesRiseAndAPermitInheritsNone) {
    Program first = run("echo $REDLOCK_FENCE");
    ASSERT_TRUE(first.ends(0));
    Program second = run("echo $REDLOCK_FENCE", {"--shared"});
    ASSERT_TRUE(second.ends(0));
    EXPECT_GT(std::stoull(second.output()), std::stoull(first.output()));
    EXPECT_TRUE(redlock({"run", "outer", "--", binary, "run", "--permits", "2", "k", "--", "sh",
                         "-c", "echo ${REDLOCK_FENCE-none}"})
                    .ends(0, {"none"}));
}

TEST_F(Command, TheJobIsToldTheKeyOfTheInnermostLock) {
    EXPECT_TRUE(
        redlock({"run", "outer", "--", binary, "run", "a key", "-c", "echo \"<$REDLOCK_KEY>\""})
            .ends(0, {"<a key>"}));
}

TEST_F(Command, ABusyLockRunsNothingOrIsWaitedFor) {
    Program holder = run(idle);
    ASSERT_TRUE(holder.prints("started"));
    Program impatient = run("echo ran", {"--no-wait"});
    EXPECT_TRUE(impatient.ends(75));
    EXPECT_EQ(impatient.output(), "");
    EXPECT_TRUE(run("exit 0", {"--wait", " 0.2 S"}).ends(75, {"busy", "held by"}));

    Program patient = run("echo ran");
    ASSERT_TRUE(eventually([&] { return keys("k:redlock:queue:*") == 1; }));
    ::kill(holder.process().id(), SIGTERM);
    EXPECT_TRUE(patient.ends(0));
    EXPECT_EQ(patient.output(), "ran\n");
}

TEST_F(Command, SharedJobsRunTogetherAndPermitsUpToTheirNumber) {
    for (const Words& kind : {Words{"--shared"}, Words{"--permits", "2"}}) {
        const Program first = run(idle, kind);
        const Program second = run(idle, kind);
        ASSERT_TRUE(first.prints("started") && second.prints("started"));
        const bool shared = kind.size() == 1;
        EXPECT_TRUE(run("exit 0", kind + Words{"--no-wait"}).ends(shared ? 0 : 75));
        EXPECT_TRUE(run("exit 0", {"--no-wait"}).ends(75));
        EXPECT_TRUE(redlock({"status", "k"}).ends(0, {shared ? "2 readers" : "2 permits"}));
        EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"released"}));
    }
}

TEST_F(Command, InterruptedWhileItWaitsItRunsNothingAndLeavesTheQueue) {
    redis({"SET", "k", "another's"});
    for (const int signal : {SIGTERM, SIGUSR1}) {
        Program waiter = run("echo ran");
        ASSERT_TRUE(eventually([&] { return keys("k:redlock:queue:*") == 1; }));
        const Stopwatch watch;
        ::kill(waiter.process().id(), signal);
        EXPECT_TRUE(waiter.ends(128 + signal));
        EXPECT_LT(watch.ms(), 1'500);
        EXPECT_EQ(keys("*"), 1);
        EXPECT_EQ(waiter.output(), "");
    }
}

TEST_F(Command, StatusShowsHoldersAndEscapesWhatItPrints) {
    redis({"SET", "[a,b]", "\x1b[2J\"\xc3\xa9\xff\xf0\x9f\x94\x92"});
    redis({"SET", "k", "mine", "PX", "90000"});
    const Program waiter = run("exit 0", {"--owner", "web2"});
    ASSERT_TRUE(eventually([&] { return keys("k:redlock:queue:*") == 1; }));
    EXPECT_TRUE(redlock({"status", "k", "[a,b]", "run", "--", "-x"})
                    .ends(0, {R"("k": held by "mine", )", "s left, 1 waiter\n", R"("run": free)",
                              R"("[a,b]": held by "\u001b[2J\"\u00e9\ufffd\ud83d\udd12", never)",
                              R"("-x": free)"}));
    redis({"PERSIST", "k"});
    Program json = redlock({"status", "--json", "k", "a\nb"});
    EXPECT_TRUE(json.ends(0));
    EXPECT_EQ(json.output(), R"([
  {"key": "k", "held": true, "kind": "exclusive", "token": "mine", "holders": 1, "ttl_ms": null, "waiters": 1, "owner": null, "reserved": false, "limit": null, "waiting": ["web2"], "age_ms": null, "holds": [{"token": "mine", "owner": null, "ttl_ms": null, "permits": 1, "age_ms": null}]},
  {"key": "a\u000ab", "held": false, "kind": null, "token": null, "holders": 0, "ttl_ms": null, "waiters": 0, "owner": null, "reserved": false, "limit": null, "waiting": [], "age_ms": null, "holds": []}
]
)");
}

TEST_F(Command, ReleaseNeedsForceServesTheNextWaiterAndSparesOtherData) {
    redis({"SET", "k", "stuck"});
    Program waiter = run("echo ran");
    EXPECT_TRUE(redlock({"release", "k"}).ends(64, {"--force"}));
    EXPECT_EQ(redis({"GET", "k"}).text, "stuck");
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"released", "stuck"}));
    EXPECT_TRUE(waiter.ends(0, {"ran"}));
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"was free"}));
    redis({"RPUSH", "k", "an order"});
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(70, {"not a lock"}));
    EXPECT_TRUE(held());
}

TEST_F(Command, BadUsageNamesItsCauseAndHelpListsTheExitCodes) {
    const std::vector<std::pair<Words, std::string>> cases{
        {{}, "run, status and release"},
        {{"lock", "k"}, "lock"},
        {{"run", "k", "true"}, "then --"},
        {{"run", "k", "--"}, "COMMAND"},
        {{"run", "--", "true"}, "KEY"},
        {{"run", "", "--", "true"}, "key is empty"},
        {{"run", "--tll=5s", "k", "--", "true"}, "--tll"},
        {{"run", "--ttl", "soon", "k", "--", "true"}, "1h30m"},
        {{"run", "--ttl", "3 weeks", "k", "--", "true"}, "units"},
        {{"run", "--ttl", "0", "k", "--", "true"}, "ttl must be"},
        {{"run", "--wait", "1s", "--no-wait", "k", "--", "true"}, "excludes"},
        {{"run", "--shared", "--permits", "2", "k", "--", "true"}, "excludes"},
        {{"run", "--permits", "0", "k", "--", "true"}, "--permits"},
        {{"run", "--hold-at-least", "a while", "k", "--", "true"}, "--hold-at-least"},
        {{"run", "k", "-c", "true", "--", "true"}, "not both"},
        {{"run", "k", "-c", "echo", "hello"}, "-c 'shell text'"},
        {{"run", "k", "-c", ""}, "empty"},
        {{"list", "job:1", "job:2"}, "in quotes"},
        {{"list", ""}, "pattern is empty"},
        {{"watch"}, "KEY"},
        {{"watch", "a", "b"}, "one KEY"},
        {{"check", "--insecure", "--cacert", "file"}, "excludes"},
        {{"status"}, "KEY"},
        {{"status", "--url", "http://nowhere", "k"}, "redis://"},
        {{"release", "--force", "a", "b"}, "one KEY"},
        {{"release", "k"}, "--token"},
        {{"release", "--token", " ", "k"}, "empty"},
        {{"release", "--token", "", "k"}, "empty"},
        {{"release", "--token", "t", "--force", "k"}, "excludes"},
    };
    for (const auto& [words, cause] : cases) {
        EXPECT_TRUE(redlock(words).ends(64, {cause}));
    }
    EXPECT_EQ(keys("*"), 0);
    const Words codes{"64 ", "69 ", "75 ", "76 ", "77 ", "78 "};
    EXPECT_TRUE(redlock({"--help"}).ends(0, codes));
    EXPECT_TRUE(redlock({"run", "--help"}).ends(0, codes + Words{"KEY -- COMMAND", "--no-wait"}));
}

TEST_F(Command, UnreachableAndDeniedHaveTheirOwnCodesAndShowNoPassword) {
    redis({"CONFIG", "SET", "requirepass", "right"});
    Program denied = run("echo ran", {"--url", "redis://:hunter2@" + redis.address()});
    EXPECT_TRUE(denied.ends(77, {redis.address()}));
    EXPECT_FALSE(has(denied.output(), "hunter2"));
    EXPECT_TRUE((Program{
        {"env", "REDLOCK_PASSWORD=right", binary, "status", "--url", redis.url(),
         "k"}}.ends(0, {"free"})));
    redis.kill();
    EXPECT_TRUE(run("exit 0").ends(69, {redis.address(), "refused"}));
}

TEST_F(Command, RepeatedUrlsMakeAQuorum) {
    Redis second;
    Redis third;
    const Words urls{"--url", redis.url(), "--url", second.url(), "--url", third.url()};
    third.kill();
    const Program job = run(idle, urls);
    ASSERT_TRUE(job.prints("started"));
    EXPECT_TRUE(held());
    EXPECT_EQ(second({"GET", "k"}).text, redis({"GET", "k"}).text);
    EXPECT_TRUE(run("exit 0", urls + Words{"--permits", "2"}).ends(64, {"quorum"}));
}

TEST_F(Command, ItWorksThroughSentinelsOverTls) {
    const auto certificates = std::make_shared<const Certificates>();
    const Deployment deployment{Deployment::Shape::sentinel, {"pw", certificates}};
    const Words start{"env",   "REDLOCK_SENTINEL_PASSWORD=" + deployment.sentinel_password(),
                      binary,  "run",
                      "--url", deployment.urls().front()};
    const Words job{"k", "--", "echo", "ran"};
    const Words files{"--cacert",   certificates->authority(),
                      "--cert",     certificates->certificate(),
                      "--cert-key", certificates->key()};
    EXPECT_TRUE(Program{start + files + job}.ends(0, {"ran"}));
    EXPECT_TRUE(Program{start + job}.ends(77, {"certificate"}));
}

} // namespace programs
