#include "support/process.hpp"

#include "support/wait.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Its address is null unless a sanitizer has replaced the allocator.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_heap_size();

namespace support {

namespace {

pid_t fork_tied() {
    const pid_t id = ::fork();
    if (id < 0) {
        throw std::system_error{errno, std::generic_category(), "fork"};
    }
    if (id == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return id;
}

bool other_threads_sleep() {
    const std::filesystem::directory_iterator threads{"/proc/self/task"};
    return std::count_if(begin(threads), end(threads), [](const auto& thread) {
               return !thread_sleeps(std::stoi(thread.path().filename()));
           }) == 1;
}

/// A sanitizer's allocator, unlike the C library's, stays locked in the child if another thread was
/// inside it at the fork. So under a sanitizer the other threads first get time to fall asleep.
pid_t fork_with_usable_heap() {
    if (&__sanitizer_get_heap_size != nullptr) {
        (void)eventually(other_threads_sleep, 1s);
    }
    return fork_tied();
}

} // namespace

Process::Process(const std::vector<std::string>& arguments, const std::filesystem::path& log,
                 const std::function<void()>& prepare) {
    std::vector<char*> words;
    words.reserve(arguments.size() + 1);
    for (const std::string& argument : arguments) {
        words.push_back(const_cast<char*>(argument.c_str()));
    }
    words.push_back(nullptr);
    id_ = fork_tied();
    if (id_ == 0) {
        const int output = ::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        ::dup2(output, STDOUT_FILENO);
        ::dup2(output, STDERR_FILENO);
        if (prepare) {
            prepare();
        }
        ::execvp(words[0], words.data());
        std::perror(words[0]);
        ::_exit(127);
    }
}

Process::Process(const std::function<int()>& body) : id_{fork_with_usable_heap()} {
    if (id_ == 0) {
        try {
            ::_exit(body());
        } catch (const std::exception& failure) {
            (void)std::fprintf(stderr, "child: %s\n", failure.what());
            ::_exit(99);
        }
    }
}

void Process::reap(int flags) {
    int status = 0;
    pid_t changed = 0;
    while (status_ < 0 && (changed = ::waitpid(id_, &status, flags)) < 0 && errno == EINTR) {
    }
    if (changed == id_ && !WIFSTOPPED(status)) {
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

bool Process::running() {
    reap(WNOHANG);
    return status_ < 0;
}

int Process::wait() {
    reap(0);
    return status_;
}

void Process::kill() {
    if (status_ < 0) {
        ::kill(id_, SIGKILL);
        reap(0);
    }
}

void Process::freeze() {
    if (status_ < 0 && !frozen_) {
        frozen_ = true;
        ::kill(id_, SIGSTOP);
        reap(WUNTRACED);
    }
}

void Process::resume() {
    if (status_ < 0) {
        frozen_ = false;
        ::kill(id_, SIGCONT);
    }
}

Scratch::Scratch() : owner_{::getpid()} {
    std::string name = std::filesystem::temp_directory_path() / "redlock-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw std::system_error{errno, std::generic_category(), "mkdtemp"};
    }
    path_ = name;
}

Scratch::~Scratch() {
    if (std::error_code ignored; owner_ == ::getpid()) {
        std::filesystem::remove_all(path_, ignored);
    }
}

std::string read_file(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return text.str();
}

bool thread_sleeps(pid_t thread) {
    const std::string state = read_file("/proc/self/task/" + std::to_string(thread) + "/stat");
    return state.find(") S ") != std::string::npos;
}

int count_entries(const std::filesystem::path& directory) {
    return static_cast<int>(std::distance(std::filesystem::directory_iterator{directory}, {}));
}

} // namespace support
