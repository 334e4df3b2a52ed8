#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/loop_driver.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// A release that nobody waits for: one that its caller had to give up on, or that of a guard from
/// an `Async`. It is tried for as long as the key can last, and for at most a minute.
class BackgroundRelease final : public SimpleTask {
public:
    using Ended = std::function<void(ReleaseMachine::State, const Fault&)>;

    /// It sends nothing until it has a permit of `room`, and counts in `count` while it exists.
    BackgroundRelease(LoopDriver& driver, std::shared_ptr<const LockConfig> config, Request release,
                      Time valid_until, Time from, FifoSemaphore& room,
                      std::atomic<std::size_t>& count, Ended ended)
        : SimpleTask{driver}, config_{std::move(config)},
          machine_{*config_, std::move(release), valid_until,
                   from + std::min(config_->expiry() + Millis{2'000}, Millis{60'000}),
                   Retries::patiently},
          room_{room}, count_{count}, ended_{std::move(ended)} {
        ++count_;
    }
    ~BackgroundRelease() override { --count_; }

    void unregister() noexcept override { permit_.reset(); }

private:
    Step resume(Time now) override {
        if (!permit_) {
            permit_.emplace(room_, 1, *this);
        }
        if (!permit_->granted()) {
            return Step::wait(never);
        }
        const Step step = machine_.resume(now);
        if (step.finished()) {
            ended_(machine_.state(), machine_.fault());
        }
        return step;
    }

    std::shared_ptr<const LockConfig> config_;
    ReleaseMachine machine_;
    FifoSemaphore& room_;
    std::optional<FifoSemaphore::Permit> permit_;
    std::atomic<std::size_t>& count_;
    Ended ended_;
};

} // namespace redlock::detail
