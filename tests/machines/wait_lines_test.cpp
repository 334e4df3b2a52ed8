#include "machines/machines.hpp"

#include <redlock/detail/runtime/wait/wait_lines.hpp>

#include <list>

namespace machines {

class Lines : public testing::Test {
protected:
    using Turn = LocalState::Turn;

    struct Member final : Waker {
        Member(WaitLines<>& lines, const LockConfig& config, Time arrived)
            : place{lines, config, *this, arrived} {}

        void wake() noexcept override { woken = true; }

        LocalState local_state() {
            LocalState found;
            place.describe(found, start);
            return found;
        }

        bool woken = false;
        WaitLines<>::Place place;
    };

    Member& arrive(const LockConfig& config, Time when = start) {
        return members.emplace_back(lines, config, when);
    }

    const LockConfig queued = config_for(Topology::master);
    const LockConfig poller = config_for(Topology::quorum);
    const LockConfig reader = config_for(Topology::quorum, {}, Kind::reader());
    const LockConfig writer = config_for(Topology::quorum, {}, Kind::writer());
    WaitLines<> lines;
    std::list<Member> members;
};

TEST_F(Lines, LaterCallsWaitForTheFirstOnesTicketAndThenGetTicketsForWhenTheyArrived) {
    Member& first = arrive(queued);
    Member& second = arrive(queued);
    Member& third = arrive(queued, start + 5ms);
    EXPECT_EQ(second.local_state().turn, Turn::behind);
    first.place.note_refusal(Refusal{numbers({0, 1'000, -1, 0, 1'000}).reply}, start);
    EXPECT_TRUE(second.woken && third.woken);
    EXPECT_EQ(second.local_state().ticket, 1'001);
    EXPECT_EQ(third.local_state().ticket, 6'000);
    for (Member* const member : {&second, &third}) {
        member->place.note_refusal(
            Refusal{numbers({0, member->local_state().ticket, -1, 0, 1'000}).reply}, start);
    }
    EXPECT_EQ(arrive(queued).local_state().ticket,
              0); // All before it have joined, so it joins the end.
}

TEST_F(Lines, OnlyTheFirst1024CallsOfALineAreOnTheServer) {
    arrive(queued).place.note_refusal(Refusal{numbers({0, 1, -1, 0, 1}).reply}, start);
    while (members.size() < 1'025) {
        arrive(queued);
    }
    EXPECT_EQ(members.back().local_state().turn, Turn::behind);
    EXPECT_EQ(members.back().local_state().crowd, 1'024U);
    members.pop_front();
    EXPECT_EQ(members.back().local_state().turn, Turn::ours);
}

TEST_F(Lines, OnePollerPollsAndIsToldOfItsPredecessorsRelease) {
    arrive(poller).place.note_end(true, start);
    Member& second = arrive(poller);
    EXPECT_EQ(members.front().local_state().turn, Turn::ours_with_followers);
    members.pop_front();
    EXPECT_TRUE(second.local_state().known_busy);
    lines.note_release(poller);
    const LocalState told = second.local_state();
    EXPECT_TRUE(told.notified && !told.known_busy);
}

TEST_F(Lines, ReadersPollTogetherButNotPastAWriter) {
    arrive(reader);
    EXPECT_EQ(arrive(reader).local_state().turn, Turn::ours);
    Member& waiting = arrive(writer);
    Member& late = arrive(reader);
    EXPECT_EQ(waiting.local_state().turn, Turn::behind);
    members.pop_front();
    members.pop_front();
    EXPECT_EQ(waiting.local_state().turn, Turn::ours_with_followers);
    EXPECT_EQ(late.local_state().turn, Turn::behind);
}

} // namespace machines
