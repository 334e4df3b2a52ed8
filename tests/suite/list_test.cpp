// `Client::list`, on each deployment and on the fake.

#include "suite/common.hpp"
#include "support/twemproxy.hpp"

#include <redlock/testing.hpp>

namespace suite {

namespace {

using redlock::Holder;

Words listed_keys(const Client& client, std::string_view pattern = "*") {
    Words keys;
    for (const redlock::ListedLock& lock : client.list(pattern)) {
        keys.push_back(lock.key);
    }
    return keys;
}

std::vector<Guard> hold_each(const Client& client, const Words& keys) {
    std::vector<Guard> guards;
    for (const std::string& key : keys) {
        guards.push_back(Mutex{client, key}.acquire());
    }
    return guards;
}

/// In sorted order.
Words numbered_keys(int count) {
    Words keys;
    for (int number = 0; number < count; ++number) {
        keys.push_back("job:" + std::to_string(1000 + number));
    }
    return keys;
}

void expect_each_kind_to_be_listed(const Client& client) {
    EXPECT_EQ(listed_keys(client), Words{});
    Mutex mutex{client, "a", {.owner = "writer"}};
    Guard held = mutex.acquire();
    EXPECT_GT(held.fence(), 0U);
    Mutex next{client, "a", {.owner = "next"}};
    auto waiter = waiting_for(next);
    EXPECT_TRUE(eventually([&] { return waiters_of(mutex) == 1; }));
    redlock::SharedMutex shared{client, "b", {.owner = "reader"}};
    const Guard one = shared.acquire_shared();
    const Guard two = shared.acquire_shared();
    const Guard three = redlock::Semaphore{client, "c", 5, {.owner = "pool"}}.acquire_many(3);
    EXPECT_TRUE(granted(Mutex{client, "d", {.owner = "cron", .min_hold = 1h}}.acquire()));
    EXPECT_TRUE(granted(Mutex{client, "released"}.acquire()));

    const std::vector<redlock::ListedLock> locks = client.list();
    const std::string token{held.token()};
    held.release();
    using Row = std::tuple<std::string, Holder::Kind, std::string, int, int, Words>;
    std::vector<Row> rows;
    for (const auto& [key, holder] : locks) {
        rows.emplace_back(key, holder.kind, holder.owner, static_cast<int>(holder.count),
                          static_cast<int>(holder.limit), holder.waiting);
        EXPECT_GT(holder.ttl.value_or(0ms), 5s);
    }
    ASSERT_EQ(rows, (std::vector<Row>{{"a", Holder::Kind::exclusive, "writer", 1, 0, {"next"}},
                                      {"b", Holder::Kind::shared, "reader", 2, 0, {}},
                                      {"c", Holder::Kind::permits, "pool", 3, 5, {}},
                                      {"d", Holder::Kind::exclusive, "cron", 1, 0, {}}}));
    EXPECT_EQ(locks.front().holder.token, token);
}

} // namespace

class List : public OneServer {};

TEST_F(List, EachKindOfLockComesWithItsHolderAndWithoutItsCompanions) {
    expect_each_kind_to_be_listed(Client{redis.url()});
}

TEST_F(List, DataAndOtherLibrariesLocksAreLeftOutOnEveryPage) {
    redis({"EVAL", "for n = 1, 5000 do redis.call('SET', 'job:data:' .. n, n) end", "0"});
    redis({"SET", "", "no name"});
    redis({"SET", "foreign", "0123456789abcdef0123456789abcdef", "PX", "30000"});
    redis({"SET", "prose", "next week"});
    redis({"ZADD", "scores", "0", "ann", "5", "bob"});
    redis({"RPUSH", "orders", "one"});
    redis({"HSET", "user", "name", "ann"});
    const Client client{redis.url()};
    const Words keys = numbered_keys(250);
    const auto guards = hold_each(client, keys);
    EXPECT_EQ(listed_keys(client), keys);
    EXPECT_EQ(redis.info("cmdstat_keys"), "");
}

TEST_F(List, AnAclHidesKeysButAForbiddenScanIsAnError) {
    const auto guards = hold_each(Client{redis.url()}, {"mine:1", "theirs:1"});
    redis({"ACL", "SETUSER", "app", "on", ">pw", "~mine:*", "&*", "+@all"});
    const Client client{"redis://app:pw@" + redis.address()};
    EXPECT_EQ(listed_keys(client), Words{"mine:1"});
    redis({"ACL", "SETUSER", "app", "-getrange"});
    EXPECT_TRUE(fails_with(Errc::denied, [&] { (void)client.list(); }, {"getrange"}));
    redis({"ACL", "SETUSER", "app", "-scan"});
    EXPECT_TRUE(fails_with(Errc::denied, [&] { (void)client.list(); }, {"scan"}));
    EXPECT_TRUE(granted(Mutex{client, "mine:2"}.try_acquire()));
}

TEST_F(List, AnEmptyPatternAndAClientThatIsShutDownAreRefused) {
    const Client client{redis.url()};
    EXPECT_TRUE(refused([&] { (void)client.list(""); }, "pattern is empty"));
    client.shutdown(0s);
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { (void)client.list(); }));
}

