#pragma once

#include <redlock/detail/os/fifo_semaphore.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <atomic>
#include <stop_token>
#include <string_view>

namespace redlock::detail {

/// Who is making an acquire, and how it can be woken and stopped.
struct Caller {
    Waker& waker;
    std::stop_token stop{};
    std::stop_token cancel{}; ///< Stops when nobody awaits an asynchronous call any more.
    bool asynchronous = false;
};

/// What only some acquires need. Whatever it points to must outlive the call.
struct AcquireExtras {
    const FifoSemaphore::Permit* permit = nullptr; ///< Nothing is sent until it is granted.
    const std::string_view* adopted = nullptr;     ///< The token whose hold to take over.
    bool in_batch = false; ///< It is sent with others, and does not wait for room by itself.
};

/// Wakes a caller when one of its tokens or its Client's shutdown stops it.
class StopSignals {
public:
    StopSignals(const Caller& caller, const std::stop_token& shutdown) noexcept
        : waker_{caller.waker}, on_stop_{caller.stop, Stop{*this}},
          on_cancel_{caller.cancel, Stop{*this}}, on_shutdown_{shutdown, Stop{*this}} {}

    [[nodiscard]] bool requested() const noexcept { return requested_; }

private:
    struct Stop {
        StopSignals& owner;

        void operator()() const noexcept {
            owner.requested_ = true;
            owner.waker_.wake();
        }
    };

    Waker& waker_;
    std::atomic<bool> requested_{false};
    std::stop_callback<Stop> on_stop_;
    std::stop_callback<Stop> on_cancel_;
    std::stop_callback<Stop> on_shutdown_;
};

} // namespace redlock::detail
