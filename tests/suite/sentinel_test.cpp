// What is particular to Sentinel: finding the master, and following it.

#include "suite/common.hpp"

namespace suite {

TEST(Sentinel, AMisnamedMasterOrARefusedPasswordSaysWhichServerAndWhy) {
    Deployment group{Shape::sentinel, {.password = "secret"}};
    const std::string url = group.urls()[0];
    const std::string sentinel = group.sentinels()[0]->address();
    const redlock::ClientOptions options{.sentinel_password = group.sentinel_password()};
    EXPECT_TRUE(fails_with(Errc::server,
                           [&] {
                               const Client client{url + "2", options};
                           },
                           {"mymaster2", sentinel, "no such master"}));
    EXPECT_TRUE(fails_with(Errc::denied, [&] { const Client client{url}; }, {sentinel, "NOAUTH"}));

    for (const Redis* const each : group.sentinels()) {
        (*each)({"ACL", "SETUSER", "watcher", "on", ">pw", "+sentinel|get-master-addr-by-name"});
    }
    const Client client{url + "/4", {.sentinel_user = "watcher", .sentinel_password = "pw"}};
    const Guard guard = Mutex{client, "k"}.acquire();
    EXPECT_TRUE(group.servers()[0]->info("db4").starts_with("keys=1"));

    for (Redis* const each : group.sentinels()) {
        each->kill();
    }
    EXPECT_TRUE(fails_with(Errc::unreachable,
                           [&] {
                               const Client other{url, options};
                           },
                           {sentinel, "refused"}));
}

TEST(Sentinel, OneSentinelIsEnoughAndAKnownMasterNeedsNone) {
    Deployment group{Shape::sentinel};
    group.sentinels()[0]->freeze();
    group.sentinels()[1]->kill();
    const Client client = client_of(group);
    const Guard guard = Mutex{client, "held", {.ttl = 3s}}.acquire();
    group.sentinels()[2]->freeze();
    Mutex mutex{client, "k"};
    EXPECT_TRUE(throughout(3'500ms, [&] { return granted(mutex.try_acquire()) && guard.valid(); }));
}

TEST(Sentinel, AFailoverIsFollowedWhileTheOldMasterStillTakesWrites) {
    Deployment group{Shape::sentinel};
    const Redis& old_master = *group.servers()[0];
    const Redis& new_master = *group.servers()[1];
    const Client idle = client_of(group);
    Guard guard = Mutex{client_of(group), "k", {.ttl = 4s}}.acquire();
    Mutex mutex{client_of(group), "k"};
    auto waiter = waiting_for(mutex);
    ASSERT_TRUE(eventually([&] { return new_master({"DBSIZE"}).number == 2; }));

    // The last sentinel leads, so the first goes on naming the old master for a while.
    fail_over(new_master, {.sentinel = group.sentinels()[2]});
    const Guard fresh = Mutex{idle, "fresh"}.acquire();
    EXPECT_EQ(new_master({"GET", "fresh"}).text, fresh.token());
    EXPECT_EQ(old_master.info("role"), "master");

    EXPECT_TRUE(
        eventually([&] { return new_master.channels() == 1 && old_master.channels() == 0; }));
    EXPECT_TRUE(throughout(4'500ms, [&] {
        return new_master({"GET", "k"}).text == guard.token();
    }));
    EXPECT_EQ(guard.release(), Release::released);
    const Guard next = waiter.get();
    EXPECT_EQ(new_master({"GET", "k"}).text, next.token());
}

TEST(Sentinel, AHolderWhoseKeyDidNotSurviveAFailoverIsToldAndTheWaiterGetsIn) {
    Deployment group{Shape::sentinel, {}, 1'500};
    Redis& old_master = *group.servers()[0];
    const Redis& new_master = *group.servers()[1];
    Mutex holder{client_of(group), "k", {.ttl = 6s}};
    Mutex mutex{client_of(group), "k"};
    // Breaks replication, so that the key never reaches the replica.
    old_master({"ACL", "SETUSER", "default", "-psync", "-sync"});
    old_master({"CLIENT", "KILL", "TYPE", "replica"});
    Guard guard = holder.acquire();
    const std::uint64_t fence = guard.fence();
    ASSERT_TRUE(guard.extend(10min));
    const std::stop_token lost = guard.lost_token();
    auto waiter = std::async([&] { return mutex.try_acquire_for(2min); });
    old_master.kill();

    Guard next = waiter.get();
    EXPECT_EQ(new_master({"GET", "k"}).text, next.token());
    EXPECT_GT(next.fence(), fence);
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
}

TEST(Sentinel, AShortHoldDoesNotWaitOutALongerOnesSurveyOfSilentSentinels) {
    const Deployment deployment{Shape::sentinel};
    const Client client = client_of(deployment);
    const Guard brief = Mutex{client, "brief", {.ttl = 700ms}}.acquire();
    std::vector<Guard> others;
    for (int index = 0; index < 40; ++index) {
        others.push_back(Mutex{client, std::to_string(index), {.ttl = 4s}}.acquire());
        std::this_thread::sleep_for(33ms); // So that one of them is always due.
    }
    for (Redis* sentinel : deployment.sentinels()) {
        sentinel->freeze();
    }
    EXPECT_TRUE(throughout(6s, [&] { return brief.valid(); }));
}

} // namespace suite
