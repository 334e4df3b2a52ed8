#include "run.hpp"

#include "exit_code.hpp"
#include "inspect.hpp"
#include "quote.hpp"
#include "signals.hpp"
#include "supervise.hpp"

#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>

#include <future>
#include <iostream>
#include <stop_token>
#include <string_view>
#include <thread>

#include <unistd.h>

namespace cli {

namespace {

using namespace std::chrono_literals;

redlock::Guard take(const redlock::Client& client, const Arguments& arguments,
                    const std::stop_token& stop) {
    const std::string& key = arguments.keys.front();
    if (arguments.permits > 0) {
        return redlock::Semaphore{client, key, arguments.permits, arguments.options}
            .try_acquire_for(arguments.wait, stop);
    }
    // As a writer, a job holds back later --shared ones even on a quorum, which has no queue.
    redlock::SharedMutex mutex{client, key, arguments.options};
    return arguments.shared ? mutex.try_acquire_shared_for(arguments.wait, stop)
                            : mutex.try_acquire_for(arguments.wait, stop);
}

void tell(const redlock::Client& client, const std::string& key, const std::string& news) {
    std::string line = "redlock: " + quote(key) + ": " + news;
    try {
        if (const auto holder = redlock::Mutex{client, key, {.io_timeout = 500ms}}.holder()) {
            line += ": " + describe(holder);
        }
    } catch (const redlock::Error& error) {
        line += std::string{" ("} + error.what() + ')';
    }
    std::cerr << line + '\n';
}

/// A wait for a server that cannot be reached would otherwise look like one for a busy lock.
void tell_if_unreachable(const redlock::Client& client, const std::string& key) {
    try {
        (void)redlock::Mutex{client, key, {.io_timeout = 500ms}}.holder();
    } catch (const redlock::Error& error) {
        if (error.code() == redlock::Errc::unreachable) {
            std::cerr << "redlock: " + quote(key) + ": waiting (" + error.what() + ")\n";
        }
    }
}

/// Waits on another thread, so that this one can take signals. One that would end the process
/// first withdraws from the queue.
redlock::Guard wait_for_lock(const redlock::Client& client, const Arguments& arguments,
                             const Signals& signals) {
    std::packaged_task<redlock::Guard(const std::stop_token&)> task{
        [&](const std::stop_token& stop) { return take(client, arguments, stop); }};
    std::future<redlock::Guard> outcome = task.get_future();
    std::jthread waiter{[&task](const std::stop_token& stop) {
        task(stop);
        Signals::wake();
    }};
    const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
    for (bool told = false;;) {
        const int signal = signals.take(told ? 1h : on_terminal ? 200ms : 2'000ms);
        if (signal == SIGTSTP) {
            Signals::yield_to(signal);
        } else if (signal != 0 && signal != SIGCHLD && signal != SIGCONT && signal != SIGWINCH) {
            waiter = {};
            outcome = {};
            task = {}; // With it goes a hold that came at the last moment.
            Signals::yield_to(signal);
            std::_Exit(exit_code::by_signal + signal); // A container's first process survives that.
        } else if (outcome.wait_for(0s) == std::future_status::ready) {
            return outcome.get();
        } else if (signal == 0 && !std::exchange(told, true)) {
            const std::string& key = arguments.keys.front();
            on_terminal ? tell(client, key, "waiting") : tell_if_unreachable(client, key);
        }
    }
}

std::vector<std::string> environment_for(redlock::Guard& guard, bool has_fence) {
    const std::string name = "REDLOCK_FENCE=";
    std::vector<std::string> variables;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (!std::string_view{*variable}.starts_with(name)) { // An outer lock's.
            variables.emplace_back(*variable);
        }
    }
    if (has_fence) {
        variables.push_back(name + std::to_string(guard.fence()));
    }
    return variables;
}

} // namespace

int run(const redlock::Client& client, const Arguments& arguments) {
    const Signals signals;
    redlock::Guard guard = wait_for_lock(client, arguments, signals);
    const std::string& key = arguments.keys.front();
    if (!guard) {
        // To a cron job on every host but one, a busy lock is nothing wrong.
        if (arguments.wait > 0ms || ::isatty(STDERR_FILENO) != 0) {
            tell(client, key, "busy");
        }
        return exit_code::busy;
    }

    const Outcome outcome =
        supervise(arguments.command, environment_for(guard, arguments.permits == 0), guard,
                  arguments.options.ttl, signals);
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
