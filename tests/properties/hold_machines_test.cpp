#include "properties/simulation/hold.hpp"

namespace simulation {

/// Each property runs one simulation, and RapidCheck prints its record if the property fails.
class AnyHold : public testing::Test {
protected:
    template <class Machine> void drive(Machine& machine) {
        world.drive(machine);
        RC_LOG() << run;
    }

    ReleaseMachine release() {
        ReleaseMachine machine{config, release_request(config, token), run.valid_until,
                               run.deadline, world.choose_retries()};
        drive(machine);
        return machine;
    }

    RenewMachine renew() {
        RenewMachine machine{config, token, config.ttl, run.deadline, world.choose_retries()};
        drive(machine);
        return machine;
    }

    [[nodiscard]] const Result& last_result() const { return run.sends().back()->exchange.result; }

    static constexpr const char* token = HoldSimulation::token;
    HoldSimulation world{*any_seed()};
    const HoldRun& run = world.record();
    const LockConfig& config = world.config();
};

RC_GTEST_FIXTURE_PROP(AnyHold, EveryMachineEndsByItsDeadline, ()) {
    if (const std::int64_t choice = properties::between(0, 2); choice == 0) {
        release();
    } else if (choice == 1) {
        renew();
    } else {
        FenceMachine machine{config, token, run.deadline};
        drive(machine);
    }
    RC_ASSERT(run.moments.back().kind == Step::Kind::finish);
    RC_ASSERT(run.end() <= run.deadline);
    for (const Moment* sent : run.sends()) {
        RC_ASSERT(sent->exchange.deadline <= sent->now + config.io_timeout);
    }
}

RC_GTEST_FIXTURE_PROP(AnyHold, AReleaseReportsOnlyWhatItsRepliesProve, ()) {
    using State = ReleaseMachine::State;
    const State state = release().state();
    RC_ASSERT(state != State::releasing);
    RC_ASSERT((state == State::failed) == static_cast<bool>(last_result().fault));
    RC_ASSERT(state == State::failed || run.gone);
    RC_ASSERT((state == State::released || state == State::handed_over) == last_result().yes);
    if (state == State::taken) { // Neither its own earlier try nor the ttl removed the key.
        RC_ASSERT(run.released == 0);
        RC_ASSERT(run.end() < run.valid_until);
    }
}

RC_GTEST_FIXTURE_PROP(AnyHold, AReleaseDoesWithoutARefusedQueue, ()) {
    const Cause cause = release().fault().cause;
    RC_ASSERT(cause == Cause::none || cause != run.companion_refusal);
}

RC_GTEST_FIXTURE_PROP(AnyHold, ARenewedHoldIsOnTheServerForAsLongAsItIsTrusted, ()) {
    using State = RenewMachine::State;
    RenewMachine machine = renew();
    RC_ASSERT((machine.state() == State::failed) == static_cast<bool>(last_result().fault));
    RC_ASSERT(machine.state() != State::taken || run.gone);
    if (machine.state() == State::renewed) {
        RC_ASSERT(!run.gone);
        RC_ASSERT(machine.valid_until() < run.stored.holds.at(token));
        RC_ASSERT(machine.next_due(run.end()) < machine.valid_until());
        RC_ASSERT(run.sends().back()->exchange.request.replicas == config.replicas);
    } else {
        RC_ASSERT(machine.next_due(run.end()) > run.end());
    }
}

RC_GTEST_FIXTURE_PROP(AnyHold, AFenceLiesBetweenThoseOfThePreviousAndTheNextHolder, ()) {
    using State = FenceMachine::State;
    FenceMachine machine{config, token, run.deadline};
    drive(machine);
    RC_ASSERT((machine.state() == State::failed) == static_cast<bool>(last_result().fault));
    RC_ASSERT(machine.state() != State::taken || run.gone);
    RC_ASSERT(machine.fault().cause != Cause::split);
    if (machine.state() == State::drawn) {
        const auto fence = static_cast<std::int64_t>(machine.fence());
        RC_ASSERT(run.earlier_fence < fence);
        RC_ASSERT(fence < run.later_fence);
        for (const Moment* sent : run.sends()) {
            RC_ASSERT(sent->exchange.request.replicas == config.replicas);
        }
    }
}

RC_GTEST_FIXTURE_PROP(AnyHold, ARequestIsRetriedExactlyWhileThatCanHelp, ()) {
    renew();
    const std::vector<const Moment*> sends = run.sends();
    for (const Moment* sent : sends) {
        const Result& result = sent->exchange.result;
        const bool can_pass =
            (config.topology == Topology::context ? is_out_of_memory(result.fault)
                                                  : result.fault.transient()) ||
            (run.retries == Retries::patiently && result.fault.cause == Cause::exhausted);
        const bool can_help = can_pass && run.retries != Retries::none && !result.abandoned;
        // The longest pause is 100 ms, and a try needs a millisecond.
        const bool retried = sent != sends.back();
        RC_ASSERT(retried == can_help || (can_help && run.end() + 101ms >= run.deadline));
    }
    for (std::size_t index = 2; index < sends.size(); ++index) {
        RC_ASSERT(sends[index]->now >= sends[index - 1]->resumed + 2ms);
    }
}

RC_GTEST_FIXTURE_PROP(AnyHold, ARequestThatMustNotRunTwiceNeverDoesAndSaysIfItMayHaveRun, ()) {
    RequestMachine machine{config, force_release_request(config), run.deadline};
    drive(machine);
    RC_ASSERT(run.forced <= 1);
    RC_ASSERT(run.forced == 0 || !machine.result().fault || machine.result().unsure);
}

} // namespace simulation
