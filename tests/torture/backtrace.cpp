#include "torture/backtrace.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace torture {

namespace {

// The handler may not allocate, so all that it needs is made beforehand.
std::string own_id;
::posix_spawn_file_actions_t redirections;
std::atomic<bool>* dying_flag = nullptr;

void print_and_die(int signal) {
    while (dying_flag->exchange(true)) {
        ::pause(); // Another thread has crashed first.
    }
    const std::array<const char*, 10> words{"gdb",
                                            "-nx",
                                            "-batch",
                                            "-iex",
                                            "set debuginfod enabled off",
                                            "-ex",
                                            "thread apply all backtrace",
                                            "-p",
                                            own_id.c_str()};
    ::pid_t debugger = 0;
    if (::posix_spawnp(&debugger, words[0], &redirections, nullptr,
                       const_cast<char* const*>(words.data()), environ) == 0) {
        ::waitpid(debugger, nullptr, 0);
    }
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
}

} // namespace

void print_backtrace_at_death(const std::string& file, std::atomic<bool>& dying) {
    own_id = std::to_string(::getpid());
    dying_flag = &dying;
    ::posix_spawn_file_actions_init(&redirections);
    ::posix_spawn_file_actions_addopen(&redirections, STDOUT_FILENO, file.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ::posix_spawn_file_actions_adddup2(&redirections, STDOUT_FILENO, STDERR_FILENO);
    ::prctl(PR_SET_PTRACER, ::getpid()); // Lets this process's own children attach to it.
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGQUIT}) {
        (void)std::signal(signal, print_and_die);
    }
}

} // namespace torture
