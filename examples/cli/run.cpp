#include "run.hpp"

#include "environment.hpp"
#include "exit_code.hpp"
#include "signals.hpp"
#include "supervise.hpp"
#include "wait.hpp"
#include "wording.hpp"

#include <unistd.h>

namespace cli {

namespace {

/// When this returns, the Client has ended and has finished its clean-ups.
Outcome run_under_lock(const Arguments& arguments, const Signals& signals) {
    redlock::Guard guard = wait_for_lock(arguments, signals);
    if (!guard) {
        return {.code = arguments.busy_status};
    }

    const std::string& key = arguments.keys.front();
    const Outcome outcome = supervise(arguments, environment_for(guard, arguments), guard, signals);
    const redlock::Release release = guard.release();
    if (outcome.lost || release == redlock::Release::lost) {
        say_of(key, outcome.lost ? "the lock was lost, so the job was ended"
                                 : "the lock was lost before the job ended");
        return {.code = exit_code::lost};
    }
    if (release == redlock::Release::unknown) {
        say_of(key, "the release was not confirmed; the lock may stay until its ttl ends");
    }
    return outcome;
}

} // namespace

int run(const Arguments& arguments) {
    const Signals signals;
    const Outcome outcome = run_under_lock(arguments, signals);
    if (outcome.from_terminal) {
        // A shell breaks out of a loop only if it gets the Ctrl-C too, and its child dies of it.
        ::kill(0, outcome.signal);
    }
    if (outcome.signal != 0) {
        // To systemd, death by SIGTERM is a clean stop, and the status 143 is a failure.
        Signals::die_of(outcome.signal);
    }
    return outcome.code;
}

} // namespace cli
