#pragma once

#include <redlock/detail/once.hpp>
#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/os/signal.hpp>

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace redlock::detail {

/// Makes `exit` wait for the releases of `Options::background_release`, whose Client may never be
/// destroyed.
class ProcessExit {
public:
    /// Whether `exit` has done its waiting, so that a release has to wait for itself.
    [[nodiscard]] static bool under_way() noexcept {
        const ProcessExit* const exit = immortal<PerProcess<ProcessExit>>().find();
        return exit != nullptr && exit->begun_;
    }

    /// The count of the releases that `exit` waits for. It waits until `deadline` at least.
    [[nodiscard]] static std::atomic<std::size_t>& awaited_releases(Time deadline) {
        static constinit OnceFlag once;
        once.run([] { (void)std::atexit(wait); });
        ProcessExit& exit = immortal<PerProcess<ProcessExit>>().get();
        exit.deadline_ = std::max(exit.deadline_.load(), deadline);
        return exit.releases_;
    }

private:
    static void wait() noexcept {
        if (ProcessExit* const exit = immortal<PerProcess<ProcessExit>>().find()) {
            exit->begun_ = true;
            const Time deadline = exit->deadline_;
            while (exit->releases_ > 0 && Clock::now() < deadline) {
                sleep_for(Millis{1});
            }
        }
    }

    std::atomic<std::size_t> releases_{0};
    std::atomic<Time> deadline_{Time{}};
    std::atomic<bool> begun_{false};
};

} // namespace redlock::detail
