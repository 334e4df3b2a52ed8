#include "supervise.hpp"

#include "describe.hpp"
#include "exit_code.hpp"
#include "job.hpp"
#include "quote.hpp"
#include "terminal.hpp"
#include "wording.hpp"

#include <algorithm>
#include <cerrno>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>

#include <sys/wait.h>
#include <unistd.h>

namespace cli {

namespace {

using namespace std::chrono_literals;

class Supervisor {
public:
    Supervisor(Job& job, const redlock::Guard& guard, const Arguments& arguments,
               const Signals& signals)
        : job_{job}, guard_{guard}, signals_{signals}, arguments_{arguments} {}

    Outcome run() {
        const std::stop_callback on_loss{guard_.lost_token(), &Signals::wake};
        if (!covered()) {
            return {.lost = true};
        }
        if (wants_terminal_) {
            terminal_.lend_to(job_.group());
        }
        if (const int error = job_.start(); error != 0) {
            say("redlock: cannot run " + quote(arguments_.command.front()) + ": " +
                std::generic_category().message(error));
            return {.code = error == ENOENT ? exit_code::not_found : exit_code::cannot_run};
        }
        bool ended = false;
        while (!ended && covered()) {
            const auto pause = std::min({guard_.remaining() - grace(), ttl_ / 10, time_allowed()});
            pass_on(signals_.take((stopping_since_ ? std::min(pause, 20ms) : pause) + 1ms));
            follow_stop(job_.update());
            if (job_.status() && WIFSIGNALED(*job_.status())) {
                note_stopping(); // A shell that dies leaves its children at work.
            }
            ended = job_.status() && !(stopping_since_ && job_.lingers());
            if (!ended && time_allowed() <= 0ms) {
                stop_overdue_job();
            }
            if (!ended && stopping_since_) {
                hurry(Job::now() - *stopping_since_);
            }
        }
        if (!ended || job_.deadline_passed()) {
            end_job();
            return {.lost = true};
        }
        return overdue_ ? Outcome{.code = exit_code::lost} : outcome_of(*job_.status());
    }

private:
    /// How long a job has between SIGTERM and SIGKILL. It comes out of the lease.
    [[nodiscard]] std::chrono::milliseconds grace() const {
        return std::min<std::chrono::milliseconds>(ttl_ / 5, 2s);
    }

    /// Whether the lease has more than the grace left. If so, the job's deadline moves to its end.
    bool covered() {
        const std::chrono::nanoseconds now = Job::now();
        const std::chrono::milliseconds remaining = guard_.remaining();
        if (remaining <= grace() || job_.deadline_passed()) {
            return false;
        }
        deadline_ = now + remaining;
        job_.set_deadline(deadline_);
        return true;
    }

    void note_stopping() { stopping_since_ = stopping_since_.value_or(Job::now()); }

    /// How long it is until --max-hold has to end the job.
    [[nodiscard]] std::chrono::milliseconds time_allowed() const {
        return arguments_.max_hold && !overdue_
                   ? *arguments_.max_hold -
                         std::chrono::floor<std::chrono::milliseconds>(Job::now() - started_)
                   : redlock::forever;
    }

    /// The lock is still renewed while the job stops, so no other job overlaps it.
    void stop_overdue_job() {
        overdue_ = true;
        tell("the job has reached its --max-hold, so it is told to stop");
        kill_after_ = kill_after_.value_or(ttl_);
        // An earlier SIGHUP, on which the job only reloaded, must not use up that time.
        stopping_since_ = arguments_.kill_after ? stopping_since_ : std::nullopt;
        note_stopping();
        job_.signal(SIGTERM);
        job_.signal(SIGCONT);
    }

    void tell(const std::string& news) const { say_of(arguments_.keys.front(), news); }

    /// Deals with a job that has been stopping for that long.
    void hurry(std::chrono::nanoseconds stopping_for) {
        if (kill_after_ && stopping_for >= *kill_after_) {
            job_.signal(SIGKILL);
            if (!std::exchange(killed_, true)) {
                tell("the job did not stop within " + time_text(*kill_after_) +
                     ", so it was killed");
            }
        } else if (job_.status() && stopping_for >= 1s && ::isatty(STDERR_FILENO) != 0 &&
                   !std::exchange(explained_, true)) {
            tell("keeping the lock until the rest of the job (process group " +
                 std::to_string(job_.group()) + ") has ended");
        }
    }

    void end_job() {
        const auto patience = std::min(grace(), arguments_.kill_after.value_or(grace()));
        job_.set_deadline(std::min(deadline_, Job::now() + patience));
        job_.signal(SIGTERM);
        job_.signal(SIGCONT);
        for (; job_.lingers() && !job_.deadline_passed(); job_.update()) {
            (void)signals_.take(5ms);
        }
        job_.signal(SIGKILL);
    }

    void pass_on(int signal) {
        if (signal == 0 || signal == SIGCHLD) {
            return;
        }
        // After a pause of ours, a job that is no longer covered must not take another step.
        if (signal == SIGCONT && !covered()) {
            return;
        }
        if (signal == SIGCONT && wants_terminal_) {
            terminal_.lend_to(job_.group());
        }
        if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT || signal == SIGHUP) {
            note_stopping();
        }
        passed_on_ = signal;
        job_.signal(signal);
    }

    /// Job control: the shell sees only this process, so it stops when the terminal stops the job.
    void follow_stop(int signal) {
        if (signal == 0 || signal == SIGSTOP || !terminal_.exists()) {
            return;
        }
        wants_terminal_ = wants_terminal_ || signal != SIGTSTP;
        if (signal == SIGTSTP || !terminal_.lend_to(job_.group())) {
            if (terminal_.take_back()) {
                ::kill(0, SIGTSTP); // The rest of our group missed the Ctrl-Z.
            }
            Signals::yield_to(SIGTSTP);
            // With no shell to resume us that returns at once, and the job may stop again.
            std::this_thread::sleep_for(20ms);
        }
        pass_on(SIGCONT);
    }

    Outcome outcome_of(int status) {
        if (WIFEXITED(status)) {
            return {.code = WEXITSTATUS(status)};
        }
        const int signal = WTERMSIG(status);
        return {.code = exit_code::by_signal + signal,
                .signal = signal,
                .from_terminal = terminal_.take_back() && signal != passed_on_ &&
                                 (signal == SIGINT || signal == SIGQUIT)};
    }

    Job& job_;
    const redlock::Guard& guard_;
    const Signals& signals_;
    const Arguments& arguments_;
    std::chrono::milliseconds ttl_ = arguments_.options.ttl;
    std::optional<std::chrono::milliseconds> kill_after_ = arguments_.kill_after;
    std::chrono::nanoseconds started_ = Job::now();
    std::chrono::nanoseconds deadline_{};
    Terminal terminal_;
    bool wants_terminal_ = Terminal::is_input_and_output();
    int passed_on_ = 0;
    std::optional<std::chrono::nanoseconds> stopping_since_;
    bool overdue_ = false;
    bool killed_ = false;
    bool explained_ = false;
};

} // namespace

Outcome supervise(const Arguments& arguments, std::vector<std::string> environment,
                  const redlock::Guard& guard, const Signals& signals) {
    Job job{arguments.command, std::move(environment), signals};
    return Supervisor{job, guard, arguments, signals}.run();
}

} // namespace cli
