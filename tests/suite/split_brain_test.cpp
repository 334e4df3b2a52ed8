// Sentinel groups in which two servers take writes at once. Only one of them may grant.

#include "suite/common.hpp"
#include "support/sentinels.hpp"

namespace suite {

/// Two sentinels name the master, and one names a server that has nothing to do with it.
class SplitBrainStray : public testing::Test {
protected:
    [[nodiscard]] std::string url(const std::string& first, const std::string& second) const {
        return sentinel_url({misled->address(), first, second});
    }
    [[nodiscard]] std::string url() const { return url(one->address(), two->address()); }

    Redis master;
    Redis stray;
    std::unique_ptr<Redis> misled = sentinel_of(stray.port());
    std::unique_ptr<Redis> one = sentinel_of(master.port());
    std::unique_ptr<Redis> two = sentinel_of(master.port());
};

TEST_F(SplitBrainStray, TheMajoritysMasterIsUsedInWhateverOrderTheSentinelsAreListed) {
    const Guard guard = Mutex{Client{url()}, "k"}.acquire();
    EXPECT_EQ(master({"GET", "k"}).text, guard.token());
    const Client other{sentinel_url({one->address(), two->address(), misled->address()})};
    EXPECT_FALSE(granted(Mutex{other, "k"}.try_acquire()));
}

TEST_F(SplitBrainStray, AMajorityThatAnswersLastIsWaitedFor) {
    Proxy first{one->port()};
    Proxy second{two->port()};
    first.delay(Direction::replies, 200ms);
    second.delay(Direction::replies, 200ms);
    const Client client{url(first.address(), second.address()), {.connect_timeout = 10s}};
    const Guard guard = Mutex{client, "k", {.io_timeout = 10s}}.acquire();
    EXPECT_EQ(master({"GET", "k"}).text, guard.token());
}

TEST_F(SplitBrainStray, ATieOrALoneSentinelNeitherMovesAClientNorATieStartsOne) {
    Mutex mutex{Client{url()}, "k"};
    const auto stays = [&] {
        const Guard guard = mutex.acquire();
        return master({"GET", "k"}).text == guard.token();
    };
    one->kill();
    EXPECT_TRUE(throughout(600ms, stays));
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { const Client late{url()}; },
                           {"disagree", master.address(), stray.address()}));
    two->kill();
    EXPECT_TRUE(throughout(600ms, stays));
}

TEST_F(SplitBrainStray, AHigherEpochFromASentinelOfNoGroupDoesNotOutvoteTheMajority) {
    misled = sentinel_of(stray.port(), 2, {"sentinel config-epoch mymaster 7"});
    const Guard guard = Mutex{Client{url()}, "k"}.acquire();
    EXPECT_EQ(master({"GET", "k"}).text, guard.token());
}

TEST_F(SplitBrainStray, ASentinelThatIsListedUnderTwoNamesVotesOnce) {
    const Proxy alias{misled->port()};
    const Client client{
        sentinel_url({misled->address(), alias.address(), one->address(), two->address()})};
    const Guard guard = Mutex{client, "k"}.acquire();
    EXPECT_EQ(master({"GET", "k"}).text, guard.token());
}

TEST(SplitBrain, AWritableReplicaThatTheSentinelsNameIsNotUsed) {
    const Redis master;
    const auto replica = replica_of(master, {"replica-read-only no"});
    const auto sentinel = sentinel_of(replica->port());
    // The second user is allowed no more than the plain recipe.
    (*replica)({"ACL", "SETUSER", "plain", "on", ">pw", "~*", "+set", "+get", "+del", "+eval"});
    for (const redlock::ClientOptions& options :
         {redlock::ClientOptions{}, {.user = "plain", .password = "pw"}}) {
        EXPECT_TRUE(
            fails_with(Errc::unreachable,
                       [&] {
                           const Client client{sentinel_url({sentinel->address()}), options};
                           (void)Mutex{client, "k", {.io_timeout = 500ms}}.try_acquire();
                       },
                       {replica->address(), "is a replica"}));
    }
}

/// A master, two replicas and three sentinels, which can be cut in two. The near side has the
/// master, a replica, one sentinel and the Client `near`; each logs in everywhere as "near". The
/// far side logs in as the default user. A cut shuts each user out of the other side.
class SplitBrainPartition : public testing::Test {
protected:
    SplitBrainPartition() {
        for (const auto* sentinel : {&near_sentinel, &far_sentinel, &third_sentinel}) {
            await_acquaintance(**sentinel, 2, 3);
        }
    }

    void cut() {
        far_link.set(Direction::both, Flow::drop);
        for (const Redis* const server : {&master, near_replica.get(), near_sentinel.get()}) {
            shut_out(*server, "default", "off");
        }
        // A sentinel whose login failed would go on as the default user, so this one may log in.
        for (const auto* server : {&far_replica, &far_sentinel, &third_sentinel}) {
            shut_out(**server, "near", "-@all");
        }
    }

