#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace support {

using namespace std::chrono_literals;

class Stopwatch {
public:
    [[nodiscard]] std::chrono::milliseconds elapsed() const {
        return std::chrono::duration_cast<std::chrono::milliseconds>(
            std::chrono::steady_clock::now() - start_);
    }

    /// The same as a number, which GoogleTest can print.
    [[nodiscard]] long ms() const { return static_cast<long>(elapsed().count()); }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Whether `condition` comes true within `limit`.
template <class Condition>
[[nodiscard]] bool eventually(Condition condition, std::chrono::milliseconds limit = 15s) {
    for (const Stopwatch watch; watch.elapsed() < limit; std::this_thread::sleep_for(3ms)) {
        if (condition()) {
            return true;
        }
    }
    return condition();
}

/// The same for set-up, where a condition that never comes fails the run.
template <class Condition> void wait_for(const std::string& what, Condition condition) {
    if (!eventually(condition, 60s)) {
        throw std::runtime_error{"gave up waiting for " + what};
    }
}

} // namespace support
