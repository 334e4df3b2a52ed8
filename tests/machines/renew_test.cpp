#include "machines/machines.hpp"

#include <redlock/detail/runtime/hold/renewal.hpp>

namespace machines {

/// A lease reads the real clock, so these tests begin at its present time, on the grid of renewals.
class LeaseSteps : public testing::Test {
protected:
    void grant(Topology topology, const redlock::Options& options) {
        lease = std::make_shared<Lease>(std::make_shared<LockConfig>(config_for(topology, options)),
                                        Grant{"token", now, now});
    }

    const Time now = std::chrono::floor<std::chrono::seconds>(Clock::now());
    std::shared_ptr<Lease> lease;
    Driven driven{now};
    Task<> task;
};

class RenewSteps : public LeaseSteps {
protected:
    void begin(Retries retries) {
        grant(Topology::master, {.replicas = 1});
        exchange = {.deadline = now + 2s};
        task = renew(driven, *lease, 90s, exchange, retries);
    }

    Exchange exchange;
};

TEST_F(RenewSteps, ValidityAndTheNextRenewalCountFromWhenTheRequestWasSent) {
    begin(Retries::none);
    EXPECT_EQ(words_of(driven.sent().request), "k token x 90000");
    EXPECT_EQ(driven.sent().request.replicas, 1);
    driven.answer(number(1, now), now + 1s);
    EXPECT_TRUE(driven.finished());
    EXPECT_EQ(lease->validity.until(), now + 90s - 900ms - 50ms);
    EXPECT_EQ(next_renewal(exchange.result, now + 1s, 90s), now + 30s);
}

TEST_F(RenewSteps, OnlyTheServersNoMeansThatTheKeyIsNotOurs) {
    for (const auto& [result, lost] :
         {std::pair{number(0), true}, std::pair{refusal(Cause::forbidden), false},
          std::pair{refusal(Cause::not_replicated), false}}) {
        begin(Retries::none);
        driven.answer(result, now);
        EXPECT_TRUE(driven.finished());
        EXPECT_EQ(lease->validity.until(), lost ? Time{} : valid_until(now, 30s));
    }
}

TEST_F(RenewSteps, TheRenewerIsToldToComeBackSoonAfterAFault) {
    begin(Retries::none);
    driven.answer(cut_off(), now);
    EXPECT_TRUE(driven.finished());
    EXPECT_GT(next_renewal(exchange.result, now, 90s), now);
    EXPECT_LE(next_renewal(exchange.result, now, 90s), now + 250ms);
}

TEST_F(RenewSteps, AnExtendTriesAgainByItselfAndTrustsOnlyTheTryThatWasAnswered) {
    begin(Retries::until_deadline);
    driven.answer(cut_off(), now + 1s);
    driven.answer(number(1, now + 1s), now + 1s);
    EXPECT_TRUE(driven.finished());
    EXPECT_EQ(lease->validity.until(), valid_until(now + 1s, 90s));
}

/// Restores a mutex on server 2.
class Restore : public LeaseSteps {
protected:
    void begin(const redlock::Options& options = {.ttl = 1h, .replicas = 1}, bool held = true) {
        grant(Topology::quorum, options);
        task = restore(driven, lease, 2);
        if (!held) {
            lease->validity.close();
        }
        driven.go_on(now);
    }

    [[nodiscard]] const Request& request() const { return driven.sent().request; }
};

TEST_F(Restore, TheCopyIsBriefUntilItsReplyFindsTheHoldStillValid) {
    begin();
    EXPECT_EQ(request().server, 2U);
    EXPECT_EQ(words_of(request()), "SET k token NX PX 1000");
    EXPECT_TRUE(request().undo.empty());
    driven.answer({.yes = true}, now);
    EXPECT_EQ(request().script, renew_request(*lease->config, "", {}).script);
    EXPECT_EQ(request().server, 2U);
    EXPECT_GE(valid_until(now, Millis{std::stoll(std::string{request().words[3]})}),
              lease->validity.until());
    driven.answer({.yes = true}, now);
    EXPECT_TRUE(driven.finished());
}

TEST_F(Restore, ACopyOfAHoldThatHasEndedMeanwhileIsRemoved) {
    begin();
    lease->validity.close();
    driven.answer({.yes = true}, now);
    EXPECT_EQ(request().script, release_request(*lease->config, "").script);
    EXPECT_EQ(request().server, 2U);
}

TEST_F(Restore, ACopyWhoseTokenMayHaveBeenHandedOverIsLeftToExpire) {
    begin({.local_handover = 5ms});
    lease->validity.close();
    driven.answer({.yes = true}, now);
    EXPECT_TRUE(driven.finished());
}

TEST_F(Restore, AWriteWithoutAnAnswerIsNeitherUndoneNorRepeated) {
    begin();
    driven.answer({.fault = {Cause::timed_out}, .unsure = true}, now);
    EXPECT_TRUE(driven.finished());
}

TEST_F(Restore, AKeyThatIsTakenIsLeftAlone) {
    begin();
    driven.answer({}, now);
    EXPECT_TRUE(driven.finished());
}

TEST_F(Restore, AHoldThatHasEndedSendsNothing) {
    begin({}, false);
    EXPECT_TRUE(driven.finished());
}

} // namespace machines
