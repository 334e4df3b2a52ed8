// Holds that only today's release can take, as processes of the first release meet them.

#include "compat/peer_process.hpp"
#include "support/wait.hpp"

#include <gtest/gtest.h>

#include <string>

namespace compat {

using namespace support;

class NewHolds : public testing::Test {
protected:
    [[nodiscard]] bool has_waiters(int count) {
        return eventually([&] { return old.ask("holder").ends_with(" " + std::to_string(count)); });
    }

    Redis redis;
    PeerProcess today{"new", redis};
    PeerProcess old{"old", redis};
    PeerProcess also_old{"old", redis};
};

TEST_F(NewHolds, TheFirstReleaseCountsEveryPermitOfAHold) {
    ASSERT_EQ(today.ask("try both"), "held");
    EXPECT_EQ(old.ask("try permit"), "busy");
    also_old.send("acquire permit");
    ASSERT_TRUE(has_waiters(1));
    ASSERT_EQ(today.ask("release"), "released");
    EXPECT_EQ(also_old.answer(), "held");
    EXPECT_EQ(today.ask("try both"), "busy");
}

TEST_F(NewHolds, TheFirstReleaseLetsARequestForSeveralPermitsHaveItsTurn) {
    ASSERT_EQ(old.ask("try permit"), "held");
    today.send("acquire both");
    ASSERT_TRUE(has_waiters(1));
    EXPECT_EQ(also_old.ask("try permit"), "busy");
    also_old.send("acquire permit");
    ASSERT_TRUE(has_waiters(2));

    ASSERT_EQ(old.ask("release"), "released");
    ASSERT_EQ(today.answer(), "held");
    EXPECT_TRUE(has_waiters(1));
    EXPECT_EQ(redis({"ZCOUNT", "k", "1", "+inf"}).number, 2);
    ASSERT_EQ(today.ask("release"), "released");
    EXPECT_EQ(also_old.answer(), "held");
}

TEST_F(NewHolds, TwoLargeRequestsThatTheFirstReleaseWakesTogetherTakeTurns) {
    PeerProcess second{"new", redis};
    ASSERT_EQ(old.ask("try permit"), "held");
    today.send("acquire both");
    ASSERT_TRUE(has_waiters(1));
    second.send("acquire both");
    ASSERT_TRUE(has_waiters(2));
    ASSERT_EQ(old.ask("release"), "released");
    ASSERT_TRUE(has_waiters(1));
    EXPECT_TRUE(eventually([&] { return redis({"ZCOUNT", "k", "1", "+inf"}).number == 2; }));

    today.send("release");
    second.send("release");
    for (PeerProcess* const peer : {&today, &second}) {
        EXPECT_EQ(peer->answer(), "held");
        EXPECT_EQ(peer->answer(), "released");
    }
}

TEST_F(NewHolds, ADowngradeAdmitsTheFirstReleasesReadersAndNotItsWriters) {
    ASSERT_EQ(today.ask("try writer"), "held");
    also_old.send("acquire reader");
    ASSERT_TRUE(has_waiters(1));
    ASSERT_EQ(today.ask("downgrade"), "held");
    EXPECT_EQ(also_old.answer(), "held");
    ASSERT_EQ(also_old.ask("release"), "released");
    EXPECT_EQ(old.ask("try writer"), "busy");
}

TEST_F(NewHolds, TheFirstReleaseWaitsOutAMinHold) {
    const Stopwatch watch;
    ASSERT_EQ(today.ask("try cron"), "held");
    ASSERT_EQ(today.ask("release"), "released");
    EXPECT_EQ(old.ask("acquire mutex"), "held");
    EXPECT_GE(watch.ms(), 2'000);
}

} // namespace compat
