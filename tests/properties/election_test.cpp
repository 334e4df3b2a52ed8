#include "properties/generators.hpp"

#include <redlock/detail/route/election.hpp>

namespace properties {

using namespace redlock::detail;

/// The view of a sentinel in a group of three that names the master on `port`.
inline SentinelView naming(int port, std::int64_t epoch = 0) {
    return {.master = {"host", port}, .epoch = epoch, .peers = 2};
}

/// The winner's port, or zero.
inline int elected(const std::vector<SentinelView>& views,
                   const std::optional<Incumbent>& known = {}, bool doubted = false) {
    return Election{views, 3}.winner(known, doubted).value_or(Incumbent{}).address.port;
}

RC_GTEST_PROP(Election, TheOrderOfTheAnswersDecidesNothing, ()) {
    std::vector<SentinelView> views(static_cast<std::size_t>(between(0, 5)));
    for (SentinelView& view : views) {
        view = naming(static_cast<int>(between(1, 3)), between(0, 2));
        view.peers = static_cast<std::size_t>(between(0, 2));
    }
    const Incumbent known{{"host", 1}, between(0, 2)};
    const std::pair before{elected(views), elected(views, known)};
    std::reverse(views.begin(), views.end());
    RC_ASSERT(before == std::pair(elected(views), elected(views, known)));
}

RC_GTEST_PROP(Election, TheSentinelsOutOfAConfirmedClientsReachAreNoMajority, ()) {
    const auto size = static_cast<std::size_t>(between(1, 9));
    SentinelView view = naming(1);
    view.peers = size - 1;
    const auto heard = static_cast<std::size_t>(between(1, static_cast<std::int64_t>(size)));
    const Election election{std::vector(heard, view), 1};
    RC_ASSERT(election.confirms({view.master, 0}) == (2 * (size - heard) <= size));
}

TEST(Election, TheLeaderOfAFailoverIsBelievedAndThoseThatLagDoNotUndoIt) {
    EXPECT_EQ(elected({naming(1), naming(1), naming(2, 1)}, Incumbent{{"host", 1}, 0}), 2);
    const Incumbent promoted{{"host", 2}, 1};
    EXPECT_EQ(elected({naming(1), naming(1)}, promoted), 2);
    EXPECT_TRUE(Election({naming(1), naming(2, 1)}, 3).confirms(promoted));
}

TEST(Election, SentinelsThatWereSetUpAnewAreBelievedOnceAllAgreeOrTheMasterFails) {
    const Incumbent known{{"host", 2}, 5};
    EXPECT_EQ(elected({naming(1), naming(1), naming(1)}, known), 1);
    EXPECT_EQ(elected({naming(1), naming(1)}, known, true), 1);
    EXPECT_EQ(elected({naming(1)}, known, true), 2);
}

TEST(Election, ALoneSentinelOfNoGroupMovesAClientOnlyFromAMasterThatHasFailed) {
    const SentinelView lone{.master = {"host", 2}, .epoch = 7};
    const Incumbent known{{"host", 1}, 0};
    EXPECT_EQ(elected({lone}, known), 1);
    EXPECT_EQ(elected({lone}, known, true), 2);
    EXPECT_FALSE(Election({lone, naming(1)}, 3).confirms(known));
}

} // namespace properties
