#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include <ctime>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace agreement {

/// A wall clock in a file, which a test can stop and move, and which real servers read in place of
/// the system's. With it, even the times in their replies can be compared exactly.
class SharedClock {
public:
    /// The environment variable that names the file for a server.
    static constexpr const char* variable = "REDLOCK_SHARED_CLOCK";

    /// A new file has a clock that runs with the system's.
    static SharedClock& in_file(const char* path) {
        const int file = path == nullptr ? -1 : ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        void* const memory =
            ::ftruncate(file, sizeof(SharedClock)) == 0
                ? ::mmap(nullptr, sizeof(SharedClock), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                : MAP_FAILED;
        ::close(file);
        if (memory == MAP_FAILED) {
            std::abort(); // Inside a server there is nobody to throw to.
        }
        return *static_cast<SharedClock*>(memory);
    }

    /// In microseconds since 1970.
    [[nodiscard]] std::int64_t now() const {
        const std::int64_t stopped = stopped_at_;
        return stopped != 0 ? stopped : system_time() + offset_;
    }

    void stop() { stopped_at_ = now(); }
    /// Stops it, that many microseconds from now.
    void move(std::int64_t microseconds) { stopped_at_ = now() + microseconds; }
    void run() {
        offset_ = now() - system_time();
        stopped_at_ = 0;
    }

private:
    static std::int64_t system_time() {
        timespec time{};
        ::clock_gettime(CLOCK_REALTIME, &time);
        return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
    }

    std::atomic<std::int64_t> stopped_at_;
    std::atomic<std::int64_t> offset_;
};

} // namespace agreement