TEST_F(List, AProxyThatCannotScanIsAnErrorThatSaysSo) {
    const Twemproxy twemproxy{{&redis}};
    const Client client{twemproxy.url()};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)client.list(); }, {"proxy", "SCAN"}));
}

TEST_F(List, TheFakeReadsAPatternAsAServerDoes) {
    const Client real{redis.url()};
    const Client fake = redlock::testing::Fake{}.client();
    const Words keys{"*",   "-",  "[x]",  "\\", "]", "a",    "a*b",
                     "aab", "ab", "abab", "b",  "c", "job:1"};
    const auto on_server = hold_each(real, keys);
    const auto in_fake = hold_each(fake, keys);
    EXPECT_EQ(listed_keys(fake, "a*b"), (Words{"a*b", "aab", "ab", "abab"}));
    for (const char* pattern :
         {"*",    "**",    "a",     "job", "job:*", "?",    "??",     "a*",    "*ab",
          "a*b",  "*a*b*", "a\\*b", "\\*", "\\",    "[ab]", "[^ab]",  "[a-c]", "[c-a]",
          "[a-]", "[\\]]", "[]",    "[^]", "[ab",   "[",    "\\[x\\]"}) {
        EXPECT_EQ(listed_keys(fake, pattern), listed_keys(real, pattern)) << pattern;
    }
}

TEST(ListElsewhere, TheFakeListsItsLocksUnlessItIsUnreachable) {
    const redlock::testing::Fake fake;
    expect_each_kind_to_be_listed(fake.client());
    fake.set_reachable(false);
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)fake.client().list(); }));
}

TEST(ListElsewhere, EveryMasterOfAClusterIsReadOrItFails) {
    const Deployment cluster{Shape::cluster};
    const Client client = client_of(cluster);
    expect_each_kind_to_be_listed(client);
    const Words keys = numbered_keys(30);
    auto guards = hold_each(client, keys);
    for (std::size_t master = 0; master < 3; ++master) {
        ASSERT_FALSE((*cluster.servers()[master])({"KEYS", "job:*"}).items.empty());
    }
    EXPECT_EQ(listed_keys(client, "job:*"), keys);
    for (Guard& guard : guards) {
        guard.release();
    }

    Redis& seed = *cluster.servers()[0];
    seed({"ACL", "SETUSER", "app", "on", ">pw", "~*", "&*", "+@all", "-cluster"});
    const Client unmapped{"redis://app:pw@" + seed.address()};
    EXPECT_TRUE(fails_with(Errc::denied, [&] { (void)unmapped.list(); }, {"cluster|slots"}));

    Redis& last = *cluster.servers()[2];
    last.kill();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)client.list(); }, {last.address()}));
}

TEST(ListElsewhere, AKeyThatHasMovedToAMasterWithoutSlotsIsListed) {
    const auto source = whole_cluster();
    const Redis target{{"cluster-enabled yes"}};
    const std::string port = std::to_string(target.port());
    const Client client{source->url()};
    const auto guards = hold_each(client, {"moved", "stays"});
    (*source)({"CLUSTER", "MEET", "127.0.0.1", port});
    const std::string slot = std::to_string(redlock::detail::slot_of("moved"));
    const auto mark = [&](const Redis& node, const std::string& state, const Redis& other) {
        const Words words{"CLUSTER", "SETSLOT", slot, state, other({"CLUSTER", "MYID"}).text};
        return node(words).text == "OK";
    };
    wait_for("a node to join", [&] {
        return target({"CLUSTER", "INFO"}).text.starts_with("cluster_state:ok");
    });
    wait_for("an import", [&] { return mark(target, "IMPORTING", *source); });
    wait_for("a migration", [&] { return mark(*source, "MIGRATING", target); });
    wait_for("a key to move", [&] {
        return (*source)({"MIGRATE", "127.0.0.1", port, "moved", "0", "5000"}).text == "OK";
    });
    EXPECT_EQ(listed_keys(client), (Words{"moved", "stays"}));

    (*source)({"ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-cluster", "+cluster|slots"});
    EXPECT_EQ(listed_keys(Client{"redis://app:pw@" + source->address()}, "s*"), Words{"stays"});
}

TEST(ListElsewhere, ItAsksTheSentinelsWhereTheMasterIs) {
    const Deployment sentinel{Shape::sentinel};
    const Client client = client_of(sentinel);
    expect_each_kind_to_be_listed(client);
    EXPECT_EQ(listed_keys(client_of(sentinel, {.lazy = true})), Words{"d"});
}

TEST(ListElsewhere, AQuorumVotesOnEachKeyAndNeedsAMajority) {
    const Deployment quorum{Shape::quorum};
    const std::vector<Redis*> servers = quorum.servers();
    const auto write = [&](const std::string& key, std::initializer_list<std::size_t> where) {
        for (const std::size_t index : where) {
            (*servers[index])({"SET", key, std::string(32, 'a') + ":host", "PX", "60000"});
        }
    };
    write("majority", {2, 3, 4});
    write("stray", {2});
    const Client client = client_of(quorum);
    EXPECT_EQ(listed_keys(client), Words{"majority"});
    servers[0]->kill();
    servers[4]->kill();
    EXPECT_EQ(listed_keys(client, "m*"), Words{"majority"});
    servers[1]->kill();
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)client.list(); }));
}

} // namespace suite
