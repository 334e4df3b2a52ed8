// Holds and calls that a release has added, as processes of another release meet them.

#include "compat/peer_process.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

#include <string>

namespace compat {

using namespace support;

/// `one` does what came with 0.2.0. The others are of another release.
class NewHolds : public testing::TestWithParam<Pairing> {
protected:
    [[nodiscard]] bool has_waiters(int count) {
        return eventually(
            [&] { return other.ask("holder").ends_with(" " + std::to_string(count)); });
    }

    Redis redis;
    PeerProcess one{GetParam().one, redis};
    PeerProcess other{GetParam().other, redis};
    PeerProcess third{GetParam().other, redis};
};

INSTANTIATE_TEST_SUITE_P(Releases, NewHolds,
                         testing::Values(Pairing{"today", "0.1.0"}, Pairing{"today", "0.2.0"},
                                         Pairing{"0.2.0", "today"}),
                         pairing_name);

TEST_P(NewHolds, TheOtherReleaseCountsEveryPermitOfAHold) {
    ASSERT_EQ(one.ask("try both"), "held");
    EXPECT_EQ(other.ask("try permit"), "busy");
    third.send("acquire permit");
    ASSERT_TRUE(has_waiters(1));
    ASSERT_EQ(one.ask("release"), "released");
    EXPECT_EQ(third.answer(), "held");
    EXPECT_EQ(one.ask("try both"), "busy");
}

TEST_P(NewHolds, TheOtherReleaseLetsARequestForSeveralPermitsHaveItsTurn) {
    ASSERT_EQ(other.ask("try permit"), "held");
    one.send("acquire both");
    ASSERT_TRUE(has_waiters(1));
    EXPECT_EQ(third.ask("try permit"), "busy");
    third.send("acquire permit");
    ASSERT_TRUE(has_waiters(2));

    ASSERT_EQ(other.ask("release"), "released");
    ASSERT_EQ(one.answer(), "held");
    EXPECT_TRUE(has_waiters(1));
    EXPECT_EQ(redis({"ZCOUNT", "k", "1", "+inf"}).number, 2);
    ASSERT_EQ(one.ask("release"), "released");
    EXPECT_EQ(third.answer(), "held");
}

TEST_P(NewHolds, TwoLargeRequestsThatTheOtherReleaseWakesTogetherTakeTurns) {
    PeerProcess second{GetParam().one, redis};
    ASSERT_EQ(other.ask("try permit"), "held");
    one.send("acquire both");
    ASSERT_TRUE(has_waiters(1));
    second.send("acquire both");
    ASSERT_TRUE(has_waiters(2));
    ASSERT_EQ(other.ask("release"), "released");
    ASSERT_TRUE(has_waiters(1));
    EXPECT_TRUE(eventually([&] { return redis({"ZCOUNT", "k", "1", "+inf"}).number == 2; }));

    one.send("release");
    second.send("release");
    for (PeerProcess* const peer : {&one, &second}) {
        EXPECT_EQ(peer->answer(), "held");
        EXPECT_EQ(peer->answer(), "released");
    }
}

TEST_P(NewHolds, AnAdoptionTakesOverEveryPermitUnlessItIsByTheFirstRelease) {
    ASSERT_EQ(one.ask("try both"), "held");
    ASSERT_EQ(other.ask("adopt permit " + one.ask("detach")), "held");
    EXPECT_EQ(third.ask("try permit"), "busy");
    ASSERT_EQ(other.ask("release"), "released");
    EXPECT_EQ(redis({"ZCOUNT", "k", "1", "+inf"}).number, GetParam().other == "0.1.0" ? 1 : 0);
}

TEST_P(NewHolds, ADowngradeAdmitsTheOtherReleasesReadersAndNotItsWriters) {
    ASSERT_EQ(one.ask("try writer"), "held");
    third.send("acquire reader");
    ASSERT_TRUE(has_waiters(1));
    ASSERT_EQ(one.ask("downgrade"), "held");
    EXPECT_EQ(third.answer(), "held");
    ASSERT_EQ(third.ask("release"), "released");
    EXPECT_EQ(other.ask("try writer"), "busy");
}

TEST_P(NewHolds, TheOtherReleaseWaitsOutAMinHold) {
    const Stopwatch watch;
    ASSERT_EQ(one.ask("try cron"), "held");
    ASSERT_EQ(one.ask("release"), "released");
    EXPECT_EQ(other.ask("acquire mutex"), "held");
    EXPECT_GE(watch.ms(), 2'000);
}

/// `one` does what only today's release can.
using TodaysCalls = NewHolds;

INSTANTIATE_TEST_SUITE_P(Releases, TodaysCalls,
                         testing::Values(Pairing{"today", "0.1.0"}, Pairing{"today", "0.2.0"}),
                         pairing_name);

TEST_P(TodaysCalls, RevokeEndsAnOldHoldOfAnyKindAndServesAnOldWaiter) {
    for (const std::string kind : {"mutex", "writer", "reader", "permit"}) {
        SCOPED_TRACE(kind);
        ASSERT_EQ(other.ask("try " + kind), "held");
        third.send("acquire mutex");
        ASSERT_TRUE(has_waiters(1));
        ASSERT_EQ(one.ask("revoke " + other.ask("token")), "revoked");
        ASSERT_EQ(third.answer(), "held");
        EXPECT_EQ(other.ask("release"), "not released");
        ASSERT_EQ(third.ask("release"), "released");
    }
}

TEST_P(TodaysCalls, AFenceThatIsDrawnWithTheLockFollowsAnOldOne) {
    ASSERT_EQ(other.ask("try mutex"), "held");
    // With the stored fence an hour ahead, the clock cannot be what makes the next one higher.
    const auto ahead = std::stoull(other.ask("fence")) + 3'600'000'000;
    redis({"SET", redis({"KEYS", "k:redlock:fence:*"})[0].text, std::to_string(ahead)});
    one.send("acquire fenced");
    ASSERT_TRUE(has_waiters(1));
    ASSERT_EQ(other.ask("release"), "released");
    ASSERT_EQ(one.answer(), "held");
    EXPECT_EQ(one.ask("fence"), std::to_string(ahead + 1));

    ASSERT_EQ(one.ask("release"), "released");
    ASSERT_EQ(other.ask("try mutex"), "held");
    EXPECT_EQ(other.ask("fence"), std::to_string(ahead + 2));
}

} // namespace compat
