// redlock_torture SEED HOLDS FAULTS [SCENARIO...]: docs/internals/torture.md says what it does.

#include "support/wait.hpp"
#include "torture/trial.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include <unistd.h>

namespace torture {

namespace {

using namespace support;
using Waiting = Role::Waiting;

/// The longest come first, so that the scenarios end at about the same time.
constexpr std::array<Scenario, 17> scenarios{{
    {.name = "sentinel-partitions",
     .shape = Shape::sentinel,
     .partitions = true,
     .local_handover = Share::one},
    {.name = "cluster-partitions",
     .shape = Shape::cluster,
     .partitions = true,
     .local_handover = Share::one,
     .first_release = Share::one},
    {.name = "quorum-partitions",
     .shape = Shape::quorum,
     .partitions = true,
     .local_handover = Share::one,
     .first_release = Share::one},
    {.name = "quorum", .shape = Shape::quorum, .first_release = Share::one},
    {.name = "handover-quorum", .shape = Shape::quorum, .local_handover = Share::all},
    {.name = "sentinel", .shape = Shape::sentinel, .local_handover = Share::one},
    {.name = "cluster",
     .shape = Shape::cluster,
     .local_handover = Share::one,
     .first_release = Share::one},
    {.name = "tls", .tls = true},
    {.name = "context", .borrowed = true, .first_release = Share::one},
    {.name = "context-queue",
     .borrowed = true,
     .waiting = Waiting::queue,
     .first_release = Share::one},
    {.name = "client"},
    {.name = "three-releases", .local_handover = Share::one, .first_release = Share::one},
    {.name = "handover", .local_handover = Share::all},
    {.name = "old-sentinel-partitions",
     .shape = Shape::sentinel,
     .partitions = true,
     .first_release = Share::all,
     .flaw = Flaw::trusts_old_master},
    {.name = "crash-and-hang", .flaw = Flaw::crash_and_hang},
    {.name = "no-fences", .waiting = Waiting::poll, .flaw = Flaw::no_fences},
    {.name = "blind-release", .borrowed = true, .flaw = Flaw::blind_release},
}};

/// How many scenarios on loopback keep the processor busy at once. The others mostly wait.
constexpr long side_by_side = 3;

/// One scenario, in a process of its own.
struct Run {
    explicit Run(const Scenario& chosen) : scenario{chosen} {}

    const Scenario& scenario;
    Shared<Outcome> outcome{};
    std::optional<Process> process{};

