#include "signals.hpp"

#include "exit_code.hpp"

#include <algorithm>
#include <cstdlib>

#include <sys/prctl.h>
#include <unistd.h>

namespace cli {

Signals::Signals() {
    (void)std::signal(SIGCHLD, SIG_DFL); // While it is ignored, no exit status is kept.
    ::sigemptyset(&taken_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                             SIGTSTP, SIGCONT, SIGWINCH}) {
        struct sigaction action {};
        ::sigaction(signal, nullptr, &action);
        if (action.sa_handler != SIG_IGN) {
            ::sigaddset(&taken_, signal);
        }
    }
    // Neither a message nor taking the terminal back may stop or end the process that renews.
    sigset_t blocked = taken_;
    ::sigaddset(&blocked, SIGTTOU);
    ::sigaddset(&blocked, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

int Signals::take(std::chrono::milliseconds limit) const {
    const auto millis = std::max<long>(limit.count(), 0);
    const timespec time{millis / 1000, millis % 1000 * 1'000'000};
    return std::max(::sigtimedwait(&taken_, nullptr, &time), 0);
}

void Signals::wake() { ::kill(::getpid(), SIGCHLD); }

bool Signals::is_fatal(int signal) {
    return signal != 0 && signal != SIGCHLD && signal != SIGCONT && signal != SIGWINCH &&
           signal != SIGTSTP;
}

void Signals::die_of(int signal) {
    ::prctl(PR_SET_DUMPABLE, 0); // Only the job's core is of interest.
    (void)std::signal(signal, SIG_DFL);
    yield_to(signal);
    std::_Exit(exit_code::by_signal + signal); // A container's first process survives that.
}

void Signals::yield_to(int signal) {
    sigset_t one;
    ::sigemptyset(&one);
    ::sigaddset(&one, signal);
    ::kill(::getpid(), signal);
    ::pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

void Signals::restore() const { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

} // namespace cli
