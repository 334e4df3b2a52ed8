#pragma once

#include <redlock/detail/net/event_loop.hpp>
#include <redlock/detail/os/descriptor.hpp>
#include <redlock/detail/os/signal.hpp>

#include <array>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace redlock::detail {

/// A subscribed connection that the I/O thread has lent to a blocked caller. The server's message
/// then wakes that caller itself, and not a thread that must wake it in turn. The caller keeps
/// nothing locked while it sleeps, so the I/O thread can take the connection back at any time.
template <class = void> class Loan final : private Waker {
public:
    /// The I/O thread holds this around `begin` and `end`, and the caller while it reads.
    std::mutex mutex;

    [[nodiscard]] bool active() const noexcept { return connection_ != nullptr; }

    /// Takes the connection for the wake-ups of `node` out of `loop`, if it can.
    void begin(EventLoop<>& loop, const Node& node) noexcept try {
        if (!event_) {
            event_.emplace();
        }
        node_ = node;
        connection_ = polling_ ? nullptr : loop.lend_wake_ups(node);
    } catch (const std::exception&) {
        // The I/O thread goes on reading.
    }

    void end(EventLoop<>& loop) {
        loop.take_back_wake_ups(node_, connection_);
        connection_.reset();
        if (polling_) {
            wake();
        }
    }

    /// Reads messages until `signal` is woken, `until` comes, or the loan ends.
    void read(Signal& signal, Time until) noexcept {
        std::unique_lock lock{mutex};
        while (active() && !connection_->pipeline().closing() && Clock::now() < until &&
               signal.forward_to(this)) {
            const std::shared_ptr<Connection> kept_open = connection_;
            Pipeline& pipeline = kept_open->pipeline();
            std::array polled{pipeline.interest(), Polled{event_->descriptor(), poll_in, 0}};
            polling_ = true;
            lock.unlock();
            poll_until(polled.data(), polled.size(), until);
            signal.forward_to(nullptr);
            lock.lock();
            polling_ = false;
            if (polled[1].revents != 0) {
                event_->reset();
            }
            try {
                if (active() && polled[0].revents != 0) {
                    pipeline.service(true);
                }
            } catch (...) {
                pipeline.fail(out_of_memory());
            }
        }
    }

private:
    void wake() noexcept override { event_->set(); }

    std::shared_ptr<Connection> connection_;
    Node node_;
    std::optional<PollEvent> event_;
    bool polling_ = false; ///< A caller sleeps on `event_`, which can serve only one.
};

} // namespace redlock::detail
