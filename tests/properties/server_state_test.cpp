// What a Client concludes about a server from the fate of its connections. It needs no server.

#include "properties/generators.hpp"

#include <redlock/detail/net/server_state.hpp>

namespace properties {

using namespace redlock::detail;

class ServerStateTest : public testing::Test {
protected:
    static Time at(int count) { return Time{} + Millis{1'000 + count}; }

    ServerState state;
    const Fault refused{Cause::broken, "refused"};
};

TEST_F(ServerStateTest, DialsOfADeadServerSlowDownUntilItAnswers) {
    int dials = 0;
    for (int now = 0; now < 2'000; ++now) {
        if (const Fault fault = state.backoff(at(now))) {
            EXPECT_EQ(fault.text, "refused");
        } else {
            ++dials;
        }
        state.note_refusal(refused, at(now), at(now)); // A dial that was held back fails too.
    }
    EXPECT_GE(dials, 10);
    EXPECT_LE(dials, 30);
    state.note_answer(at(2'000));
    EXPECT_FALSE(state.backoff(at(2'000)) || state.refuses_connections(at(2'000)));
}

TEST_F(ServerStateTest, DialsThatFailTogetherAndRefusedLoginsCauseNoBackoff) {
    for (int count = 0; count < 8; ++count) {
        state.note_refusal(refused, at(0), at(1));
        state.note_refusal({Cause::credentials}, at(1), at(1));
    }
    EXPECT_FALSE(state.backoff(at(1)));
    EXPECT_TRUE(state.refuses_connections(at(1)));
    EXPECT_FALSE(state.refuses_connections(at(60'000)));
}

TEST_F(ServerStateTest, ABreakOutdatesOlderConnectionsOnlyOnceANewOneWorks) {
    state.note_loss(refused, at(0), at(10));
    EXPECT_FALSE(state.outdated(at(5)));
    state.note_answer(at(11));
    EXPECT_TRUE(state.outdated(at(5)));
    // The other old connections break too, which must not outdate the new ones.
    state.note_loss(refused, at(5), at(20));
    state.note_answer(at(21));
    EXPECT_FALSE(state.outdated(at(11)));
}

TEST_F(ServerStateTest, ADemotionOutdatesConnectionsAtABoundedRate) {
    EXPECT_TRUE(state.note_read_only(at(0), at(10)));
    EXPECT_TRUE(state.outdated(at(9)));
    EXPECT_FALSE(state.note_read_only(at(11), at(12)) || state.outdated(at(11)));
    EXPECT_FALSE(state.note_read_only(at(0), at(500)));
    EXPECT_TRUE(state.note_read_only(at(11), at(500)));
}

} // namespace properties
