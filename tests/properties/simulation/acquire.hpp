#pragma once

#include "properties/simulation/network.hpp"
#include "properties/simulation/record.hpp"

#include <redlock/detail/protocol/acquire.hpp>

#include <map>
#include <optional>
#include <set>

namespace simulation {

struct AcquireRun : Record {
    AcquireMachine::Outcome outcome{};
    std::set<AcquireMachine::State> states{};
    Grant grant{};
    /// The place in `moments` of the step that came from `abort`, if one did.
    std::optional<std::size_t> aborted{};
    bool insists = false; ///< The retry policy may end the call before `deadline`.
    bool policy_ran_unasked = false;
    bool lost_an_undo = false;

    [[nodiscard]] bool granted() const { return outcome == AcquireMachine::Outcome::granted; }
};

/// Plays both drivers for one acquire, together with the other callers of its Client, the
/// subscription, the rivals' releases and the caller's stop request.
class AcquireSimulation {
public:
    explicit AcquireSimulation(std::uint64_t seed) : dice_{seed}, run_{{seed, any_config(dice_)}} {}

    AcquireRun run() && {
        RetryBudget budget = any_budget();
        budget.begin(now_);
        run_.deadline = budget.deadline();
        run_.insists = budget.insists();
        run_.stop_at = dice_.chance(25) ? now_ + dice_.up_to(dice_.one_of<Span>({5ms, 1s})) : never;
        run_.companion_refusal = network_.companion_refusal();
        tokens = 0;
        AcquireMachine machine{run_.config, budget,
                               [](const LockConfig&) { return "t" + std::to_string(++tokens); }};
        while (run_.moments.size() < Record::max_moments && take_step(machine)) {
        }
        run_.outcome = machine.outcome();
        run_.fault = machine.fault();
        run_.grant = machine.grant();
        settle(machine);
        return std::move(run_);
    }

private:
    using Turn = Conditions::Turn;

    /// A user's policy, which gives up after some attempts.
    struct Policy {
        AcquireSimulation* simulation;
        int max_attempts;

        [[nodiscard]] Span delay(int /*attempt*/) const {
            simulation->note_policy();
            return simulation->dice_.up_to(300ms);
        }
        [[nodiscard]] bool gives_up(int attempt, Millis /*waited*/) const {
            simulation->note_policy();
            return attempt >= max_attempts;
        }
    };

    void note_policy() {
        const bool asked =
            !run_.moments.empty() && run_.moments.back().kind == Step::Kind::ask_policy;
        run_.policy_ran_unasked = run_.policy_ran_unasked || !asked;
    }

    RetryBudget any_budget() {
        const auto wait =
            dice_.one_of<std::optional<Span>>({std::nullopt, 0s, 30ms, 1s, 1min, 1min});
        const int attempts = dice_.one_of({1, 8, std::numeric_limits<int>::max()});
        if (dice_.chance(25)) {
            return {Policy{this, attempts}, wait};
        }
        return {redlock::FixedBackoff{dice_.one_of<Millis>({10ms, 3s}), 5s, attempts}, wait};
    }

    /// False once the machine has finished.
    bool take_step(AcquireMachine& machine) {
        if (run_.moments.size() == 60) {
            run_.stop_at = std::min(run_.stop_at, now_); // That ends a call with no deadline.
        }
        change_the_world();
        Conditions told = conditions(machine);
        Step step = machine.resume(now_, told);
        for (Request& undo : machine.take_late_undo()) {
            late_undo_.push_back(std::move(undo));
        }
        if (!run_.aborted &&
            (!step.finished() || machine.outcome() == AcquireMachine::Outcome::granted) &&
            dice_.chance(abort_percent_)) {
            run_.aborted = run_.moments.size(); // Something threw before the step was carried out.
            step = machine.abort(now_);
        }
        run_.states.insert(machine.state());
        Moment moment{now_, step.kind, step.until, std::move(told)};
        if (step.kind == Step::Kind::send) {
            network_.carry(step.exchanges.front(), run_.stop_at);
            moment.exchange = step.exchanges.front();
        } else if (step.kind == Step::Kind::wait) {
            sleep(step.until);
        } else if (step.kind == Step::Kind::subscribe) {
            subscribed_ = run_.config.topology == Topology::master;
        }
        moment.resumed = now_;
        run_.moments.push_back(std::move(moment));
        return !step.finished();
    }

