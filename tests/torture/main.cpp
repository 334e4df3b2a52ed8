// redlock_torture SEED HOLDS FAULTS [SCENARIO]: docs/torture.md says what it does.

#include "support/wait.hpp"
#include "torture/checker.hpp"
#include "torture/schedule.hpp"
#include "torture/sets.hpp"

#include <algorithm>
#include <csignal>
#include <iostream>

namespace torture {

namespace {

using namespace support;
using redlock::Waiting;

constexpr std::array<Scenario, 11> scenarios{{
    {.name = "context", .borrowed = true},
    {.name = "context-queue", .borrowed = true, .waiting = Waiting::queue},
    {.name = "client"},
    {.name = "tls", .tls = true},
    {.name = "sentinel", .shape = Shape::sentinel},
    {.name = "cluster", .shape = Shape::cluster},
    {.name = "quorum", .shape = Shape::quorum},
    {.name = "handover", .local_handover = 20ms},
    {.name = "handover-quorum", .shape = Shape::quorum, .local_handover = 20ms},
    {.name = "no-fences", .waiting = Waiting::poll, .flaw = Flaw::no_fences},
    {.name = "blind-release", .borrowed = true, .flaw = Flaw::blind_release},
}};

/// Keys and channels, other than fence counters that will expire.
long leftovers(const Deployment& deployment) {
    long count = 0;
    for (const Redis* const server : deployment.servers()) {
        for (const Reply& key : (*server)({"KEYS", "*"}).items) {
            const bool fence = key.text.find(":redlock:fence:") != std::string::npos;
            count += fence && (*server)({"PTTL", key.text}).number != -1 ? 0 : 1;
        }
        count += static_cast<long>(server->channels());
    }
    return count;
}

/// Ends the faults, lets every worker have a turn, and counts what they leave while they still
/// live.
long wind_down(Stage& stage, Schedule& schedule) {
    schedule.calm();
    const Moment calm = now();
    stage.history.add({.what = What::calm, .from = calm, .value = stage.workers()});
    const auto& served = stage.board->last_served;
    (void)eventually([&] { // If not, the checker says so.
        return std::all_of(served.begin(), served.begin() + stage.workers(),
                           [calm](Moment asked) { return asked > calm; });
    });
    stage.board->order = Board::Order::rest;
    long left = 0;
    (void)eventually([&] { return (left = leftovers(stage.deployment)) == 0; }, 5s);
    return left;
}

Findings judge(const Stage& stage) {
    std::vector<Record> history = stage.history.read();
    Sets sets{stage.resource};
    for (int key = 0; key < std::ssize(keys); ++key) {
        for (const std::int64_t number : sets.members(key)) {
            history.push_back({.what = What::kept, .key = key, .hold = number});
        }
    }
    return check(history);
}

/// Whether the scenario passed: with no violation, or, if it is flawed, with the one expected.
bool run(const Scenario& scenario, std::uint64_t seed, long holds, long faults,
         std::map<std::string, long>& all_faults) {
    Stage stage{scenario};
    Schedule schedule{stage, seed};
    long struck = 0;
    const auto caught = [&](const Findings& found) {
        return (scenario.flaw == Flaw::no_fences ? found.lost_updates : found.overlaps) > 0;
    };
    // A flaw shows only when a freeze hits a holder, so that run goes on until one has.
    const auto done = [&] {
        return scenario.flaw == Flaw::none
                   ? struck >= faults && stage.board->holds >= holds
                   : struck == 300 || (struck % 5 == 4 && caught(judge(stage)));
    };
    for (; !done(); ++struck) {
        schedule.strike();
    }
    const long left = wind_down(stage, schedule);
    const long crashes = schedule.dismiss();
    const Findings found = judge(stage);
    const bool passed = scenario.flaw == Flaw::none
                            ? found.violations() + left + crashes == 0 && found.updates > 0
                            : caught(found);
    std::cout << "| " << scenario.name;
    for (const long count :
         {found.holds, struck, found.exposed, found.excused, found.refusals,
          found.worst_overrun / 1'000'000, found.overlaps, found.fallen_fences, found.lost_updates,
          found.overruns + crashes, found.stuck_workers, left}) {
        std::cout << " | " << count;
    }
    std::cout << " | "
              << (!passed                       ? "FAILED"
                  : scenario.flaw == Flaw::none ? "passed"
                                                : "caught")
              << " |" << std::endl;
    for (const auto& [name, count] : schedule.faults()) {
        all_faults[name] += scenario.flaw == Flaw::none ? count : 0;
    }
    return passed;
}

} // namespace

} // namespace torture

int main(int argc, char** argv) try {
    const support::Words arguments{argv + 1, argv + argc};
    (void)std::signal(SIGPIPE, SIG_IGN); // For the plain hiredis calls that inflict faults.
    std::cout
        << "| Scenario | Holds | Faults | Exposed | Excused | Refused | Worst overrun, ms | "
           "Overlaps "
           "| Fallen fences | Lost updates | Overruns, crashes | Stuck | Left | |\n"
        << "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |"
        << std::endl;
    std::map<std::string, long> faults;
    bool passed = true;
    std::uint64_t seed = std::stoull(arguments.at(0)) * torture::scenarios.size();
    for (const torture::Scenario& scenario : torture::scenarios) {
        if (++seed; arguments.size() < 4 || arguments[3] == scenario.name) {
            passed = torture::run(scenario, seed, std::stol(arguments.at(1)),
                                  std::stol(arguments.at(2)), faults) &&
                     passed;
        }
    }
    for (const auto& [name, count] : faults) {
        std::cout << name << ": " << count << '\n';
    }
    if (faults.empty()) {
        throw std::invalid_argument{"no scenario has that name"};
    }
    return passed ? 0 : 1;
} catch (const std::exception& failure) {
    std::cerr << "redlock_torture: " << failure.what() << '\n';
    return 2;
}
