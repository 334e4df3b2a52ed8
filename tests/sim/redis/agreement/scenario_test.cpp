// What random programs do not reach: logins, WAIT, restarts, expiry by itself, and descriptions.

#include "sim/redis/agreement/twins.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

namespace agreement {

class Scenarios : public testing::Test {
protected:
    /// In an array of names and values in turn, the value that follows `name`.
    static std::string field(const Reply& reply, const std::string& name) {
        for (std::size_t index = 0; index + 1 < reply.items.size(); index += 2) {
            if (reply.items[index].text == name) {
                return describe(reply.items[index + 1]);
            }
        }
        return "(none)";
    }

    static void expect_same(const std::pair<Reply, Reply>& replies, const Words& names) {
        for (const std::string& name : names) {
            EXPECT_EQ(field(replies.first, name), field(replies.second, name)) << name;
        }
    }

    /// Makes server 1 a replica of server 0.
    void start_a_pair() {
        twins.start();
        twins.start({"replicaof 127.0.0.1 " + std::to_string(twins.real(0).port())});
        twins.model.replicate(1, 0);
        Link& link = twins.connect(0);
        twins.say(link, {"SET", "k", "first"});
        support::wait_for("a replica", [&] { return twins.real(1)({"GET", "k"}).text == "first"; });
        twins.say(link, {"SET", "k", "second"});
        twins.say(link, {"WAIT", "1", "0"});
    }

