#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/lease.hpp>
#include <redlock/detail/runtime/loop_driver.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// A release that nobody waits for: a hold's, or the clean-up of a failed acquire. It is tried for
/// as long as the key can last, and for at most a minute.
class BackgroundRelease final : public SimpleTask {
public:
    using Ended = std::function<void(Lease&, ReleaseMachine::State, const Fault&)>;

    /// It sends nothing until it has a permit of `room`, and counts in `count` while it exists.
    BackgroundRelease(LoopDriver& driver, std::shared_ptr<const LockConfig> config, Request release,
                      Time valid_until, Time from, FifoSemaphore& room,
                      std::atomic<std::size_t>& count) noexcept
        : SimpleTask{driver}, config_{std::move(config)},
          machine_{*config_, std::move(release), valid_until,
                   from + std::min(config_->expiry() + Millis{2'000}, Millis{60'000}),
                   Retries::patiently},
          room_{room}, counted_{count} {}

    /// Makes it the release of `lease`, which began at `began`. `ended` hears how it went.
    void of_hold(std::shared_ptr<Lease> lease, PendingReleases& releases, Time began, Ended ended) {
        pending_.emplace(releases, config_->key, began);
        lease_ = std::move(lease);
        ended_ = std::move(ended);
    }

    /// Counts it in one more place while it exists.
    void count_in(std::atomic<std::size_t>& count) noexcept { also_counted_.emplace(count); }

    void unregister() noexcept override {
        turn_.reset();
        permit_.reset();
    }

private:
    Step resume(Time now) override {
        if (lease_ && !lease_->writes_have_ended(turn_, *this)) {
            return Step::wait(never);
        }
        if (!permit_) {
            permit_.emplace(room_, 1, *this);
        }
        if (!permit_->granted()) {
            return Step::wait(never);
        }
        const Step step = machine_.resume(now);
        if (step.finished() && ended_) {
            pending_.reset();
            ended_(*lease_, machine_.state(), machine_.fault());
        }
        return step;
    }

    std::shared_ptr<const LockConfig> config_;
    std::shared_ptr<Lease> lease_;
    ReleaseMachine machine_;
    FifoSemaphore& room_;
    std::optional<FifoSemaphore::Permit> permit_;
    std::optional<FifoSemaphore::Permit> turn_;
    std::optional<PendingReleases::Entry> pending_;
    Counted counted_;
    std::optional<Counted> also_counted_;
    Ended ended_;
};

} // namespace redlock::detail
