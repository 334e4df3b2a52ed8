#include "sim/report.hpp"

#include "sim/os/scheduler.hpp"

#include <cstdio>

#include <unistd.h>

/// It exists in a build that measures coverage.
extern "C" [[gnu::weak]] int write_coverage() __asm__("__llvm_profile_write_file");

namespace sim {

void append(std::string& out, Duration part) {
    std::array<char, 32> digits{};
    (void)std::snprintf(digits.data(), digits.size(), "%.6fs",
                        std::chrono::duration<double>{part}.count());
    out += part >= never / 2 ? "for ever" : digits.data();
}

void write_trace(std::string_view line) {
    const Thread* const thread = acting_thread();
    std::printf("%12.6f %-8s %.*s\n", std::chrono::duration<double>{now()}.count(),
                thread != nullptr ? thread->name.c_str() : "", static_cast<int>(line.size()),
                line.data());
}

void end_run(std::string_view rule, std::string_view details) {
    rule.copy(outcome->rule.data(), outcome->rule.size() - 1);
    details.copy(outcome->details.data(), outcome->details.size() - 1);
    outcome->time = now();
    outcome->finished = true;
    (void)std::fflush(stdout);
    if (write_coverage != nullptr) {
        write_coverage();
    }
    ::_exit(0);
}

std::vector<std::string_view>& rare_path_names() {
    static std::vector<std::string_view> names;
    return names;
}

} // namespace sim
