// The model alone, in states that real servers pass through too quickly to be compared.

#include "sim/redis/resp.hpp"
#include "sim/redis/servers.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace sim::redis {

class Lag : public testing::Test, private Host {
protected:
    Lag() {
        for (int port = 7000; port < 7003; ++port) {
            servers.add({.port = port});
        }
    }

    void deliver_all() {
        for (; !in_transit_.empty(); in_transit_.pop_front()) {
            in_transit_.front()();
        }
    }

    void pass(std::int64_t microseconds) {
        now_ += microseconds;
        while (!timers_.empty() && timers_.begin()->first <= now_) {
            timers_.extract(timers_.begin()).mapped()();
        }
    }

    std::string say(ServerId server, const Words& words) {
        return describe(servers.execute(server, words));
    }

    Servers servers{*this};
    std::vector<Cause> causes;
    std::string sent;

private:
    std::int64_t wall_clock(ServerId /*server*/) override { return now_; }
    void after(ServerId /*server*/, std::int64_t delay, std::function<void()> then) override {
        timers_.emplace(now_ + delay, std::move(then));
    }
    std::uint64_t roll(std::uint64_t bound) override { return bound - 1; }
    void send(ConnectionId /*connection*/, std::string_view bytes) override { sent += bytes; }
    void hang_up(ConnectionId /*connection*/) override { sent += "(closed)"; }
    void carry(ServerId /*from*/, ServerId /*to*/, std::function<void()> arrive) override {
        in_transit_.push_back(std::move(arrive));
    }
    void changed(const Change& change) override { causes.push_back(change.cause); }

    std::int64_t now_ = 1'800'000'000'000'000;
    std::deque<std::function<void()>> in_transit_;
    std::multimap<std::int64_t, std::function<void()>> timers_;
};

TEST_F(Lag, APromotedReplicaLosesWhatHadNotReachedItAndSoDoesItsOldMaster) {
    servers.replicate(1, 0);
    say(0, {"SET", "k", "early"});
    deliver_all();
    EXPECT_TRUE(servers.caught_up(1));
    say(0, {"SET", "k", "late"});
    EXPECT_FALSE(servers.caught_up(1));
    servers.promote(1);
    deliver_all();
    EXPECT_EQ(say(1, {"GET", "k"}), "early");
    servers.replicate(0, 1);
    EXPECT_EQ(say(0, {"GET", "k"}), "late");
    deliver_all();
    EXPECT_EQ(say(0, {"GET", "k"}), "early");
}

TEST_F(Lag, AMasterThatRestartsEmptyLoadsAndThenEmptiesItsReplica) {
    servers.replicate(1, 0);
    say(0, {"SET", "k", "v"});
    deliver_all();
    servers.stop(0);
    EXPECT_FALSE(servers.connect(0, 1));
    servers.start(0, Data::none, 5000);
    deliver_all();
    EXPECT_TRUE(say(0, {"GET", "k"}).starts_with("-LOADING"));
    EXPECT_EQ(say(1, {"GET", "k"}), "v");
    pass(5000);
    deliver_all();
    EXPECT_EQ(say(0, {"GET", "k"}), "(nil)");
    EXPECT_EQ(say(1, {"GET", "k"}), "(nil)");
}

TEST_F(Lag, AReplicaThatHasBeenSilentForTenSecondsNoLongerCounts) {
    servers.settings(0).min_replicas_to_write = 1;
    servers.replicate(1, 0);
    deliver_all();
    EXPECT_EQ(say(0, {"SET", "k", "v"}), "+OK");
    pass(11'000'000);
    EXPECT_TRUE(say(0, {"SET", "k", "v"}).starts_with("-NOREPLICAS"));
    deliver_all();
    EXPECT_EQ(say(0, {"SET", "k", "v"}), "+OK");
}

TEST_F(Lag, AKeyIsHiddenOnTimeAndRemovedLateAndAScriptIsOneChange) {
    say(0, {"EVAL", "redis.call('SET', 'k', 'a') redis.call('SET', 'k', 'b', 'PX', 10)", "0"});
    pass(10'999);
    EXPECT_NE(servers.find(0, "k"), nullptr);
    pass(1);
    EXPECT_EQ(servers.find(0, "k"), nullptr);
    EXPECT_EQ(servers.keys(0).size(), 1U);
    pass(servers.settings(0).lateness);
    EXPECT_EQ(causes, (std::vector{Cause::command, Cause::expiry}));
}

TEST_F(Lag, AClustersOldMasterServesItsSlotsUntilItHearsOfTheFailover) {
    servers.replicate(1, 0);
    servers.form_cluster({0});
    deliver_all();
    servers.fail_over(1);
    EXPECT_EQ(say(0, {"SET", "k", "old", "NX"}), "+OK");
    EXPECT_EQ(say(1, {"SET", "k", "new", "NX"}), "+OK");
    servers.gossip(0);
    EXPECT_EQ(say(0, {"GET", "k"}), "-MOVED 7629 127.0.0.1:7001");
    servers.set_cluster_down(1, true);
    EXPECT_TRUE(say(1, {"GET", "k"}).starts_with("-CLUSTERDOWN"));
}

TEST_F(Lag, ANewNodeTakesASlotAndAForgottenOneLeavesTheMap) {
    servers.replicate(1, 0);
    servers.form_cluster({0});
    servers.add_node(2);
    say(0, {"SET", "k", "v"});
    servers.begin_migration(slot_of("k"), 2);
    EXPECT_TRUE(servers.finish_migration(slot_of("k")));
    EXPECT_EQ(say(2, {"GET", "k"}), "v");
    EXPECT_EQ(say(0, {"GET", "k"}), "-ASK 7629 127.0.0.1:7002");
    servers.gossip(0);
    EXPECT_EQ(say(0, {"GET", "k"}), "-MOVED 7629 127.0.0.1:7002");
    EXPECT_NE(say(0, {"CLUSTER", "SLOTS"}).find(":7001"), std::string::npos);
    servers.forget_node(1);
    EXPECT_EQ(say(0, {"CLUSTER", "SLOTS"}).find(":7001"), std::string::npos);
}

TEST_F(Lag, ARequestMayComeByteByByteAndAFullServerTurnsAClientAway) {
    servers.settings(0).max_clients = 1;
    servers.connect(0, 1);
    for (const char byte : encode(texts({"PING"}))) {
        EXPECT_EQ(sent, "");
        servers.receive(1, {&byte, 1});
    }
    servers.connect(0, 2);
    EXPECT_EQ(sent, "+PONG\r\n-ERR max number of clients reached\r\n(closed)");
}

} // namespace sim::redis
