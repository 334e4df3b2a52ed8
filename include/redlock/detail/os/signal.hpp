#pragma once

#include <redlock/detail/os/clock.hpp>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace redlock::detail {

using ConditionVariable = std::condition_variable;

inline void sleep_for(Duration span) noexcept { std::this_thread::sleep_for(span); }

/// One wait on `changed`, which may end early. False, without waiting, once `deadline` has passed.
inline bool wait_once(ConditionVariable& changed, std::unique_lock<std::mutex>& lock,
                      Time deadline) {
    const Duration left = deadline - Clock::now();
    if (left <= Duration::zero()) {
        return false;
    }
    changed.wait_for(lock, std::min<Duration>(left, std::chrono::hours{1}));
    return true;
}

/// Ends the wait of an operation, whichever driver runs it. Any thread may call it.
class Waker {
public:
    virtual void wake() noexcept = 0;

protected:
    ~Waker() = default;
};

/// A thread's sleep that another thread can cut short. A `wake` before the sleep is not missed.
class Signal final : public Waker {
public:
    /// The sleeper may wake before this returns, so something else must keep the signal alive.
    void wake() noexcept override {
        std::unique_lock lock{mutex_};
        woken_ = true;
        Waker* const elsewhere = elsewhere_;
        lock.unlock(); // Or a sleeper that takes over our core would at once have to give it back.
        elsewhere != nullptr ? elsewhere->wake() : changed_.notify_one();
    }

    /// For a thread that is about to sleep in another way: `wake` calls `elsewhere` until this is
    /// called again with null. False, with nothing forwarded, if `wake` has been called already.
    bool forward_to(Waker* elsewhere) noexcept {
        const std::lock_guard lock{mutex_};
        elsewhere_ = woken_ ? nullptr : elsewhere;
        return !woken_;
    }

    /// True if `wake` was called since the last wait.
    bool wait_until(Time deadline) {
        std::unique_lock lock{mutex_};
        while (!woken_ && wait_once(changed_, lock, deadline)) {
        }
        return std::exchange(woken_, false);
    }

private:
    std::mutex mutex_;
    ConditionVariable changed_;
    Waker* elsewhere_ = nullptr;
    bool woken_ = false;
};

} // namespace redlock::detail