    Twins twins;
};

TEST_F(Scenarios, LoginsAreAcceptedAndRefusedAlike) {
    Link& open = twins.connect(twins.start());
    Link& guarded = twins.connect(twins.start({}, {"secret"}));
    for (const Words& words : {Words{"GET", "k"},
                               {"PING"},
                               {"AUTH", "wrong"},
                               {"AUTH", "nobody", "secret"},
                               {"AUTH", "default", "wrong"},
                               {"AUTH", "secret"},
                               {"AUTH", "default", "secret"},
                               {"ASKING"},
                               {"CLUSTER", "SLOTS"},
                               {"SENTINEL", "MYID"},
                               {"CONFIG", "GET", "replica-read-only"},
                               {"CLIENT", "TRACKING", "on", "REDIRECT", "999"}}) {
        twins.say(open, words);
        twins.say(guarded, words);
    }
    EXPECT_EQ(twins.say(guarded, {"PING"}).text, "PONG");
}

TEST_F(Scenarios, AWaitEndsWithTheReplicaOrItsTimeoutAndHoldsUpWhatIsBehindIt) {
    start_a_pair();
    Link& writer = twins.connect(0);
    twins.freeze(1);
    twins.say(writer, {"SET", "k", "third"});
    twins.send_to_both(writer, {"WAIT", "1", "50"});
    twins.send_to_both(writer, {"GET", "k"});
    support::wait_for("the WAIT", [&] { return twins.real(0).info("blocked_clients") == "1"; });
    twins.run_timers(51'000);
    twins.send_to_both(writer, {"WAIT", "1", "0"});
    twins.resume(1);
    twins.settle();
    EXPECT_TRUE(twins.model.caught_up(1));
    twins.check_silence();
}

TEST_F(Scenarios, AWaitAfterAReadCoversTheWritesOfOthersOnlyBeforeRedis8) {
    start_a_pair();
    Link& reader = twins.connect(0);
    twins.freeze(1);
    twins.say(twins.connect(0), {"SET", "k", "third"});
    twins.say(reader, {"GET", "k"});
    EXPECT_EQ(twins.say(reader, {"WAIT", "0", "0"}).number, real_version() == Version::v8 ? 1 : 0);
}

TEST_F(Scenarios, AMasterThatIsDemotedEndsEachWaitAndRefusesWrites) {
    start_a_pair();
    Link& waiter = twins.connect(0);
    Link& other = twins.connect(0);
    twins.send_to_both(waiter, {"WAIT", "2", "0"});
    support::wait_for("the WAIT", [&] { return twins.real(0).info("blocked_clients") == "1"; });
    twins.real(1)({"REPLICAOF", "NO", "ONE"});
    twins.real(0)({"REPLICAOF", "127.0.0.1", std::to_string(twins.real(1).port())});
    twins.model.promote(1);
    twins.model.replicate(0, 1);
    EXPECT_TRUE(twins.say(other, {"DEL", "k"}).text.starts_with("READONLY"));
    EXPECT_TRUE(waiter.closed);
    twins.say(other, {"WAIT", "1", "0"});
    expect_same(twins.ask(other, {"HELLO"}), {"role", "mode", "proto", "id"});
}

TEST_F(Scenarios, ARestartForgetsScriptsAndWhatWasNotSaved) {
    Link& before = twins.connect(twins.start());
    twins.clock.stop();
    const std::string digest = twins.say(before, {"SCRIPT", "LOAD", "return 1"}).text;
    twins.say(before, {"SET", "saved", "v", "PX", "9000"});
    twins.say(before, {"SET", "brief", "v", "PX", "10"});
    twins.real(0)({"SAVE"});
    twins.model.save(0);
    twins.say(before, {"SET", "unsaved", "v"});
    twins.clock.move(20'000);
    twins.real(0).restart();
    twins.model.start(0, sim::redis::Data::saved);
    Link& after = twins.connect(0);
    EXPECT_EQ(twins.say(after, {"PTTL", "saved"}).number, 8980);
    EXPECT_EQ(twins.say(after, {"EXISTS", "unsaved", "brief"}).number, 0);

    twins.say(after, {"EVALSHA", digest, "0"});
}

TEST_F(Scenarios, AKeyThatNobodyReadsExpiresAndItsTrackerIsTold) {
    Link& listener = twins.connect(twins.start());
    Link& reader = twins.connect(0);
    twins.clock.stop();
    twins.real(0)({"DEBUG", "SET-ACTIVE-EXPIRE", "1"});
    twins.say(listener, {"SUBSCRIBE", "__redis__:invalidate"});
    twins.say(reader, {"CLIENT", "TRACKING", "on", "REDIRECT", std::to_string(listener.id)});
    twins.say(reader, {"SET", "k", "v", "PX", "100"});
    twins.say(reader, {"PTTL", "k"});
    twins.run_timers(101'000);
    EXPECT_TRUE(twins.model.keys(0).empty());
    twins.check_silence();
}

TEST_F(Scenarios, AScanInPagesFindsTheSameKeys) {
    Link& link = twins.connect(twins.start());
    for (int index = 0; index < 60; ++index) {
        const std::string key = (index % 2 == 0 ? "lock:" : "other:") + std::to_string(index);
        twins.say(link, index % 3 == 0 ? Words{"ZADD", key, "1", "m"} : Words{"SET", key, "v"});
    }
    const auto scan = [](const auto& ask) {
        std::set<std::string> found;
        std::string cursor = "0";
        do {
            const auto page =
                ask({"SCAN", cursor, "MATCH", "l?ck:*", "COUNT", "7", "TYPE", "zset"});
            cursor = page.items.at(0).text;
            for (const auto& key : page.items.at(1).items) {
                found.insert(key.text);
            }
        } while (cursor != "0");
        return found;
    };
    const auto modelled = scan([&](const Words& words) { return twins.model.execute(0, words); });
    EXPECT_EQ(modelled, scan([&](const Words& words) { return twins.real(0)(words); }));
    EXPECT_EQ(modelled.size(), 10U);
}

TEST_F(Scenarios, SentinelsDescribeTheirGroupAlike) {
    const support::Deployment group{support::Deployment::Shape::sentinel};
    for (support::Redis* const server : group.servers()) {
        twins.pair(*server);
    }
    for (support::Redis* const sentinel : group.sentinels()) {
        twins.pair(*sentinel, true);
    }
    twins.model.replicate(1, 0);
    twins.model.monitor("mymaster", 0, {2, 3, 4});
    Link& link = twins.connect(2);
    twins.say(link, {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"});
    twins.say(link, {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "another"});
    twins.say(link, {"SENTINEL", "MASTER", "another"});
    twins.say(link, {"EVAL", "return 1", "0"});
    twins.say(link, {"CLUSTER", "SLOTS"});
    expect_same(twins.ask(link, {"HELLO"}), {"mode", "role"});
    expect_same(
        twins.ask(link, {"SENTINEL", "MASTER", "mymaster"}),
        {"name", "ip", "port", "config-epoch", "num-slaves", "num-other-sentinels", "quorum"});
    for (const char* const question : {"REPLICAS", "SENTINELS"}) {
        const auto addresses = [](const Reply& rows) {
            std::set<std::string> found;
            for (const Reply& row : rows.items) {
                found.insert(field(row, "ip") + ':' + field(row, "port"));
            }
            return found;
        };
        const auto [modelled, real] = twins.ask(link, {"SENTINEL", question, "mymaster"});
        EXPECT_EQ(addresses(modelled), addresses(real));
    }
}

} // namespace agreement
