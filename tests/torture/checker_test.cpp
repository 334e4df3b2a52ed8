// What the torture test's checker excuses, on small made-up histories.

#include "torture/checker.hpp"

#include <gtest/gtest.h>

namespace torture {

class Checker : public testing::Test {
protected:
    static constexpr Moment lease = 400;

    /// A hold of its own worker, which its server confirmed at `from`.
    void hold(int worker, Moment from, Moment to, Record like = {.mode = exclusive}) {
        like.what = What::valid;
        like.worker = worker;
        like.hold = worker;
        like.from = from;
        like.to = from + lease;
        like.value = lease;
        history.push_back(like);
        history.push_back({.what = What::releasing, .hold = worker, .from = to});
    }

    void renew(int worker, Moment at) {
        history.push_back({.what = What::valid, .hold = worker, .from = at, .to = at + lease});
    }

    /// A failover from time 100 on, whose old master may confirm this worker's holds until 200.
    void fail_over(int worker, int key = 0) {
        history.push_back({.what = What::data_loss,
                           .worker = worker,
                           .key = key,
                           .from = 100,
                           .to = 200,
                           .replicas = 2});
    }

    [[nodiscard]] std::string verdict() const {
        Journal violations;
        const Findings found = check(history, violations);
        return found.overlaps > 0 ? "overlap" : found.excused > 0 ? "excused" : "none";
    }

    std::vector<Record> history;
};

TEST_F(Checker, AHolderThatTheOldMasterConfirmedInTimeIsExcusedForOneTtl) {
    hold(1, 190, 5'000);
    hold(2, 580, 600);
    EXPECT_EQ(verdict(), "overlap");
    fail_over(1);
    EXPECT_EQ(verdict(), "excused");
}

TEST_F(Checker, AGrantPastTheBoundIsNotExcusedHoweverShortItIs) {
    fail_over(1);
    fail_over(2);
    hold(1, 210, 220);
    hold(2, 211, 212);
    EXPECT_EQ(verdict(), "overlap");
}

TEST_F(Checker, ARenewalPastTheBoundIsNotExcused) {
    fail_over(1);
    hold(1, 0, 5'000);
    hold(2, 250, 500);
    renew(1, 300);
    EXPECT_EQ(verdict(), "overlap");
}

TEST_F(Checker, AFailoverExcusesNoEarlierOverlapAndNoOtherKeyOrWorker) {
    fail_over(1, 1);
    fail_over(3);
    hold(1, 50, 300);
    hold(2, 150, 160);
    EXPECT_EQ(verdict(), "overlap");
    fail_over(1);
    EXPECT_EQ(verdict(), "excused");
    hold(4, 60, 70);
    EXPECT_EQ(verdict(), "overlap");
}

TEST_F(Checker, AHoldThatEveryReplicaAcknowledgedIsNotExcused) {
    fail_over(1);
    hold(1, 50, 300, {.mode = exclusive, .replicas = 2});
    hold(2, 150, 160);
    EXPECT_EQ(verdict(), "overlap");
}

TEST_F(Checker, AnExcusedHolderDoesNotExcuseTwoOthers) {
    fail_over(1);
    hold(1, 50, 400);
    hold(2, 250, 300);
    hold(3, 260, 270);
    EXPECT_EQ(verdict(), "overlap");
}

TEST_F(Checker, AHoldOfSeveralPermitsCountsForAllOfThem) {
    hold(1, 0, 100, {.mode = 3, .permits = 2});
    hold(2, 10, 20, {.mode = 3});
    EXPECT_EQ(verdict(), "none");
    hold(3, 30, 40, {.mode = 3, .permits = 2});
    EXPECT_EQ(verdict(), "overlap");
}

} // namespace torture
