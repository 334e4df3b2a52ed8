// Client::check(): what it finds on servers that are set up wrongly, and that it does no harm.

#include "suite/findings.hpp"
#include "support/sentinels.hpp"
#include "support/twemproxy.hpp"

namespace suite {

TEST_F(Check, APlainServerHasNoFindingAndIsLeftAsItWas) {
    const Client client{redis.url()};
    const Guard guard = Mutex{client, "k"}.acquire();
    const std::string changes = redis.info("rdb_changes_since_last_save");
    const long before = connections();
    EXPECT_EQ(told(client.check()), "");
    EXPECT_EQ(told(client.check({}, "k")), "");
    EXPECT_EQ(redis.info("rdb_changes_since_last_save"), changes);
    EXPECT_EQ(value(), guard.token());
    EXPECT_TRUE(eventually([&] { return connections() == before; }));
    EXPECT_TRUE(refused([&] { (void)client.check({.replicas = -1}); }, "replicas"));
}

TEST_F(Check, AnEvictionPolicyIsADangerOnceThereIsALimit) {
    const Client client{redis.url()};
    redis({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
    EXPECT_TRUE(finds(client.check(), Severity::warning, {"volatile-lru", "noeviction"}));
    redis({"CONFIG", "SET", "maxmemory", "1gb"});
    EXPECT_TRUE(finds(client.check(), Severity::danger, {redis.address(), "volatile-lru"}));
    redis({"CONFIG", "SET", "maxmemory-policy", "noeviction"});
    redis({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(finds(client.check(), Severity::error, {"refuses writes", "OOM"}));
}

TEST_F(Check, ReplicasAreHeldAgainstWhatAFailoverNeeds) {
    const Client client{redis.url()};
    EXPECT_TRUE(finds(client.check({.replicas = 1}), Severity::error, {"0 replicas"}));
    const auto replica = replica_of(redis);
    EXPECT_TRUE(finds(client.check(), Severity::warning, {"no min-replicas-to-write"}));
    EXPECT_TRUE(finds(client.check({.replicas = 1}), Severity::warning,
                      {"after a failover replicas = 1", "2 replicas"}));
    redis({"CONFIG", "SET", "min-replicas-to-write", "1"});
    EXPECT_TRUE(finds(client.check(), Severity::warning, {"after a failover min-replicas"}));
    EXPECT_EQ(static_cast<bool>(finds(client.check(), Severity::warning, {"lets scripts write"})),
              redis.info("redis_version").starts_with("6."));
    const auto second = replica_of(redis);
    EXPECT_EQ(told(client.check({.replicas = 1})), "");

    redis({"CONFIG", "SET", "replica-read-only", "no"});
    EXPECT_TRUE(finds(client.check(), Severity::danger, {"replica-read-only yes"}));
    EXPECT_TRUE(finds(as_user({"~*", "&*", "+@all", "-config"}).check(), Severity::unknown,
                      {"could not tell", "writable"}));
    const Client misdirected{replica->url()};
    EXPECT_TRUE(finds(misdirected.check(), Severity::error, {"read-only replica"}));
    (*replica)({"CONFIG", "SET", "replica-read-only", "no"});
    EXPECT_TRUE(finds(misdirected.check(), Severity::danger, {"writable replica"}));
}

TEST_F(Check, WhatAnAclForbidsIsNamedAndWhatItHidesIsUnknown) {
    const Findings findings =
        as_user({"~*", "&*", "+@all", "-time", "-zcount", "-info", "-subscribe", "-wait", "-ping"})
            .check({.replicas = 1});
    EXPECT_TRUE(finds(findings, Severity::error, {"forbids TIME, ZCOUNT,"}));
    EXPECT_TRUE(finds(findings, Severity::error, {"WAIT"}));
    EXPECT_TRUE(finds(findings, Severity::warning, {"SUBSCRIBE"}));
    EXPECT_TRUE(finds(findings, Severity::unknown, {"could not tell", "+info"}));
    EXPECT_TRUE(std::is_sorted(findings.rbegin(), findings.rend(), [](auto& one, auto& other) {
        return one.severity < other.severity;
    }));
    EXPECT_EQ(told(findings).find("secret"), std::string::npos);
    EXPECT_TRUE(finds(as_user({"~*", "+@all", "-eval"}).check(), Severity::error, {"EVAL,"}));
    EXPECT_TRUE(finds(as_user({"~*", "+@all", "-evalsha"}).check(), Severity::error, {"EVALSHA"}));
}

TEST_F(Check, EachPartOfClientTrackingThatIsForbiddenIsAWarning) {
    for (const Words& rules : {Words{"&*", "+client|id"}, Words{"&*", "+client|tracking"},
                               Words{"resetchannels", "+client"}}) {
        const Client client = as_user({"~*", "+@all", "-client", rules[0], rules[1]});
        EXPECT_TRUE(finds(client.check(), Severity::warning, {"client tracking", "NOPERM"}));
    }
}

TEST_F(Check, TrackingIsTriedWithTheRedirectThatWatchesNeed) {
    const Client client{proxy().url()};
    proxy().answer("REDIRECT", "-ERR syntax error\r\n");
    EXPECT_TRUE(finds(client.check(), Severity::warning, {"client tracking", "syntax error"}));
}

TEST_F(Check, AUserWhoseReleasesWakeNobodyIsWarned) {
    EXPECT_TRUE(finds(as_user({"~*", "&*", "+@all", "-publish"}).check(), Severity::warning,
                      {"PUBLISH", "+@pubsub"}));
    const Client deaf = as_user({"~*", "&*", "+@all", "-@pubsub", "+subscribe"});
    EXPECT_TRUE(finds(deaf.check({}, "k"), Severity::warning, {"PUBLISH", "PUBSUB"}));
    EXPECT_EQ(told(deaf.check({.waiting = Waiting::poll})), "");
}

TEST_F(Check, AKeyShowsWhetherTheAclsPatternsFit) {
    const Client client = as_user(
        {"~locks:*", "~bare", "resetchannels", "&locks:*", "&__redis__:invalidate", "+@all"});
    EXPECT_TRUE(nothing_serious(client.check()));
    EXPECT_TRUE(finds(client.check(), Severity::unknown, {"could not tell which keys"}));
    EXPECT_TRUE(finds(client.check(), Severity::unknown, {"could not tell which channels"}));
    EXPECT_EQ(told(client.check({}, "locks:a")), "");
    EXPECT_TRUE(finds(client.check({}, "bare"), Severity::warning, {"fence()"}));
    EXPECT_TRUE(finds(client.check({}, "other"), Severity::error, {"\"other\""}));
}

TEST(CheckElsewhere, ACommandThatIsRenamedAwayIsNamed) {
    const Redis redis{{"rename-command PEXPIREAT \"\""}};
    EXPECT_TRUE(finds(Client{redis.url()}.check(), Severity::error, {"PEXPIREAT"}));
}

TEST(CheckElsewhere, ThroughTwemproxyItSaysWhatItCouldNotSee) {
    const Redis redis;
    const Twemproxy proxy{{&redis}};
    const Client client{proxy.url()};
    const Findings findings = client.check();
    EXPECT_TRUE(nothing_serious(findings));
    EXPECT_TRUE(finds(findings, Severity::unknown, {"could not tell", "INFO"}));
    EXPECT_TRUE(finds(findings, Severity::warning, {"SUBSCRIBE"}));
    EXPECT_TRUE(finds(client.check({.replicas = 1}), Severity::error, {"WAIT"}));
}

TEST(CheckElsewhere, AFrozenServerOfAQuorumHidesNoOtherAndCostsBoundedTime) {
    const Deployment quorum{Shape::quorum};
    const std::vector<Redis*> servers = quorum.servers();
    const Client client = client_of(quorum, {.connect_timeout = 500ms});
    EXPECT_EQ(told(client.check()), "");
    servers[0]->freeze();
    (*servers[4])({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
    const Stopwatch watch;
    const Findings findings = client.check({.io_timeout = 300ms});
    EXPECT_LT(watch.ms(), 1'300 + slack);
    EXPECT_TRUE(finds(findings, Severity::warning, {servers[0]->address(), "cannot be used"}));
    EXPECT_TRUE(finds(findings, Severity::warning, {servers[4]->address(), "allkeys-lru"}));
    for (Redis* const server : servers) {
        server->kill();
    }
    EXPECT_TRUE(finds(client.check({.io_timeout = 300ms}), Severity::error, {"no majority"}));
}

TEST(CheckElsewhere, EveryNodeOfAClusterIsVisited) {
    const Deployment cluster{Shape::cluster};
    const std::vector<Redis*> nodes = cluster.servers();
    for (const char* const key : {"a", "b", "c"}) { // A replica is listed once it has had a write.
        (*cluster.masters_of(key).front())({"SET", key, "1"});
    }
    EXPECT_TRUE(nothing_serious(client_of(cluster).check()));
    (*nodes[5])({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
    EXPECT_TRUE(eventually([&] {
        return finds(client_of(cluster).check(), Severity::warning,
                     {nodes[5]->address(), "allkeys"});
    }));
    nodes[1]->kill();
    EXPECT_TRUE(finds(client_of(cluster).check(), Severity::error,
                      {nodes[1]->address(), "refused", "map_address"}));
}

TEST(CheckElsewhere, SentinelsAndTheReplicasThatTheyAnnounceAreVisited) {
    const Redis master{{"user app on >pw ~* &* +@all -wait"}};
    const Port inner;
    const auto hidden =
        replica_of(master, {"replica-announce-port " + std::to_string(inner.number())});
    const auto writable = replica_of(master, {"replica-read-only no"});
    const auto sentinel = sentinel_of(master.port());
    await_acquaintance(*sentinel, 2, 1);
    const std::string url = sentinel_url({sentinel->address()});
    const Findings findings = Client{url}.check();
    EXPECT_TRUE(
        finds(findings, Severity::warning, {std::to_string(inner.number()), "map_address"}));
    EXPECT_TRUE(finds(findings, Severity::danger, {writable->address(), "writable replica"}));
    EXPECT_TRUE(finds(findings, Severity::warning, {"fewer than three sentinels"}));
    EXPECT_TRUE(finds(Client{url, {.user = "app", .password = "pw"}}.check(), Severity::danger,
                      {master.address(), "+wait"}));

    const Redis stray;
    const auto misled = sentinel_of(stray.port());
    const auto second = sentinel_of(master.port());
    const Client client{sentinel_url({sentinel->address(), misled->address(), second->address()})};
    EXPECT_TRUE(finds(client.check(), Severity::danger, {"different masters", stray.address()}));

    await_acquaintance(*sentinel, 2, 2);
    second->kill();
    EXPECT_TRUE(
        finds(Client{url}.check(), Severity::warning, {"only 1 of the group's 2", "RESET"}));
}

} // namespace suite