    /// Wakes at `until`, at a message or a stop, for no reason, or late.
    void sleep(Time until) {
        Time wake = std::min(until, now_ < run_.stop_at ? run_.stop_at : never);
        wake = messages_.empty() ? wake : std::min(wake, messages_.begin()->first);
        if (wake == never || dice_.chance(50)) {
            wake = std::min(wake, now_ + dice_.up_to(dice_.one_of<Span>({2ms, 200ms})));
        }
        now_ = std::max(now_, wake) + (dice_.chance(2) ? dice_.up_to(15s) : 0s);
    }

    void change_the_world() {
        network_.deliver_late(20);
        if (const auto proof = dice_.chance(server_.claim_stands() ? 50 : release_percent_)
                                   ? server_.hand_over()
                                   : std::nullopt) {
            // A message can be lost, repeated, or so late that other check-ins have gone before it.
            for (int copies = dice_.one_of({0, 1, 1, 1, 2}); copies > 0; --copies) {
                messages_.emplace(now_ + dice_.up_to(dice_.one_of<Span>({0s, 5ms, 50ms})), *proof);
            }
        }
        if (subscribed_ &&
            dice_.chance(20)) { // It is told that it is next, or a stranger publishes.
            messages_.emplace(now_, dice_.chance(80) ? "" : sha1_hex("forged"));
        }
        if (subscribed_ && dice_.chance(listening_ ? 5 : 80)) {
            listening_ = !listening_;
        }
        if (dice_.chance(30)) {
            turn_ = turn_ == Turn::locked_out && on_client() ? Turn::behind : any_turn_of_ours();
        }
        if (on_client() && dice_.chance(20)) {
            known_busy_ = dice_.chance(30);
            crowded_ = dice_.chance(crowded_percent_);
        }
    }

    Conditions conditions(const AcquireMachine& machine) {
        Conditions told{.stopped = now_ >= run_.stop_at,
                        .turn = turn_,
                        .known_busy = known_busy_,
                        .crowd = crowd_,
                        .wake_address = listening_ ? "s1:channel" : ""};
        if (!messages_.empty() && messages_.begin()->first <= now_) {
            told.notified = true;
            told.proof = std::move(messages_.extract(messages_.begin()).mapped());
        }
        const Urgency urgency = machine.urgency(now_, told);
        told.throttled = crowded_ && (urgency == Urgency::routine || urgency == Urgency::normal);
        return told;
    }

    /// Lets every late request arrive, and does the clean-up that a Client does in the background.
    void settle(const AcquireMachine& machine) {
        if (on_client() && machine.needs_clean_up()) {
            server_.run(machine.claim().withdrawal());
        }
        network_.deliver_late(100);
        for (const Request& undo : late_undo_) {
            server_.run(undo);
        }
        server_.expire();
        run_.stored = server_.stored;
        run_.lost_an_undo = network_.lost_an_undo();
    }

    [[nodiscard]] bool on_client() const { return run_.config.topology != Topology::context; }

    Turn any_turn_of_ours() {
        return on_client() && dice_.chance(20) ? Turn::ours_with_followers : Turn::ours;
    }

    inline static int tokens = 0;
    Dice dice_;
    AcquireRun run_;
    Time now_ = start;
    Server server_{dice_, run_.config, now_};
    Network network_{dice_, run_.config, server_, now_};
    std::multimap<Time, std::string> messages_; ///< The proof of each, by when it arrives.
    std::vector<Request> late_undo_;
    int release_percent_ = dice_.one_of({0, 3, 20});
    int abort_percent_ = dice_.one_of({0, 0, 0, 10});
    int crowded_percent_ = dice_.one_of({0, 0, 0, 80});
    std::size_t crowd_ = on_client() ? dice_.one_of<std::size_t>({1, 1, 50'000}) : 0;
    Turn turn_ = dice_.chance(20) ? Turn::locked_out : Turn::ours;
    bool known_busy_ = false;
    bool crowded_ = false; ///< Too many of the Client's requests are in flight.
    bool subscribed_ = false;
    bool listening_ = false;
};

} // namespace simulation