    [[nodiscard]] bool busy() const { return !scenario.partitions && scenario.flaw == Flaw::none; }
};

std::list<Run> choose(const Words& names) {
    const auto means = [](const std::string& name, const Scenario& scenario) {
        return name == scenario.name || name == "all" ||
               name == (scenario.partitions ? "partitions" : "loopback");
    };
    for (const std::string& name : names) {
        if (std::none_of(scenarios.begin(), scenarios.end(),
                         [&](const Scenario& scenario) { return means(name, scenario); })) {
            throw std::invalid_argument{"no scenario is called " + name};
        }
    }
    std::list<Run> runs;
    for (const Scenario& scenario : scenarios) {
        if (std::any_of(names.begin(), names.end(),
                        [&](const std::string& name) { return means(name, scenario); })) {
            runs.emplace_back(scenario);
        }
    }
    return runs;
}

/// Puts all temporary files in one directory, which a process of its own removes once every other
/// process has gone. Those die with their parents, so even SIGKILL leaves nothing behind.
void clean_up_after_any_end() {
    std::array<int, 2> ends{};
    std::string directory = std::filesystem::temp_directory_path() / "redlock-XXXXXX";
    if (::pipe(ends.data()) != 0 || ::mkdtemp(directory.data()) == nullptr) {
        throw std::system_error{errno, std::generic_category(), directory};
    }
    if (::fork() == 0) {
        ::setsid(); // A signal from the terminal must not end it too.
        ::close(ends[1]);
        char nothing = 0;
        std::error_code ignored;
        if (::read(ends[0], &nothing, 1) == 0) {
            std::filesystem::remove_all(directory, ignored);
        }
        ::_exit(0);
    }
    ::close(ends[0]);
    ::setenv("TMPDIR", directory.c_str(), 1);
}

void run_all(std::list<Run>& runs, std::uint64_t seed, Length length) {
    const auto start = [&](Run& run) {
        run.process.emplace([&] {
            const Stopwatch watch;
            const auto index = static_cast<std::uint64_t>(&run.scenario - scenarios.data());
            *run.outcome = run_trial(run.scenario, seed * scenarios.size() + index, length);
            std::cerr << std::string{run.scenario.name} +
                             (run.outcome->passed ? " passed" : " FAILED") + " in " +
                             std::to_string(watch.ms() / 1'000) + " s\n";
            return 0;
        });
    };
    for (long running = 1; running > 0; std::this_thread::sleep_for(100ms)) {
        running = 0;
        long busy = 0;
        for (Run& run : runs) {
            if (!run.process && (!run.busy() || busy < side_by_side)) {
                start(run);
            }
            if (run.process && run.process->running()) {
                ++running;
                busy += run.busy() ? 1 : 0;
            }
        }
    }
}

void print_row(const Run& run) {
    const Outcome& outcome = *run.outcome;
    const Findings& found = outcome.found;
    std::cout << "| " << run.scenario.name;
    for (const long count :
         {found.holds, outcome.faults, outcome.failovers, found.exposed, found.excused,
          found.refusals, found.worst_overrun / 1'000'000, found.overlaps, found.fallen_fences,
          found.lost_updates, found.overruns, outcome.crashes, outcome.stuck, outcome.left}) {
        std::cout << " | " << count;
    }
    const bool flawed = run.scenario.flaw != Flaw::none;
    std::cout << " | " << (!outcome.passed ? "FAILED" : flawed ? "caught" : "passed") << " |\n";
}

void print_list(const char* title, const std::map<std::string, long>& counts) {
    std::string text;
    for (const auto& [name, count] : counts) {
        text += (text.empty() ? "" : "; ") + name + ", " + std::to_string(count);
    }
    std::cout << '\n' << title << ": " << text << ".\n";
}

/// The totals leave out the scenarios that are flawed on purpose.
void print_report(const std::list<Run>& runs, long seconds) {
    std::cout
        << "| Scenario | Holds | Faults | Failovers | Exposed | Excused | Refused "
           "| Worst overrun, ms | Overlaps | Fallen fences | Lost updates | Overruns | Crashes "
           "| Stuck | Left | Result |\n"
           "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- "
           "| --- | --- |\n";
    Outcome total;
    std::map<std::string, long> faults;
    std::map<std::string, long> features;
    for (const Run& run : runs) {
        print_row(run);
        if (run.scenario.flaw != Flaw::none) {
            continue;
        }
        total.found.holds += run.outcome->found.holds;
        total.faults += run.outcome->faults;
        total.failovers += run.outcome->failovers;
        for (const auto& [name, count] : run.outcome->faults_by_name) {
            if (name != nullptr) {
                faults[name] += count;
            }
        }
        for (std::size_t index = 0; index < feature_names.size(); ++index) {
            features[feature_names.at(index)] += run.outcome->features.at(index);
        }
    }
    std::cout << "\nIn all: " << total.found.holds << " holds, " << total.faults << " faults and "
              << total.failovers << " failovers in " << seconds << " s.\n";
    print_list("The faults", faults);
    print_list("The work included", features);
}

} // namespace

} // namespace torture

int main(int argc, char** argv) try {
    using namespace torture;
    if (argc < 4) {
        throw std::invalid_argument{"the arguments are SEED HOLDS FAULTS [SCENARIO...]"};
    }
    const std::uint64_t seed = std::stoull(argv[1]);
    const Length length{std::stol(argv[2]), std::stol(argv[3])};
    std::list<Run> runs = choose(argc > 4 ? Words{argv + 4, argv + argc} : Words{"loopback"});
    (void)std::signal(SIGPIPE, SIG_IGN); // For the plain hiredis calls that inflict faults.
    clean_up_after_any_end();
    const Stopwatch watch;
    run_all(runs, seed, length);
    print_report(runs, watch.ms() / 1'000);
    return std::all_of(runs.begin(), runs.end(), [](const Run& run) { return run.outcome->passed; })
               ? 0
               : 1;
} catch (const std::exception& failure) {
    std::cerr << "redlock_torture: " << failure.what() << '\n';
    return 2;
}
