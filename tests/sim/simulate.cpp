#include "sim/simulate.hpp"

#include "sim/check/calls.hpp"
#include "sim/check/holds.hpp"
#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/workload/program.hpp"
#include "sim/world/deployment.hpp"
#include "sim/world/faults.hpp"

namespace sim {
namespace {

/// Looks for what no event would reveal: things that have gone on for too long.
void audit() {
    if (now() > 30min) {
        violation("progress: the run does not end");
    }
    check::audit_calls();
    for (auto& [name, key] : check::keys) {
        if (!key.live.empty()) {
            check::audit_holds(key);
        }
        if (std::max(check::last_taken(key), check::last_queued(key)) == now()) {
            check::look_for_orphans(key);
        }
    }
    at(now() + 50ms + now() / 200, audit);
}

} // namespace

void simulate(std::uint64_t seed) {
    static Process world{"world"};
    seed_dice(seed);
    start_scheduler(world);
    draw_plan();
    deployment.emplace();
    sleep(100ms); // The replicas take their first copies.
    audit();

    std::vector<Thread*> threads(static_cast<std::size_t>(plan.programs));
    for (Thread*& thread : threads) {
        thread = &spawn(world, run_programs);
    }
    inflict_faults();
    while (!programs_are_idle()) {
        sleep(100ms);
    }
    inflict_lasting_faults();
    trace("each program that is left must now get each lock");
    finale = true;
    wake_all(&finale);
    for (Thread* const thread : threads) {
        join(*thread);
    }
    sleep(1s); // Orphans show only once they have had the time to go.
}

} // namespace sim
