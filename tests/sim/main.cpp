// Runs each seed in a process of its own, and sums them up. See docs/internals/simulation.md.

#include "sim/report.hpp"
#include "sim/simulate.hpp"

#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <map>
#include <optional>

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sim {
namespace {

constexpr const char* usage =
    "usage: tests/sim/run FIRST_SEED COUNT [--trace] [--stop] [--paths] [--include DIRECTORY]\n"
    "  --trace    print all that happens\n"
    "  --stop     end at the first seed that fails\n"
    "  --paths    print how many seeds reached each rare path\n"
    "  --include  take the library's headers from that directory\n";

struct Arguments {
    std::vector<std::uint64_t> numbers;
    bool trace = false;
    bool stop = false;
    bool paths = false;
};

std::optional<Arguments> parse(std::span<char*> words) {
    Arguments arguments;
    for (const std::string_view word : words) {
        std::uint64_t number = 0;
        const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
        if (error == std::errc{} && end == word.end()) {
            arguments.numbers.push_back(number);
        } else if (word == "--trace") {
            arguments.trace = true;
        } else if (word == "--stop") {
            arguments.stop = true;
        } else if (word == "--paths") {
            arguments.paths = true;
        } else {
            return std::nullopt;
        }
    }
    const bool complete = arguments.numbers.size() == 2 && arguments.numbers[1] > 0;
    return complete ? std::optional{arguments} : std::nullopt;
}

enum class Trace { off, printed, dropped };

[[noreturn]] void be_the_run(std::uint64_t seed, Trace trace) {
    // Only one thread runs at a time, and a switch is quickest within one core.
    cpu_set_t core{};
    CPU_SET(static_cast<std::size_t>(std::max(::sched_getcpu(), 0)), &core);
    ::sched_setaffinity(0, sizeof core, &core);
    // A loop that never calls the system, or a wait that is not simulated, still ends the run.
    const rlimit seconds{60, 60};
    ::setrlimit(RLIMIT_CPU, &seconds);
    ::alarm(600);
    tracing = trace != Trace::off;
    if (trace == Trace::printed) {
        (void)std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    } else if (std::freopen("/dev/null", "w", stdout) == nullptr) {
        ::_exit(1);
    }
    simulate(seed);
    end_run({}, {});
}

Outcome run(std::uint64_t seed, Trace trace) {
    *outcome = {};
    (void)std::fflush(stdout);
    const pid_t child = ::fork();
    if (child == 0) {
        be_the_run(seed, trace);
    }
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0) {
        std::perror("cannot start a run");
        std::exit(2);
    }
    if (!outcome->finished) {
        text("crash: ", WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "it called exit")
            .copy(outcome->rule.data(), outcome->rule.size() - 1);
    }
    return *outcome;
}

/// Every sixteenth seed runs again, as `--trace` would run it, and must do exactly the same.
Outcome run_and_repeat(std::uint64_t seed, Trace trace) {
    Outcome first = run(seed, trace);
    if (seed % 16 == 0 && first.rule[0] == '\0' &&
        run(seed, Trace::dropped).digest != first.digest) {
        text("simulation: a second run of the seed went differently")
            .copy(first.rule.data(), first.rule.size() - 1);
    }
    return first;
}

void print_paths(const std::map<std::string_view, std::uint64_t>& seeds_by_path, bool all) {
    for (const auto& [name, seeds] : seeds_by_path) {
        if (seeds == 0) {
            std::printf("never reached: %s\n", name.data());
        } else if (all) {
            std::printf("%8" PRIu64 " seeds: %s\n", seeds, name.data());
        }
    }
}

int run_all(const Arguments& arguments) {
    std::map<std::string_view, std::uint64_t> seeds_by_path;
    std::uint64_t digest = 0;
    std::uint64_t count = 0;
    std::uint64_t failed = 0;
    Outcome total;
    while (count < arguments.numbers[1] && !(arguments.stop && failed > 0)) {
        const std::uint64_t seed = arguments.numbers[0] + count++;
        const Outcome result = run_and_repeat(seed, arguments.trace ? Trace::printed : Trace::off);
        digest = mix(digest, result.digest);
        total.time += result.time;
        total.holds += result.holds;
        total.faults += result.faults;
        for (std::size_t path = 0; path < rare_path_names().size(); ++path) {
            seeds_by_path[rare_path_names()[path]] += result.rare_paths.at(path) > 0 ? 1U : 0U;
        }
        if (result.rule[0] != '\0') {
            ++failed;
            std::printf("seed %" PRIu64 " fails: %s\n    at %s: %s\n"
                        "    replay: tests/sim/run %" PRIu64 " 1 --trace\n",
                        seed, result.rule.data(), text(result.time).c_str(), result.details.data(),
                        seed);
        }
    }
    if (arguments.paths || count >= 100) {
        print_paths(seeds_by_path, arguments.paths);
    }
    std::printf("%" PRIu64 " seeds, %" PRIu64 " failed, %" PRId64 " simulated seconds, %" PRIu64
                " holds, %" PRIu64 " faults, digest %016" PRIx64 "\n",
                count, failed, total.time / 1s, total.holds, total.faults, digest);
    return failed == 0 ? 0 : 1;
}

} // namespace
} // namespace sim

int main(int count, char** words) {
    const auto arguments = sim::parse({words + 1, words + count});
    if (!arguments) {
        (void)std::fputs(sim::usage, stderr);
        return 2;
    }
    void* const shared = ::mmap(nullptr, sizeof(sim::Outcome), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        std::perror("cannot map memory");
        return 2;
    }
    sim::outcome = new (shared) sim::Outcome{};
    return sim::run_all(*arguments);
}
