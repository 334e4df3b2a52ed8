#include "torture/trial.hpp"

#include "support/wait.hpp"
#include "torture/outages.hpp"
#include "torture/sets.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>

namespace torture {

using namespace support;

namespace {

/// Keys and channels, other than fence counters that will expire.
Words leftovers(const Deployment& deployment) {
    Words left;
    for (const Redis* const server : deployment.servers()) {
        for (const Reply& key : (*server)({"KEYS", "*"}).items) {
            const bool fence = key.text.find(":redlock:fence:") != std::string::npos;
            if (!fence || (*server)({"PTTL", key.text}).number == -1) {
                left.push_back("the key " + key.text + " on " + server->address());
            }
        }
        left.insert(left.end(), server->channels(), "a channel on " + server->address());
    }
    return left;
}

/// Ends the faults, lets every worker have a turn, and counts what they leave while they still
/// live.
long wind_down(Stage& stage, Crew& crew, Schedule& schedule) {
    schedule.calm();
    crew.await_turns([](const Role& role) { return role.kind != Kind::leader; },
                     [&] { schedule.idle(); });
    stage.board->order = Board::Order::rest;
    // After a partition, TCP may take long to deliver the close of a connection.
    const std::chrono::seconds limit = stage.network ? 30s : 5s;
    Words left;
    (void)eventually(
        [&] {
            schedule.idle();
            return (left = leftovers(stage.deployment)).empty();
        },
        limit);
    for (const std::string& what : left) {
        stage.violations.emplace(now(), "left: " + what);
    }
    return std::ssize(left);
}

Findings judge(const Stage& stage, Journal& violations) {
    std::vector<Record> history = stage.history.read();
    Sets sets{stage.resource.socket()};
    for (int key = 0; key < std::ssize(keys); ++key) {
        for (const std::int64_t number : sets.members(key)) {
            history.push_back({.what = What::kept, .key = key, .hold = number});
        }
    }
    return check(history, violations);
}

/// Whether a flawed scenario has shown its flaw.
bool caught(const Stage& stage, const Crew& crew) {
    if (stage.scenario.flaw == Flaw::crash_and_hang) {
        const auto& traces = crew.backtraces();
        return std::count_if(traces.begin(), traces.end(), [](const std::string& trace) {
                   return trace.find("fail_on_purpose") != std::string::npos;
               }) == 2;
    }
    Journal expected;
    const Findings found = judge(stage, expected);
    return (stage.scenario.flaw == Flaw::no_fences ? found.lost_updates : found.overlaps) > 0;
}

/// Prints the first violations that are a second apart, each after the events that led up to it.
void explain(const Stage& stage) {
    std::ostringstream text;
    int shown = 0;
    Moment last = 0;
    for (const auto& [moment, violation] : stage.violations) {
        const bool backtrace = violation.find('\n') != std::string::npos;
        if (!backtrace && (moment - last < nanos(1s) || ++shown > 5)) {
            continue;
        }
        last = moment;
        text << stage.scenario.name << ": " << violation << '\n';
        const auto end = stage.events.upper_bound(moment + nanos(1s));
        for (auto event = stage.events.lower_bound(moment - nanos(6s)); event != end; ++event) {
            text << "    at " << (event->first - moment) / 1'000'000 << " ms: " << event->second
                 << '\n';
        }
    }
    std::cerr << text.str();
}

} // namespace

Outcome run_trial(const Scenario& scenario, std::uint64_t seed, Length length) {
    Stage stage{scenario, seed};
    Failovers failovers{stage};
    Crew crew{stage};
    Schedule schedule{stage, crew, failovers};
    std::optional<Outages> outages;
    if (scenario.partitions) {
        outages.emplace(stage, crew, failovers, schedule);
    }
    // Most flaws show only when a fault hits a holder, so those runs go on until one has.
    const auto done = [&] {
        if (scenario.flaw != Flaw::none) {
            return stage.fault_count >= 300 || caught(stage, crew);
        }
        return !stage.violations.empty() ||
               (stage.fault_count >= length.faults && stage.board->holds >= length.holds &&
                schedule.all_dealt() && (!outages || outages->all_dealt()));
    };
    try {
        while (!done()) {
            outages ? outages->strike() : schedule.strike();
        }
    } catch (const std::runtime_error& failure) {
        stage.violations.emplace(now(), std::string{"the test could not go on: "} + failure.what());
    }

    Outcome outcome;
    outcome.left = wind_down(stage, crew, schedule);
    crew.dismiss();
    outcome.found = judge(stage, stage.violations);
    outcome.faults = stage.fault_count;
    outcome.failovers = failovers.count();
    outcome.crashes = std::ssize(crew.backtraces());
    outcome.stuck = crew.stuck();
    std::transform(stage.faults.begin(), stage.faults.end(), outcome.faults_by_name.begin(),
                   [](const auto& fault) {
                       return Outcome::Count{fault.first, fault.second};
                   });
    std::copy(stage.board->features.begin(), stage.board->features.end(), outcome.features.begin());
    outcome.passed = scenario.flaw == Flaw::none
                         ? stage.violations.empty() && outcome.found.updates > 0
                         : caught(stage, crew);
    if (!outcome.passed) {
        explain(stage);
    }
    return outcome;
}

} // namespace torture
