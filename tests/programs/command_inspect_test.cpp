// What the command shows an operator: `status`, `release`, `list`, `watch` and `check`.

#include "programs/program.hpp"

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>

#include <csignal>
#include <regex>

namespace programs {

class CommandInspect : public WithCommand {};

TEST_F(CommandInspect, AKeyKeptForAFrozenWaiterIsShownAsReserved) {
    // A real reservation lasts for a second, so the test writes one that lasts.
    redis({"SET", "k", "next " + std::string(32, 'a') + "+web2", "PX", "60000"});
    Program status = redlock({"status", "k"});
    EXPECT_TRUE(status.ends(0, {R"("k": reserved for "web2")"}));
    EXPECT_FALSE(has(status.output(), "next "));
    EXPECT_TRUE(redlock({"status", "--json", "k"}).ends(0, {R"("web2", "reserved": true)"}));
    EXPECT_TRUE(redlock({"list"}).ends(0, {"exclusive (reserved)  web2"}));
}

TEST_F(CommandInspect, APatternThatWasTakenAsAKeyPointsToList) {
    const redlock::Guard held = redlock::Mutex{redlock::Client{redis.url()}, "job:1"}.acquire();
    EXPECT_TRUE(redlock({"status", "job:*"}).ends(0, {"free", "redlock list"}));
    EXPECT_TRUE(redlock({"release", "--force", "job:*"}).ends(0, {"was free", "redlock list"}));
    EXPECT_TRUE(redlock({"watch", "job:*"}).prints("redlock list"));
    Program plain = redlock({"status", "job:2"});
    EXPECT_TRUE(plain.ends(0));
    EXPECT_EQ(plain.output(), "\"job:2\": free\n");
}

TEST_F(CommandInspect, ReleaseSaysWhenWhatItRemovedWasNotOurs) {
    redis({"SET", "k", "a session"});
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"not a redlock token", "a session"}));
    const Program job = run(idle, {"--owner", "web1"});
    ASSERT_TRUE(job.prints("started"));
    EXPECT_TRUE(redlock({"release", "--force", "k"}).ends(0, {"released; was held by", "web1"}));
}

TEST_F(CommandInspect, ListIsAnAlignedTableOrOneJsonDocument) {
    const redlock::Client client{redis.url()};
    redlock::Mutex mutex{client, "k", {.owner = "web1"}};
    const redlock::Guard held = mutex.acquire();
    const redlock::Guard reader =
        redlock::SharedMutex{client, "job:\x1b\xff", {.owner = "a b"}}.acquire_shared();
    const redlock::Guard permits =
        redlock::Semaphore{client, "job:uploads", 3, {.owner = "web3"}}.acquire_many(2);
    redis({"SET", "job:data", "not a lock"});
    const Program waiter = run("exit 0", {"--owner", "web2"});
    ASSERT_TRUE(eventually([&] { return mutex.holder()->waiters == 1; }));

    Program table = redlock({"list"});
    ASSERT_TRUE(table.ends(0));
    EXPECT_EQ(std::regex_replace(table.output(), std::regex{R"(\d\d\.\ds)"}, "NN.Ns"),
              R"(KEY                 KIND         OWNER  AGE  LEFT   WAITING
"job:\u001b\ufffd"  shared 1     "a b"  -    NN.Ns  -
job:uploads         permits 2/3  web3   -    NN.Ns  -
k                   exclusive    web1   -    NN.Ns  web2
)");
    Program json = redlock({"list", "--json", "*[^s]"});
    ASSERT_TRUE(json.ends(0));
    EXPECT_TRUE(json_is(json.output(),
                        "[(o.get('key_hex'), o['owner'], o['waiting']) for o in data]",
                        "[('6a6f623a1bff', 'a b', []), (None, 'web1', ['web2'])]"));
}

TEST_F(CommandInspect, AnEmptyListSaysSo) {
    EXPECT_TRUE(redlock({"list", "job"}).ends(0, {"no lock matches", "end it in *"}));
    Program json = redlock({"list", "--json"});
    EXPECT_TRUE(json.ends(0));
    EXPECT_EQ(json.output(), "[]\n");
}

TEST_F(CommandInspect, WatchPrintsALineForEachChangeOfHolder) {
    Program text = redlock({"watch", "k"});
    Program json = redlock({"watch", "--json", "k"});
    const auto both_have = [&](std::size_t count) {
        return eventually(
            [&] { return text.lines().size() == count && json.lines().size() == count; });
    };
    ASSERT_TRUE(both_have(1));
    redis({"SET", "k", "first\n"});
    ASSERT_TRUE(both_have(2));
    redis({"PEXPIRE", "k", "100"});
    ASSERT_TRUE(both_have(3));
    ::kill(text.process().id(), SIGTERM);
    EXPECT_TRUE(text.ends(128 + SIGTERM));
    const std::regex time{R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"};
    EXPECT_EQ(std::regex_replace(text.output(), time, "TIME"), R"(TIME "k": free
TIME "k": held by "first\u000a", never expires, 0 waiters
TIME "k": free
)");
    EXPECT_TRUE(json_is(json.lines()[1], "data['time'][-1], data['held'], repr(data['token'])",
                        R"(Z True 'first\n')"));
}

TEST_F(CommandInspect, WatchRidesOutAnOutageButEndsAtARefusal) {
    Program watch = redlock({"watch", "k"});
    ASSERT_TRUE(watch.prints("free"));
    redis.kill();
    ASSERT_TRUE(watch.prints("requests are failing"));
    redis.start();
    redis({"SET", "k", "after"});
    ASSERT_TRUE(watch.prints("after"));
    redis({"ACL", "SETUSER", "default", "resetkeys"});
    EXPECT_TRUE(redlock({"watch", "k"}).ends(77, {"permission"}));
}

TEST_F(CommandInspect, WatchEndsWithTheProgramThatReadsIt) {
    Program pipeline{{"sh", "-c", R"("$0" watch --url "$1" k | head -n 1)", binary, redis.url()}};
    EXPECT_TRUE(pipeline.ends(0, {"free"}));
    EXPECT_EQ(pipeline.lines().size(), 1U) << pipeline.output();
}

TEST_F(CommandInspect, CheckFailsOnlyForASeriousFinding) {
    EXPECT_TRUE(redlock({"check"}).ends(0, {"No problem"}));
    EXPECT_TRUE(redlock({"check", "--replicas", "1"}).ends(78, {"error: ", "replica"}));
    redis({"ACL", "SETUSER", "default", "resetchannels"});
    EXPECT_TRUE(redlock({"check", "k"}).ends(0, {"warning: ", "No serious problem"}));
    redis({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"});
    EXPECT_TRUE(redlock({"check"}).ends(78, {"danger: " + redis.address(), "noeviction"}));
    Program json = redlock({"check", "--json"});
    ASSERT_TRUE(json.ends(78));
    EXPECT_TRUE(json_is(json.output(), "[sorted(o) for o in data if o['severity'] == 'danger']",
                        "[['problem', 'remedy', 'server', 'severity']]"));
    redis.kill();
    EXPECT_TRUE(redlock({"check"}).ends(69, {redis.address()}));
}

} // namespace programs
