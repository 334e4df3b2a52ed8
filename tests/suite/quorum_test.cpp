// What is particular to Redlock: majorities of configured, distinct servers.

#include "suite/common.hpp"

namespace suite {

class Quorum : public testing::Test {
protected:
    /// How many of the first `count` servers have the key.
    [[nodiscard]] long copies(std::size_t count = 5) const {
        long found = 0;
        for (std::size_t index = 0; index < count; ++index) {
            found += (*nodes[index])({"EXISTS", "k"}).number;
        }
        return found;
    }

    Deployment quorum{Shape::quorum};
    std::vector<Redis*> nodes = quorum.servers();
};

TEST_F(Quorum, AHoldIsOnEveryServerAndAMajorityDecides) {
    Mutex mutex{client_of(quorum), "k"};
    (*nodes[0])({"SET", "k", "someone"});
    (*nodes[1])({"SET", "k", "someone"});
    EXPECT_FALSE(mutex.holder());
    Guard guard = mutex.try_acquire();
    EXPECT_EQ(mutex.holder()->token, guard.token());
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_EQ(copies(), 2);

    (*nodes[2])({"SET", "k", "someone else"});
    EXPECT_FALSE(mutex.try_lock());
    EXPECT_TRUE(eventually([&] { return copies() == 3; })); // The partial grant is taken back.
    EXPECT_EQ(mutex.holder()->token, "someone");
}

TEST_F(Quorum, ReadersAreCountedAsMostServersCountThem) {
    redlock::SharedMutex mutex{client_of(quorum), "k", {.ttl = 1h, .io_timeout = 1min}};
    const Guard lasting = mutex.acquire_shared();
    for (const Redis* const node : nodes) {
        ASSERT_TRUE(eventually([&] { return (*node)({"ZCARD", "k"}).number == 2; }));
        // Another reader, which ends sooner.
        const std::string end = (*node)({"ZSCORE", "k", lasting.token()}).text;
        (*node)({"ZADD", "k", std::to_string(std::stoll(end) - 1'000), "reader"});
    }
    for (std::size_t gone = 1; gone <= nodes.size(); ++gone) {
        (*nodes[gone - 1])({"ZREM", "k", "reader"});
        EXPECT_EQ(mutex.holder()->count, gone < 3 ? 2U : 1U) << gone;
    }
}

TEST_F(Quorum, AWriterThatGivesUpLeavesAnEmptyForeignValueAlone) {
    for (const Redis* const node : nodes) {
        (*node)({"SET", "k", ""});
    }
    EXPECT_FALSE(redlock::SharedMutex(client_of(quorum), "k").try_lock_for(100ms));
    EXPECT_EQ(copies(), 5);
}

TEST_F(Quorum, EachRoundHasANewToken) {
    // With a bare majority against it, no round is decided without the monitored server.
    for (const Redis* const node : {nodes[0], nodes[1], nodes[2]}) {
        (*node)({"SET", "k", "someone"});
    }
    Mutex mutex{client_of(quorum), "k", redlock::FixedBackoff{.interval = 1ms, .max_attempts = 3}};
    Monitor monitor{*nodes[0]};
    EXPECT_TRUE(fails_with(Errc::timeout, [&] { mutex.lock(); }));
    const Words sets = monitor.take("\"SET\" \"k\"");
    ASSERT_EQ(sets.size(), 3U);
    EXPECT_TRUE(sets[0] != sets[1] && sets[1] != sets[2]);
}

TEST_F(Quorum, TwoDeadOrFrozenServersAreNeverWaitedFor) {
    for (const bool frozen : {true, false}) {
        const Client client = client_of(quorum);
        const Options options{.ttl = 2s, .io_timeout = 1min};
        Mutex mutex{client, "k", options};
        Guard guard = mutex.acquire();
        for (Redis* const node : {nodes[3], nodes[4]}) {
            frozen ? node->freeze() : node->kill();
        }
        const Stopwatch watch;
        EXPECT_TRUE(throughout(2'200ms, [&] { return guard.valid(); }));
        EXPECT_FALSE(mutex.try_lock());
        EXPECT_GT(guard.fence(), 0U);
        EXPECT_EQ(guard.release(), Release::released);
        for (int round = 0; round < 50; ++round) {
            EXPECT_EQ(mutex.acquire().release(), Release::released);
        }
        (*nodes[0])({"SET", "k", "someone"}); // A split vote.
        EXPECT_FALSE(mutex.try_lock());
        (*nodes[0])({"DEL", "k"});
        EXPECT_TRUE(granted(Mutex{client_of(quorum), "k", options}.acquire()));
        EXPECT_LT(watch.ms(), 20'000); // A single wait for them would take a minute.
        quorum.heal();
    }
}

TEST_F(Quorum, AFrozenServerFindsEachReleaseBehindItsAcquire) {
    Mutex mutex{client_of(quorum), "k", {.ttl = 1h, .io_timeout = 1min}};
    EXPECT_FALSE(mutex.holder()); // Connects to all five.
    nodes[4]->freeze();
    for (int round = 0; round < 10; ++round) {
        EXPECT_TRUE(granted(mutex.acquire()));
    }
    nodes[4]->resume();
    EXPECT_TRUE(eventually([&] { return nodes[4]->info("cmdstat_set").starts_with("calls=10,"); }));
    EXPECT_TRUE(eventually([&] { return copies() == 0; }));
}

TEST_F(Quorum, WithThreeGoneItIsAnErrorAndThePartialGrantIsTakenBack) {
    for (const bool frozen : {true, false}) {
        Mutex mutex{client_of(quorum), "k", {.ttl = 1h, .io_timeout = 1s}};
        const Guard held =
            Mutex{client_of(quorum), "held", {.ttl = 1s, .io_timeout = 300ms}}.acquire();
        const std::stop_token lost = held.lost_token();
        for (Redis* const node : {nodes[2], nodes[3], nodes[4]}) {
            frozen ? node->freeze() : node->kill();
        }
        const Stopwatch watch;
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_lock(); },
                               {"no majority of 5", nodes[2]->address(), nodes[4]->address()}));
        EXPECT_LT(watch.ms(), 1'000 + slack);
        EXPECT_TRUE(eventually([&] { return copies(2) == 0; }));
        EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
        quorum.heal();
        EXPECT_TRUE(eventually([&] { return copies() == 0; }));
    }
}

TEST_F(Quorum, AMinorityAtTheStartIsNoClient) {
    for (Redis* const node : {nodes[0], nodes[1], nodes[2]}) {
        node->kill();
    }
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { client_of(quorum); },
                           {"no majority of 5", nodes[0]->address(), "refused"}));
}

TEST_F(Quorum, OneServerListedTwiceIsRefusedUnderAnyName) {
    const std::string url = nodes[0]->url();
    const auto with = [&](const std::string& twin) {
        return [&, twin] { (void)Client::quorum({url, twin, nodes[1]->url()}); };
    };
    EXPECT_TRUE(refused(with(url + "/1"), "twice"));
    EXPECT_TRUE(
        refused(with("redis://localhost:" + std::to_string(nodes[0]->port())), "same server"));
    EXPECT_TRUE(refused(with("unix://" + nodes[0]->socket() + "?db=1"), "same server"));
    EXPECT_TRUE(refused([] { (void)Client::quorum({}); }, "at least one"));
}

TEST_F(Quorum, ATwinThatAppearsLaterGetsNoVote) {
    Proxy alias{nodes[0]->port()};
    alias.refuse(true);
    const Client client = Client::quorum({nodes[0]->url(), alias.url() + "/1", nodes[1]->url()});
    alias.refuse(false);
    nodes[1]->kill();
    Mutex mutex{client, "k", {.io_timeout = 500ms}};
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_lock(); }, {"same server"}));
}

