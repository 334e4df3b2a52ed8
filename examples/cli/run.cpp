#include "run.hpp"

#include "environment.hpp"
#include "exit_code.hpp"
#include "quote.hpp"
#include "signals.hpp"
#include "supervise.hpp"
#include "wait.hpp"

#include <iostream>

#include <unistd.h>

namespace cli {

int run(const Arguments& arguments) {
    const Signals signals;
    redlock::Guard guard = wait_for_lock(arguments, signals);
    if (!guard) {
        return exit_code::busy;
    }

    const std::string& key = arguments.keys.front();
    const Outcome outcome = supervise(arguments, environment_for(guard, arguments), guard, signals);
    const redlock::Release release = guard.release();
    if (outcome.lost || release == redlock::Release::lost) {
        std::cerr << "redlock: " + quote(key) + ": the lock was lost" +
                         (outcome.lost ? ", so the job was ended\n" : " before the job ended\n");
        return exit_code::lost;
    }
    if (release == redlock::Release::unknown) {
        std::cerr << "redlock: " + quote(key) + ": the release was not confirmed; the lock may " +
                         "stay until its ttl ends\n";
    }
    if (outcome.interrupt != 0) {
        // A shell breaks out of a loop only if it gets the Ctrl-C too, and its child dies of it.
        ::kill(outcome.from_terminal ? 0 : ::getpid(), outcome.interrupt);
        Signals::yield_to(outcome.interrupt);
    }
    return outcome.code;
}

} // namespace cli
