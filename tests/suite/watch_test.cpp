// Mutex::watch, and holds that hear of their key's deletion through the same client tracking.

#include "suite/contract.hpp"
#include "support/twemproxy.hpp"

#include <redlock/testing.hpp>

#include <array>

namespace suite {

using redlock::Holder;
using redlock::Watch;

/// Collects what a watch reports: each holder's token, or "nobody".
class Sightings {
public:
    [[nodiscard]] auto sink() {
        return [this](const std::optional<Holder>& holder) {
            const std::lock_guard lock{mutex_};
            tokens_.push_back(holder ? holder->token : "nobody");
        };
    }

    [[nodiscard]] Words all() {
        const std::lock_guard lock{mutex_};
        return tokens_;
    }

    /// Whether the latest report comes to be `token`.
    testing::AssertionResult reach(const std::string& token) {
        const bool reached = eventually([&] { return !all().empty() && all().back() == token; });
        return testing::AssertionResult{reached} << testing::PrintToString(all());
    }

    /// Whether ten holders in a row are reported sooner than looks once a second could find them.
    testing::AssertionResult keep_up_with(const std::vector<Redis*>& masters,
                                          const std::string& key = "k") {
        const Stopwatch stopwatch;
        for (int count = 0; count < 10; ++count) {
            const std::string token = "foreign " + std::to_string(count);
            for (const Redis* const master : masters) {
                (*master)({"SET", key, token});
            }
            if (testing::AssertionResult reached = reach(token); !reached) {
                return reached;
            }
        }
        return testing::AssertionResult{stopwatch.elapsed() < 6s} << stopwatch.ms() << " ms";
    }

private:
    std::mutex mutex_;
    Words tokens_;
};

/// Whether `server` comes to track a key.
inline bool tracks(const Redis& server) {
    return eventually([&] {
        return server.info("tracking_clients") != "0" && server.info("tracking_total_keys") != "0";
    });
}

/// Once for each deployment of a Client whose servers can track keys.
class Watched : public Contract {};

inline std::vector<Case> client_cases() {
    std::vector<Case> all = cases({Form::mutex});
    std::erase_if(
        all, [](const Case& pair) { return pair.way < Way::client || pair.way >= Way::dialect; });
    return all;
}

INSTANTIATE_TEST_SUITE_P(Every, Watched, testing::ValuesIn(client_cases()),
                         testing::PrintToStringParamName{});

TEST_P(Watched, EachHolderIsReportedWhicheverLibraryItUses) {
    Sightings seen;
    const Watch watch = Mutex{server(), key}.watch(seen.sink());
    ASSERT_TRUE(seen.reach("nobody"));
    Guard guard = make().acquire();
    EXPECT_TRUE(seen.reach(guard.token()));
    EXPECT_TRUE(guard.extend(1min));
    guard.release();
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_EQ(seen.all(), (Words{"nobody", guard.token(), "nobody"}));
    EXPECT_TRUE(seen.keep_up_with(masters(), key));
    on_masters({"DEL", key});
    EXPECT_TRUE(seen.reach("nobody"));
}

TEST_P(Watched, AHoldHearsOfItsDeletionLongBeforeItsNextRenewal) {
    Guard guard = make({.ttl = 10min}).acquire();
    const std::stop_token lost = guard.lost_token();
    EXPECT_TRUE(throughout(1'300ms, [&] { return guard.valid(); }));
    ASSERT_TRUE(tracks(*masters().front()));
    const Stopwatch stopwatch;
    EXPECT_TRUE(rival().force_unlock());
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_LT(stopwatch.ms(), 200 + slack);
    EXPECT_EQ(guard.release(), Release::lost);
}

class Watching : public OneServer {
protected:
    [[nodiscard]] Watch watch_through(const std::string& url, const Options& options = {}) {
        return Mutex{Client{url}, "k", options}.watch(seen.sink());
    }

    [[nodiscard]] std::string user_without(const Words& rules) const {
        Words words{"ACL", "SETUSER", "u", "on", ">pw", "~*", "&*", "+@all"};
        words.insert(words.end(), rules.begin(), rules.end());
        EXPECT_EQ(redis(words).text, "OK");
        return "redis://u:pw@" + redis.address();
    }

    void expect_looks_find_changes() {
        ASSERT_TRUE(seen.reach("nobody"));
        redis({"SET", "k", "a"});
        EXPECT_TRUE(seen.reach("a"));
        const Stopwatch stopwatch;
        redis({"DEL", "k"});
        EXPECT_TRUE(seen.reach("nobody"));
        EXPECT_LT(stopwatch.ms(), 1'000 + slack);
        EXPECT_EQ(redis.info("tracking_clients"), "0");
    }

    Sightings seen;
};

TEST_F(Watching, AContextIsRefusedWithTheReason) {
    const Context context = redis.context();
    EXPECT_TRUE(refused([&] { (void)Mutex{context.get(), "k"}.watch(seen.sink()); }, "Client"));
}

TEST_F(Watching, AnExpiryIsReportedThoughTheServerHasNotNoticedIt) {
    const Redis lazy{{"hz 1"}};
    lazy({"EVAL", "for i = 1, 100000 do redis.call('SET', i, '', 'EX', 999) end", "0"});
    const Watch watch = watch_through(lazy.url());
    ASSERT_TRUE(tracks(lazy));
    lazy({"SET", "k", "brief", "PX", "700"});
    const Stopwatch stopwatch;
    ASSERT_TRUE(seen.reach("brief"));
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_LT(stopwatch.ms(), 700 + slack);
}

TEST_F(Watching, AReservationIsNobodyAndAFlushIsAChange) {
    const std::string token = std::string(32, 'a') + "+host";
    redis({"SET", "k", "next " + token});
    const Watch watch = watch_through(redis.url());
    ASSERT_TRUE(seen.reach("nobody"));
    redis({"SET", "k", token});
    ASSERT_TRUE(seen.reach(token));
    ASSERT_TRUE(tracks(redis));
    const Stopwatch stopwatch;
    redis({"FLUSHALL"});
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_LT(stopwatch.ms(), 100 + slack);
}

TEST_F(Watching, ReadersThatTakeTheirReservationsAreReportedAsHolders) {
    const std::string later = "9000000000000";
    const std::string first = std::string(32, 'a') + "+host";
    const std::string second = std::string(32, 'b') + "+host";
    const Watch watch = watch_through(redis.url());
    ASSERT_TRUE(seen.reach("nobody"));
    redis({"ZADD", "k", "0", "redlock 1 r", later, "next " + first, later, "next " + second});
    EXPECT_TRUE(throughout(300ms, [&] { return seen.all().size() == 1; }));
    redis({"ZADD", "held", "0", "redlock 1 r", later, first, later, second});
    redis({"RENAME", "held", "k"});
    EXPECT_TRUE(seen.reach(second));
}

TEST_F(Watching, AQuietKeyCostsNothingAndABusyOneABoundedRate) {
    const Watch watch = watch_through(redis.url());
    ASSERT_TRUE(seen.keep_up_with({&redis}));
    Monitor monitor{redis};
    std::size_t requests = 0;
    EXPECT_TRUE(throughout(1'500ms, [&] { return (requests += monitor.take().size()) <= 6; }));

    const Context writer = redis.context();
    const Stopwatch stopwatch;
    for (int count = 0; stopwatch.elapsed() < 1s; ++count) {
        command(writer.get(), {"SET", "k", std::to_string(count)});
        std::this_thread::sleep_for(200us);
    }
    command(writer.get(), {"SET", "k", "last"});
    EXPECT_TRUE(seen.reach("last"));
    const auto looks = static_cast<long>(monitor.take("EVAL").size());
    EXPECT_LE(looks, 6 + stopwatch.ms() / 80);
}

TEST_F(Watching, TrackingResumesAfterEitherConnectionIsKilledAndAfterARestart) {
    const Watch watch = watch_through(redis.url());
    for (const char* const type : {"pubsub", "normal"}) {
        ASSERT_TRUE(tracks(redis));
        EXPECT_GT(redis({"CLIENT", "KILL", "TYPE", type}).number, 0);
        redis({"SET", "k", type});
        EXPECT_TRUE(seen.reach(type));
        EXPECT_TRUE(seen.keep_up_with({&redis}));
    }
    redis.restart();
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_TRUE(tracks(redis));
    EXPECT_TRUE(seen.keep_up_with({&redis}));
}

TEST_F(Watching, WhereAnAclForbidsAnyPartOfTrackingItLooksAndDoesNotKeepAsking) {
    for (const char* const rule : {"-client", "resetchannels"}) {
        redis({"ACL", "LOG", "RESET"});
        const Watch watch = watch_through(user_without({rule}));
        expect_looks_find_changes();
        EXPECT_EQ(redis({"ACL", "LOG"})[0].field("count").number, 1) << rule;
    }
}

TEST_F(Watching, OnAServerWithoutTrackingAWatchAndAHoldLook) {
    const Redis old{{"rename-command CLIENT \"\""}};
    const Watch watch = watch_through(old.url());
    const Guard guard = Mutex{Client{old.url()}, "k", {.ttl = 10min}}.acquire();
    const std::stop_token lost = guard.lost_token();
    ASSERT_TRUE(seen.reach(guard.token()));
    old({"DEL", "k"});
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
}

TEST_F(Watching, ThroughAProxyThatHangsUpItLooksAndDialsEverLess) {
    const Twemproxy twemproxy{{&redis}};
    const Watch watch = watch_through(twemproxy.url());
    const long before = twemproxy.connections_made();
    expect_looks_find_changes();
    EXPECT_LT(twemproxy.connections_made() - before, 10);
}

TEST_F(Watching, AKeyThatCannotBeReadIsOneErrorAndNoReportUntilItCanBe) {
    EventLog log;
    const Watch watch = watch_through(user_without({"-pttl"}), {.on_event = log.sink()});
    ASSERT_TRUE(eventually([&] { return !log.of(Event::Kind::error).empty(); }));
    EXPECT_EQ(log.of(Event::Kind::error)[0].error, Errc::denied);
    EXPECT_TRUE(throughout(1'200ms, [&] { return seen.all().empty(); }));
    redis({"ACL", "SETUSER", "u", "+pttl"});
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_EQ(log.of(Event::Kind::error).size(), 1U);
}

TEST_F(Watching, WatchesOfOneClientShareItsConnectionsAndEndApart) {
    const Client client{redis.url()};
    Sightings other;
    Watch first = Mutex{client, "k"}.watch(other.sink());
    const Watch second = Mutex{client, "k"}.watch(seen.sink());
    redis({"SET", "k", "a"});
    ASSERT_TRUE(other.reach("a"));
    first = {};
    EXPECT_TRUE(seen.keep_up_with({&redis}));
    EXPECT_EQ(other.all().back(), "a");
    EXPECT_EQ(redis.info("tracking_clients"), "1");
}

TEST_F(Watching, ASlowCallbackSkipsToThePresentAndOneThatThrowsIsCalledAgain) {
    std::promise<void> proceed;
    const Client client{redis.url()};
    const Watch watch = Mutex{client, "k"}.watch(
        [record = seen.sink(), go = proceed.get_future()](const std::optional<Holder>& holder) {
            record(holder);
            go.wait();
            throw std::runtime_error{"dropped"};
        });
    EXPECT_TRUE(seen.reach("nobody"));
    Sightings other;
    const Watch unhindered = Mutex{client, "k"}.watch(other.sink());
    EXPECT_TRUE(other.keep_up_with({&redis}));
    proceed.set_value();
    EXPECT_TRUE(seen.reach("foreign 9"));
    EXPECT_LT(seen.all().size(), 6U);
}

TEST_F(Watching, TheDestructorWaitsForTheCallbackAndDestroysIt) {
    std::atomic<bool> entered = false;
    std::atomic<bool> returned = false;
    const auto captured = std::make_shared<int>();
    Watch watch = Mutex{Client{redis.url()}, "k"}.watch([&, captured](const auto&) {
        entered = true;
        std::this_thread::sleep_for(200ms);
        returned = true;
    });
    ASSERT_TRUE(eventually([&] { return entered.load(); }));
    watch = {};
    EXPECT_TRUE(returned);
    EXPECT_EQ(captured.use_count(), 1);
}

TEST_F(Watching, NoCallbackRunsAfterTheDestructorWheneverThatComes) {
    Mutex mutex{Client{redis.url()}, "k"};
    std::atomic<int> living = -1;
    std::atomic<int> late = 0;
    for (int round = 0; round < 300; ++round) {
        living = round;
        Watch watch = mutex.watch([&, round](const auto&) {
            std::this_thread::sleep_for(100us);
            late += living == round ? 0 : 1;
        });
        std::this_thread::sleep_for(round * 2us);
        watch = {};
        living = -1;
    }
    EXPECT_EQ(late, 0);
}

TEST_F(Watching, ACallbackMayDestroyItsWatchAndWithItTheClient) {
    const int threads = count_entries("/proc/self/task");
    Watch watch;
    std::promise<void> assigned;
    auto captured = std::make_shared<int>(1);
    const std::weak_ptr<int> alive = captured;
    std::atomic<int> read_afterwards = 0;
    watch = Mutex{Client{redis.url()}, "k"}.watch(
        [&, ready = assigned.get_future(), kept = std::move(captured)](const auto&) {
            ready.wait();
            watch = {};
            read_afterwards = *kept;
        });
    assigned.set_value();
    EXPECT_TRUE(eventually([&] { return read_afterwards == 1 && alive.expired(); }));
    EXPECT_TRUE(eventually([&] { return count_entries("/proc/self/task") <= threads; }));
    EXPECT_TRUE(eventually([&] { return connections() == 0; }));
}

TEST_F(Watching, AShutdownEndsItAndRefusesANewOne) {
    const Client client{redis.url()};
    Mutex mutex{client, "k"};
    const Watch watch = mutex.watch(seen.sink());
    ASSERT_TRUE(seen.reach("nobody") && tracks(redis));
    client.shutdown(0s);
    EXPECT_TRUE(eventually([&] { return connections() == 0; }));
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { (void)mutex.watch(seen.sink()); }));
}

TEST_F(Watching, AForkedChildCanDestroyItWhileTheParentIsInTheCallback) {
    std::promise<void> proceed;
    Watch watch = Mutex{Client{redis.url()}, "k"}.watch(
        [record = seen.sink(), go = proceed.get_future()](const std::optional<Holder>& holder) {
            record(holder);
            go.wait();
        });
    EXPECT_TRUE(seen.reach("nobody"));
    Process child{[&] { return watch = {}, 0; }};
    EXPECT_TRUE(eventually([&] { return !child.running(); }) && child.wait() == 0);
    proceed.set_value();
    EXPECT_TRUE(seen.keep_up_with({&redis}));
}

TEST_F(Watching, AShortHoldAndOneThatNobodyListensToSendNothingMore) {
    const Client client{redis.url()};
    Monitor monitor{redis};
    const Guard unasked = Mutex{client, "long"}.acquire();
    Mutex mutex{client, "k"};
    std::size_t holds = 0;
    EXPECT_TRUE(
        throughout(1'500ms, [&] { return ++holds, mutex.acquire().lost_token().stop_possible(); }));
    EXPECT_EQ(monitor.take().size(), 1 + 2 * holds);
}

TEST_F(Watching, EachRenewalOfATrackedHoldCostsOneLookAndNoMore) {
    EventLog log;
    const Client client{redis.url()};
    Guard guard = Mutex{client, "k", {.ttl = 1'500ms, .on_event = log.sink()}}.acquire();
    const std::stop_token lost = guard.lost_token();
    ASSERT_TRUE(tracks(redis));
    const auto renewals = [&] { return log.of(Event::Kind::renewed).size(); };
    const std::size_t before = renewals();
    Monitor monitor{redis};
    ASSERT_TRUE(eventually([&] { return renewals() >= before + 3; }));
    EXPECT_EQ(guard.release(), Release::released);
    EXPECT_LE(monitor.take("\"k\"").size(), 3 * (renewals() - before + 1) + 4);
    EXPECT_FALSE(lost.stop_requested());
    EXPECT_EQ(client.stats().losses, 0U);
}

TEST_F(Watching, AReaderHearsOfItsOwnRemovalAndOfNoOthers) {
    redlock::SharedMutex mutex{Client{redis.url()}, "k", {.ttl = 10min}};
    const Guard stays = mutex.acquire_shared();
    const Guard goes = mutex.acquire_shared();
    const std::array lost{stays.lost_token(), goes.lost_token()};
    std::atomic<std::size_t> readers = 0;
    const Watch watch = mutex.watch([&](const auto& holder) { readers = holder->count; });
    ASSERT_TRUE(eventually([&] { return readers == 2; }));
    redis({"ZREM", "k", goes.token()});
    EXPECT_TRUE(eventually([&] { return lost[1].stop_requested() && readers == 1; }));
    EXPECT_FALSE(lost[0].stop_requested());
}

TEST(WatchingElsewhere, OnAFakeAWatchAndAHoldLook) {
    redlock::testing::Fake fake;
    Mutex mutex{fake.client(), "k", {.ttl = 10min}};
    const Guard guard = mutex.acquire();
    const std::stop_token lost = guard.lost_token();
    Sightings seen;
    const Watch watch = mutex.watch(seen.sink());
    EXPECT_TRUE(seen.reach(guard.token()));
    EXPECT_TRUE(throughout(1'200ms, [&] { return guard.valid(); }));
    EXPECT_TRUE(Mutex(fake.client(), "k").force_unlock());
    EXPECT_TRUE(seen.reach("nobody"));
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
}

TEST(WatchingElsewhere, ItFollowsASentinelFailover) {
    const Deployment group{Shape::sentinel};
    Redis* const replica = group.servers()[1];
    Sightings seen;
    const Watch watch = Mutex{client_of(group), "k"}.watch(seen.sink());
    ASSERT_TRUE(tracks(*group.servers()[0]));
    fail_over(*replica, {.sentinel = group.sentinels()[0]});
    EXPECT_TRUE(tracks(*replica));
    EXPECT_TRUE(seen.keep_up_with({replica}));
}

TEST(WatchingElsewhere, ItFollowsAClusterFailoverAndThenAnEmptySlot) {
    const Deployment cluster{Shape::cluster};
    const std::vector<Redis*> nodes = cluster.servers();
    ASSERT_EQ(cluster.masters_of("k").front(), nodes[1]);
    Sightings seen;
    const Watch watch = Mutex{client_of(cluster), "k"}.watch(seen.sink());
    ASSERT_TRUE(tracks(*nodes[1]));
    fail_over(*nodes[4]);
    ASSERT_TRUE(tracks(*nodes[4]));
    EXPECT_TRUE(seen.keep_up_with({nodes[4]}));

    (*nodes[4])({"DEL", "k"});
    ASSERT_TRUE(seen.reach("nobody"));
    ASSERT_TRUE(eventually([&] { return cluster.masters_of("k").front() == nodes[4]; }));
    cluster.begin_migration("k", *nodes[0]);
    cluster.finish_migration("k", *nodes[0]);
    EXPECT_TRUE(tracks(*nodes[0]));
    EXPECT_TRUE(seen.keep_up_with({nodes[0]}));
}

TEST(WatchingElsewhere, AMinorityOfAQuorumNeitherMakesNorEndsAHoldNorHidesAChange) {
    const Deployment quorum{Shape::quorum};
    const std::vector<Redis*> servers = quorum.servers();
    Mutex mutex{client_of(quorum), "k", {.ttl = 10min}};
    Sightings seen;
    const Watch watch = mutex.watch(seen.sink());
    Guard guard = mutex.acquire();
    const std::stop_token lost = guard.lost_token();
    ASSERT_TRUE(seen.reach(guard.token()));
    (*servers[0])({"SET", "k", "stray"});
    (*servers[1])({"DEL", "k"});
    EXPECT_TRUE(throughout(1'300ms, [&] { return guard.valid(); }));
    EXPECT_EQ(seen.all().back(), guard.token());
    servers[0]->kill();
    servers[1]->kill();
    EXPECT_TRUE(seen.keep_up_with({servers[2], servers[3], servers[4]}));
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
}

} // namespace suite