TEST_F(Quorum, AFenceIsWrittenBackSoThatAnyMajorityExceedsIt) {
    const std::string counter = "k" + redlock::detail::companion_suffix("k", "fence");
    (*nodes[0])({"SET", counter, "4000000000000000"}); // As if its clock were far ahead.
    Mutex mutex{client_of(quorum), "k"};
    nodes[3]->kill();
    nodes[4]->kill();
    const std::uint64_t fence = mutex.acquire().fence();
    EXPECT_GT(fence, 4'000'000'000'000'000U);
    quorum.heal();
    nodes[0]->kill();
    nodes[1]->kill();
    EXPECT_GT(mutex.acquire().fence(), fence);
}

TEST_F(Quorum, AHoldIsLostWhenItsMajorityIsAndIsNeverRetaken) {
    EventLog log;
    Guard guard = Mutex{client_of(quorum), "k", {.ttl = 2s, .on_event = log.sink()}}.acquire();
    ASSERT_TRUE(eventually([&] { return copies() == 5; }));
    (*nodes[0])({"SET", "k", "someone", "PX", "5000"});
    (*nodes[1])({"SET", "k", "someone", "PX", "5000"});
    const std::size_t renewals = log.of(Event::Kind::renewed).size();
    EXPECT_TRUE(eventually([&] { return log.of(Event::Kind::renewed).size() > renewals + 1; }));
    (*nodes[2])({"SET", "k", "someone", "PX", "5000"});
    EXPECT_TRUE(eventually([&] { return !log.of(Event::Kind::lost).empty(); }));
    for (const Redis* const node : {nodes[0], nodes[1], nodes[2]}) {
        (*node)({"DEL", "k"});
    }
    EXPECT_TRUE(throughout(800ms, [&] { return copies(3) == 0; }));
    EXPECT_EQ(guard.release(), Release::lost);
    EXPECT_TRUE(eventually([&] { return copies() == 0; }));
}

// A server that cannot write a reply drops the requests that it has not read yet.
TEST_F(Quorum, AClientThatEndsLetsASlowServerFinishItsReleases) {
    for (const bool async : {false, true}) {
        std::optional<Client> client = client_of(quorum, {.max_connections = 1});
        std::vector<Guard> guards;
        while (guards.size() < 30) {
            redlock::SharedMutex mutex{
                *client, std::to_string(guards.size()), {.ttl = 100s, .io_timeout = 30s}};
            guards.push_back(async ? wait_for_result(mutex.async_acquire()) : mutex.acquire());
        }
        Redis& slow = *nodes[async ? 1 : 0];
        ASSERT_TRUE(eventually([&] { return slow({"DBSIZE"}).number >= 25; }));
        slow.freeze();
        for (Guard& guard : guards) {
            EXPECT_EQ(async ? wait_for_result(guard.async_release()) : guard.release(),
                      Release::released);
        }
        guards.clear();
        const std::jthread thaw{[&] {
            std::this_thread::sleep_for(30ms);
            slow.resume();
        }};
        client.reset();
        EXPECT_TRUE(eventually([&] { return slow({"DBSIZE"}).number == 0; })) << async;
    }
}

TEST_F(Quorum, WhatItCannotPromiseIsRefused) {
    const Client client = client_of(quorum);
    EXPECT_TRUE(refused([&] { const redlock::Semaphore permits{client, "k", 2}; }, "quorum"));
    EXPECT_TRUE(refused(
        [&] {
            const Mutex mutex{client, "k", {.waiting = Waiting::queue}};
        },
        "quorum"));
    EXPECT_TRUE(fails_with(Errc::not_replicated, [&] {
        Mutex{client, "k", {.replicas = 1, .io_timeout = 1'500ms}}.lock();
    }));
    EXPECT_TRUE(eventually([&] { return copies() == 0; }));
}

TEST(QuorumOfThree, ASlowServerIsWaitedForAgainAfterItsConnectionWasCut) {
    const Security security{"", std::make_shared<Certificates>()};
    const Redis first{{}, security};
    const Redis second{{}, security};
    const Redis slow{{}, security};
    Proxy proxy{slow.port()};
    const Client client =
        Client::quorum({first.url(), second.url(), proxy.url()},
                       {.connect_timeout = 1s, .tls = tls_for(*security.certificates)});
    Mutex mutex{client, "k"};
    proxy.delay(Direction::replies, 5ms);
    proxy.set(Direction::requests, Flow::drop);
    EXPECT_TRUE(granted(mutex.acquire()));
    proxy.cut();
    proxy.set(Direction::requests, Flow::pass);
    // Calls are so rare that a connection left half made has timed out by the next.
    EXPECT_TRUE(eventually([&] {
        std::this_thread::sleep_for(1'200ms);
        return granted(mutex.acquire()) && !slow.info("cmdstat_set").empty();
    }));
}

TEST(QuorumOfThree, ASplitVoteIsTakenBackAgainIfAMajorityMayStillHaveTheKey) {
    const Redis refuses;
    const Redis grants;
    const Redis silent;
    Proxy to_grants{grants.port()};
    Proxy to_silent{silent.port()};
    Mutex mutex{
        Client::quorum({refuses.url(), to_grants.url(), to_silent.url()}), "k", {.ttl = 1h}};
    refuses({"SET", "k", "someone"});
    to_silent.on_request("NX", Mishap::go_silent);
    to_grants.on_request("DEL", Mishap::cut_before);
    EXPECT_FALSE(mutex.try_lock_for(1s));
    EXPECT_TRUE(to_grants.sprung());
    EXPECT_TRUE(eventually([&] { return grants({"EXISTS", "k"}).number == 0; }));
}

TEST(QuorumOfThree, ReadersGetInUnderAnAclForTheKeyAlone) {
    const std::array<Redis, 3> servers{Redis{}, Redis{}, Redis{}};
    Words urls;
    for (const Redis& server : servers) {
        server({"ACL", "SETUSER", "app", "on", ">pw", "~k", "+@all"});
        urls.push_back("redis://app:pw@" + server.address());
    }
    redlock::SharedMutex mutex{Client::quorum(urls), "k"};
    Guard reader = mutex.try_acquire_shared();
    EXPECT_TRUE(reader.valid());
    EXPECT_FALSE(granted(mutex.try_acquire_for(50ms)));
    EXPECT_EQ(reader.release(), Release::released);
    EXPECT_TRUE(granted(mutex.try_acquire_for(5s)));
}

} // namespace suite
