#include "machines/machines.hpp"

#include <redlock/detail/protocol/renew.hpp>

namespace machines {

class RenewSteps : public testing::Test {
protected:
    using State = RenewMachine::State;

    [[nodiscard]] RenewMachine renewal(Retries retries) const {
        return {config, "token", 9s, start + 2s, retries};
    }

    LockConfig config = config_for(Topology::master, {.replicas = 1});
};

TEST_F(RenewSteps, ValidityAndTheNextRenewalCountFromWhenTheRequestWasSent) {
    RenewMachine machine = renewal(Retries::none);
    const Step step = machine.resume(start);
    EXPECT_EQ(words_of(sent_in(step).request), "k token x 9000");
    EXPECT_EQ(sent_in(step).request.replicas, 1);
    EXPECT_TRUE(answer(machine, step, number(1, start), start + 1s).finished());
    EXPECT_EQ(machine.state(), State::renewed);
    EXPECT_EQ(machine.valid_until(), start + 9s - 90ms - 50ms);
    EXPECT_EQ(machine.next_due(start + 1s), start + 3s);
}

TEST_F(RenewSteps, OnlyTheServersNoMeansThatTheKeyIsNotOurs) {
    for (const auto& [result, state] :
         {std::pair{number(0), State::taken}, std::pair{refusal(Cause::forbidden), State::failed},
          std::pair{refusal(Cause::not_replicated), State::failed}}) {
        RenewMachine machine = renewal(Retries::none);
        EXPECT_TRUE(answer(machine, machine.resume(start), result).finished());
        EXPECT_EQ(machine.state(), state);
    }
}

TEST_F(RenewSteps, TheRenewerIsToldToComeBackSoonAfterAFault) {
    RenewMachine machine = renewal(Retries::none);
    EXPECT_TRUE(answer(machine, machine.resume(start), cut_off()).finished());
    EXPECT_GT(machine.next_due(start), start);
    EXPECT_LE(machine.next_due(start), start + 250ms);
}

TEST_F(RenewSteps, AnExtendTriesAgainByItselfAndTrustsOnlyTheTryThatWasAnswered) {
    RenewMachine machine = renewal(Retries::until_deadline);
    const Step again = answer(machine, machine.resume(start), cut_off(), start + 1s);
    EXPECT_EQ(machine.state(), State::renewing);
    EXPECT_TRUE(answer(machine, again, number(1, start + 1s), start + 1s).finished());
    EXPECT_EQ(machine.valid_until(), valid_until(start + 1s, 9s));
}

} // namespace machines
