#include "properties/generators.hpp"

#include <redlock/detail/protocol/restore.hpp>

namespace properties {

using namespace redlock::detail;

/// Restores a mutex on server 2, with every reply and every moment chosen by the test.
class Restore : public testing::Test {
protected:
    using State = RestoreMachine::State;

    /// Answers the request in flight, and takes the next step.
    void reply(Result result, Time until) {
        step.exchanges[0].result = std::move(result);
        step = machine.resume(now, until);
    }
    [[nodiscard]] const Request& request() const { return step.exchanges[0].request; }

    const Time now{std::chrono::hours{1}};
    const Time later = now + std::chrono::hours{1};
    const LockConfig config{"k", Kind::exclusive(), {.replicas = 1}, Topology::quorum};
    RestoreMachine machine{config, "token", 2};
    Step step = machine.resume(now, later);
};

TEST_F(Restore, TheCopyIsBriefUntilItsReplyFindsTheHoldStillValid) {
    EXPECT_EQ(request().server, 2U);
    EXPECT_EQ(request().words[3], "NX");
    EXPECT_EQ(request().words[5], "1000");
    EXPECT_TRUE(request().undo.empty());
    reply({.yes = true}, later);
    ASSERT_EQ(machine.state(), State::prolonging);
    EXPECT_EQ(request().server, 2U);
    EXPECT_GE(valid_until(now, Millis{std::stoll(std::string{request().words[3]})}), later);
    reply({.yes = true}, later);
    EXPECT_TRUE(step.finished());
}

TEST_F(Restore, ACopyOfAHoldThatHasEndedMeanwhileIsRemoved) {
    reply({.yes = true}, Time{});
    ASSERT_EQ(machine.state(), State::removing);
    EXPECT_EQ(request().server, 2U);
}

TEST_F(Restore, ACopyWhoseTokenMayHaveBeenHandedOverIsLeftToExpire) {
    const LockConfig handing{
        "k", Kind::exclusive(), {.local_handover = Millis{5}}, Topology::quorum};
    RestoreMachine restoring{handing, "token", 2};
    restoring.resume(now, later).exchanges[0].result = {.yes = true};
    EXPECT_TRUE(restoring.resume(now, Time{}).finished());
}

TEST_F(Restore, AWriteWithoutAnAnswerIsNeitherUndoneNorRepeated) {
    reply({.fault = {Cause::timed_out}, .unsure = true}, later);
    EXPECT_TRUE(step.finished());
}

TEST_F(Restore, AKeyThatIsTakenIsLeftAlone) {
    reply({}, later);
    EXPECT_TRUE(step.finished());
}

TEST_F(Restore, AHoldThatHasEndedSendsNothing) {
    EXPECT_TRUE(RestoreMachine(config, "token", 2).resume(now, Time{}).finished());
}

} // namespace properties
