#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace support {

/// A child process, killed by its id when this object goes or the thread that made it ends.
class Process {
public:
    /// Runs a program from PATH, with its output going to `log`. The child calls `prepare` first.
    Process(const std::vector<std::string>& arguments, const std::filesystem::path& log,
            const std::function<void()>& prepare = {});
    /// Forks, and exits the child with what `body` returns; with 99 if it throws.
    explicit Process(const std::function<int()>& body);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { kill(); }

    [[nodiscard]] pid_t id() const { return id_; }
    [[nodiscard]] bool running();
    [[nodiscard]] bool frozen() const { return frozen_; }

    /// The exit status, or 128 plus the signal that ended it.
    int wait();
    void kill();
    /// Returns once it has stopped.
    void freeze();
    void resume();

private:
    void reap(int flags);

    pid_t id_ = -1;
    int status_ = -1;
    bool frozen_ = false;
};

/// A fresh directory, removed with this object.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
    pid_t owner_;
};

std::string read_file(const std::filesystem::path& path);

/// Whether that thread of this process is waiting for something, and so is not ready to run.
bool thread_sleeps(pid_t thread);

/// How many entries a directory such as /proc/self/fd has.
int count_entries(const std::filesystem::path& directory);

} // namespace support
