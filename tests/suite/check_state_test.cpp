// Client::check() in the states in which no lock can be had, or two can.

#include "suite/findings.hpp"
#include "suite/names.hpp"
#include "support/sentinels.hpp"
#include "support/twemproxy.hpp"

namespace suite {

class CheckState : public Check {
protected:
    static constexpr auto brief = 500ms;
};

TEST_F(CheckState, ReplicasThatAreConnectedButFrozenAreAnError) {
    const auto one = replica_of(redis);
    const auto two = replica_of(redis);
    const Client client{redis.url()};
    const Client blind = as_user({"~*", "&*", "+@all", "-info", "-config"});
    redis({"ACL", "SETUSER", "confined", "on", ">pw", "~locks:*", "+@all"});
    const Client confined{"redis://confined:pw@" + redis.address()};
    one->freeze();
    two->freeze();
    EXPECT_TRUE(finds(client.check({.replicas = 1, .io_timeout = 900ms}), Severity::error,
                      {"0 of 1 replicas"}));
    redis({"CONFIG", "SET", "min-replicas-to-write", "1"});
    redis({"CONFIG", "SET", "min-replicas-max-lag", "1"});
    wait_for("the replicas to lag", [&] { return redis.info("min_slaves_good_slaves") == "0"; });
    for (const Client& each : {client, blind, confined}) {
        EXPECT_TRUE(finds(each.check(), Severity::error, {"min-replicas-to-write"}));
    }
}

TEST_F(CheckState, AServerThatAnswersEveryWriteWithAnErrorIsAnError) {
    const Client client{proxy().url()};
    for (const std::string error :
         {"LOADING Redis is loading", "BUSY Redis is busy", "MISCONF Errors writing",
          "CLUSTERDOWN The cluster is down", "READONLY You can't", "ERR daily limit exceeded"}) {
        proxy().answer("\r\nSET\r\n", '-' + error + "\r\n");
        EXPECT_TRUE(finds(client.check(), Severity::error, {error}));
    }
}

TEST_F(CheckState, AServerThatIsStuckInAScriptIsAnError) {
    const Client client{redis.url()};
    redis({"CONFIG", "SET", "lua-time-limit", "10"});
    auto script = std::async(std::launch::async, [&] {
        redis({"EVAL", "while true do end", "0"});
    });
    wait_for("the script", [&] { return redis({"PING"}).text.starts_with("BUSY"); });
    const Findings findings = client.check();
    redis({"SCRIPT", "KILL"});
    EXPECT_TRUE(finds(findings, Severity::error, {"BUSY"}));
}

TEST_F(CheckState, AServerWhoseWritesArePausedIsAnError) {
    const Client client{redis.url(), {.connect_timeout = brief, .lazy = true}};
    redis({"CLIENT", "PAUSE", "60000", "WRITE"});
    EXPECT_TRUE(finds(client.check({.io_timeout = brief}), Severity::error, {"no reply"}));
}

TEST_F(CheckState, AProxyWhoseServerIsDeadIsAnError) {
    const Twemproxy twemproxy{{&redis}};
    const Client client{twemproxy.url()};
    redis.kill();
    EXPECT_TRUE(finds(client.check(), Severity::error, {"proxy got no answer"}));
}

TEST_F(CheckState, AKeyThatHoldsLastingDataIsAnError) {
    redis({"RPUSH", "k", "an order"});
    EXPECT_TRUE(finds(Client{redis.url()}.check({}, "k"), Severity::error, {"never expires"}));
    redis({"SET", "redlock", "data"});
    EXPECT_EQ(told(Client{redis.url()}.check()), "");
}

TEST_F(CheckState, AServerThatIsTooFarForTheOptionsIsAnError) {
    const Client client{proxy().url()};
    proxy().delay(Direction::replies, 30ms);
    EXPECT_TRUE(finds(client.check({.ttl = 20ms}), Severity::error, {"round trip", "ttl"}));
    EXPECT_TRUE(
        finds(client.check({.io_timeout = 20ms}), Severity::error, {"round trip", "io_timeout"}));
}

TEST_F(CheckState, AUrlThatALazyClientCannotUseIsAnError) {
    const Redis other;
    const Client two{redis.url() + ',' + other.address(), {.lazy = true}};
    EXPECT_TRUE(finds(two.check(), Severity::error, {"one Cluster"}));
    const Client twice = Client::quorum({redis.url(), proxy().url(), other.url()}, {.lazy = true});
    EXPECT_TRUE(finds(twice.check(), Severity::error, {"same server"}));
}

TEST_F(CheckState, AClientThatIsShutDownIsAnError) {
    const Client client{redis.url()};
    client.shutdown(0s);
    EXPECT_TRUE(finds(client.check(), Severity::error, {"shut down"}));
}

TEST_F(CheckState, AQuorumNeedsAMajorityThatTakesWrites) {
    const Redis second;
    const Redis third;
    const Client client = Client::quorum({redis.url(), second.url(), third.url()});
    second({"CONFIG", "SET", "min-replicas-to-write", "1"});
    third({"CONFIG", "SET", "min-replicas-to-write", "1"});
    EXPECT_TRUE(finds(client.check(), Severity::error, {"no lock can be had", "1 of 3"}));
}

TEST_F(CheckState, AClusterThatLacksSlotsIsAnError) {
    const auto node = whole_cluster({"cluster-require-full-coverage no"});
    (*node)({"CLUSTER", "DELSLOTS", "1", "2"});
    EXPECT_TRUE(finds(Client{node->url()}.check(), Severity::error, {"2 slots"}));
    (*node)({"CONFIG", "SET", "cluster-require-full-coverage", "yes"});
    (*node)({"CLUSTER", "DELSLOTS", "3"});
    wait_for("the Cluster to stop", [&] {
        return (*node)({"GET", "k"}).text.starts_with("CLUSTERDOWN");
    });
    EXPECT_TRUE(finds(Client{node->url()}.check(), Severity::error, {"CLUSTERDOWN"}));
}

TEST_F(CheckState, ADirectClientOfANodeThatLacksTheKeyIsAnError) {
    const Client client{proxy().url(), {.direct = true}};
    proxy().answer("\r\nSET\r\n", "-MOVED 7629 " + redis.address() + "\r\n");
    EXPECT_TRUE(finds(client.check({}, "k"), Severity::error, {"follows no redirect"}));
}

TEST_F(CheckState, AFullServerIsAnErrorEvenForAUserWhoMayNotUseTheProbesKey) {
    const Client confined = as_user({"~locks:*", "&*", "+@all"});
    redis({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(finds(confined.check(), Severity::error, {"maxmemory"}));
}

TEST_F(CheckState, AUserWhoMayOnlyReadTheKeyIsAnError) {
    const bool has_read_patterns = !redis.info("redis_version").starts_with("6.");
    const Client reader = has_read_patterns ? as_user({"%R~*", "&*", "+@all"})
                                            : as_user({"~*", "&*", "+@all", "-@write"});
    EXPECT_TRUE(
        finds(reader.check({}, "k"), Severity::error, {has_read_patterns ? "\"k\"" : "SET"}));
}

TEST_F(CheckState, AMasterThatNeitherSentinelsNorReplicasConfirmIsAnError) {
    const auto replica = replica_of(redis);
    const auto sentinel = sentinel_of(redis.port());
    await_acquaintance(*sentinel, 1, 1);
    const Client client{sentinel_url({sentinel->address()})};
    EXPECT_TRUE(eventually(
        [&] {
            return finds(Client{redis.url()}.check(), Severity::warning, {"redis+sentinel://"});
        },
        5s));
    sentinel->kill();
    replica->kill();
    std::this_thread::sleep_for(300ms); // The sentinel's word is trusted for 200 ms.
    EXPECT_TRUE(finds(client.check({.io_timeout = 900ms}), Severity::error, {"0 of 1 replicas"}));
}

TEST_F(CheckState, AnAddressThatLeadsToSeveralServersIsADanger) {
    const Redis other;
    const Name name{{redis.port(), other.port()}};
    EXPECT_TRUE(finds(Client{name.url()}.check(), Severity::danger, {"different servers"}));
    const Name alias{{redis.port(), proxy().port()}};
    EXPECT_EQ(told(Client{alias.url()}.check()), "");

    const Client client{proxy().url()};
    proxy().alternate_with(other.port());
    EXPECT_TRUE(finds(client.check(), Severity::danger, {proxy().address(), "different servers"}));
}

TEST_F(CheckState, AnAddressThatHasLeftTheClientsConnectionsBehindIsADanger) {
    const Redis other;
    const Client client{proxy().url()};
    proxy().lead_to(other.port());
    EXPECT_TRUE(finds(client.check(), Severity::danger, {"different servers"}));
}

} // namespace suite
