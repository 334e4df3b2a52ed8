#include "job.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cli {

namespace {

int checked(int result, const char* call) {
    if (result < 0) {
        throw std::system_error{errno, std::generic_category(), std::string{"redlock: "} + call};
    }
    return result;
}

std::vector<char*> pointers(std::vector<std::string>& words) {
    std::vector<char*> all;
    all.reserve(words.size() + 1);
    for (std::string& word : words) {
        all.push_back(word.data());
    }
    all.push_back(nullptr);
    return all;
}

} // namespace

std::chrono::nanoseconds Job::now() {
    timespec time{};
    ::clock_gettime(CLOCK_BOOTTIME, &time);
    return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

// The Client has threads, so the two children make nothing but system calls.
Job::Job(std::vector<std::string> command, std::vector<std::string> environment,
         const Signals& signals)
    : timer_{checked(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "timerfd")} {
    // An orphan that nobody reaps, as in many containers, would stay in the group for ever.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    const std::vector<char*> words = pointers(command);
    const std::vector<char*> variables = pointers(environment);
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, starter_.data()), "socketpair");
    if ((id_ = checked(::fork(), "fork")) == 0) {
        become_command(words.data(), variables.data(), signals);
    }
    ::setpgid(id_, id_);
    ::close(starter_[1]);

    checked(::pipe2(lifeline_.data(), O_CLOEXEC), "pipe");
    if ((switch_ = checked(::fork(), "fork")) == 0) {
        become_switch();
    }
    ::setpgid(switch_, switch_); // Out of reach of whatever is sent to our group.
    ::close(lifeline_[0]);
}

Job::~Job() {
    if (!status_) {
        signal(SIGKILL);
    }
    if (switch_ > 0) {
        ::kill(switch_, SIGKILL);
        ::waitpid(switch_, nullptr, 0);
    }
    for (const int descriptor : {timer_, starter_[0], lifeline_[1]}) {
        ::close(descriptor);
    }
}

void Job::become_command(char* const* words, char* const* environment,
                         const Signals& signals) const {
    ::close(starter_[0]);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL); // In case the switch is killed along with us.
    if (char go = 0; ::read(starter_[1], &go, 1) == 1) {
        signals.restore();
        ::execvpe(words[0], words, environment);
        const int error = errno;
        ::send(starter_[1], &error, sizeof error, MSG_NOSIGNAL);
    }
    ::_exit(1);
}

void Job::become_switch() const {
    ::close(starter_[0]);
    ::close(lifeline_[1]);
    ::prctl(PR_SET_NAME, "lease-watch"); // Not a name that `killall redlock` matches.
    std::array<pollfd, 2> causes{{{timer_, POLLIN, 0}, {lifeline_[0], POLLIN, 0}}};
    while (::poll(causes.data(), causes.size(), -1) < 0 && errno == EINTR) {
    }
    signal(SIGKILL);
    ::_exit(0);
}

void Job::set_deadline(std::chrono::nanoseconds time) const {
    const itimerspec setting{{}, {time.count() / 1'000'000'000, time.count() % 1'000'000'000}};
    ::timerfd_settime(timer_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

bool Job::deadline_passed() const {
    pollfd timer{timer_, POLLIN, 0};
    return ::poll(&timer, 1, 0) > 0;
}

int Job::start() const {
    int error = 0;
    ::send(starter_[0], "!", 1, MSG_NOSIGNAL);
    ::recv(starter_[0], &error, sizeof error, MSG_WAITALL);
    return error;
}

void Job::signal(int number) const { ::kill(-id_, number); }

int Job::update() {
    int status = 0;
    int stopped_by = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (WIFSTOPPED(status)) {
            const bool counts = status_ ? ::getpgid(child) == id_ : child == id_;
            stopped_by = counts ? WSTOPSIG(status) : stopped_by;
        } else if (child == id_) {
            status_ = status;
        } else if (child == switch_) {
            switch_ = -1;
        }
    }
    return stopped_by;
}

bool Job::lingers() const { return ::kill(-id_, 0) == 0; }

} // namespace cli