    static void shut_out(const Redis& server, const std::string& user, const std::string& rule) {
        const Context context = server.context();
        command(context.get(), {"ACL", "SETUSER", user, rule});
        command(context.get(), {"CLIENT", "KILL", "USER", user});
    }

    [[nodiscard]] Client near() const {
        return Client{
            sentinel_url({near_sentinel->address(), far_link.address(), third_sentinel->address()}),
            {.user = "near", .password = "pw", .sentinel_user = "near", .sentinel_password = "pw"}};
    }

    const std::string near_user = "user near on >pw ~* &* +@all";
    Redis master{{near_user}};
    std::unique_ptr<Redis> near_replica =
        replica_of(master, {near_user, "masteruser near", "masterauth pw", "replica-priority 0"});
    std::unique_ptr<Redis> far_replica = replica_of(master, {near_user});
    // Its quorum is out of reach, so that it starts no election that would delay the far side's.
    std::unique_ptr<Redis> near_sentinel = sentinel_of(
        master.port(), 9,
        {near_user, "sentinel auth-user mymaster near", "sentinel auth-pass mymaster pw",
         "sentinel sentinel-user near", "sentinel sentinel-pass pw"});
    std::unique_ptr<Redis> far_sentinel = sentinel_of(master.port(), 2, {near_user});
    std::unique_ptr<Redis> third_sentinel = sentinel_of(master.port(), 9, {near_user});
    Proxy far_link{far_sentinel->port()};
};

TEST_F(SplitBrainPartition, TheMinoritySideStopsRenewingAndGrantingThoughAReplicaIsWithIt) {
    const Client client = near();
    const Guard held = Mutex{client, "k", {.ttl = 3s}}.acquire();
    Mutex rival{Client{sentinel_url({near_sentinel->address(), far_sentinel->address(),
                                     third_sentinel->address()})},
                "k"};
    ASSERT_TRUE(eventually([&] { return (*far_replica)({"GET", "k"}).text == held.token(); }));
    cut();

    ASSERT_TRUE(eventually([&] { return names(*far_sentinel, *far_replica); }, 1min));
    const Guard next = rival.try_acquire_for(1min);
    EXPECT_FALSE(held.valid());
    EXPECT_EQ((*far_replica)({"GET", "k"}).text, next.token());
    const Context context = master.context();
    command(context.get(), {"AUTH", "near", "pw"});
    for (const Client& cut_off : {client, near()}) {
        Mutex other{cut_off, "other", {.io_timeout = 1s}};
        EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)other.try_acquire(); },
                               {master.address(), "minority of the sentinels"}));
        EXPECT_TRUE(eventually([&] {
            const Reply count = command(context.get(), {"EXISTS", "other"});
            return count.type == Reply::Type::number && count.number == 0;
        }));
    }
}

TEST_F(SplitBrainPartition, DeadSentinelsAloneStopNothing) {
    const Client client = near();
    const Guard held = Mutex{client, "held", {.ttl = 3s}}.acquire();
    Mutex mutex{client, "k"};
    const auto works = [&] { return granted(mutex.try_acquire()) && held.valid(); };
    far_sentinel->kill();
    third_sentinel->kill();
    EXPECT_TRUE(throughout(1s, works));
    near_sentinel->kill();
    EXPECT_TRUE(throughout(1'500ms, works));
}

// It may come back on the other side of a partition, and be promoted there.
TEST_F(SplitBrainPartition, AReplicaThatWasDownIsStillWaitedFor) {
    const Client client = near();
    const Guard held = Mutex{client, "held", {.ttl = 3s}}.acquire();
    Mutex mutex{client, "k", {.io_timeout = 1s}};
    far_replica->freeze();
    EXPECT_TRUE(throughout(3'500ms, [&] { return granted(mutex.try_acquire()) && held.valid(); }));
    far_sentinel->kill();
    third_sentinel->kill();
    EXPECT_TRUE(eventually([&] { return !held.valid(); }));
    EXPECT_TRUE(fails_with(Errc::unreachable, [&] { (void)mutex.try_acquire(); },
                           {"minority of the sentinels"}));
}

TEST(SplitBrain, DeadSentinelsDoNotStopAUserWhoMayNotAskForAcknowledgements) {
    const Redis master{{"user plain on >pw ~* +set +get +del +eval +evalsha"}};
    const auto replica = replica_of(master);
    const auto sentinel = sentinel_of(master.port());
    await_acquaintance(*sentinel, 1, 1);
    const Port dead;
    const std::string port = std::to_string(dead.number());
    const Client client{
        sentinel_url({sentinel->address(), "127.0.0.1:" + port, "localhost:" + port}),
        {.user = "plain", .password = "pw"}};
    Mutex mutex{client, "k", {.renew = false, .waiting = Waiting::poll}};
    EXPECT_EQ(mutex.try_acquire().release(), Release::released);
}

} // namespace suite
