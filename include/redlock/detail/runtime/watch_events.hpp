#pragma once

#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/runtime/callback_runner.hpp>
#include <redlock/detail/runtime/lock.hpp>
#include <redlock/watch.hpp>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace redlock::detail {

/// Tells the user's code what one watch has found, one call at a time. Only the latest finding is
/// kept, so a slow callback causes no backlog. The I/O thread shares this object, and so `close`
/// takes the user's code out of it.
class WatchEvents final : public Job, public std::enable_shared_from_this<WatchEvents> {
public:
    WatchEvents(CallbackRunner& callbacks, const Lock& lock,
                std::unique_ptr<HolderCallback> callback) noexcept
        : callbacks_{callbacks}, config_{lock.config}, user_{std::move(callback), lock.observer} {}

    [[nodiscard]] bool closed() const noexcept { return closed_; }

    void found(std::optional<Holder> holder) {
        const std::lock_guard lock{mutex_};
        latest_ = std::move(holder);
        has_news_ = !has_told_ || !same_holder(latest_, told_);
        post_if_needed();
    }

    void failed(const Fault& fault) {
        const std::lock_guard lock{mutex_};
        if (user_.observer) {
            fault_ = fault;
            post_if_needed();
        }
    }

    /// No call starts after this, and one that is under way on another thread has ended.
    void close() noexcept {
        std::unique_lock lock{mutex_};
        closed_ = true;
        if (caller_ != std::this_thread::get_id()) {
            returned_.wait(lock, [this] { return caller_ == std::thread::id{}; });
            destroy_user_code(lock);
        }
    }

private:
    struct UserCode {
        std::unique_ptr<HolderCallback> callback;
        std::shared_ptr<const Observer> observer;
    };

    void post_if_needed() {
        if (!posted_ && !closed_ && (has_news_ || fault_)) {
            callbacks_.post_result(shared_from_this());
            posted_ = true;
        }
    }

    /// It makes one call and then queues up again, so that a busy key holds up no other handler.
    void call_back() noexcept override {
        std::unique_lock lock{mutex_};
        if (closed_) {
            return;
        }
        caller_ = std::this_thread::get_id();
        if (const Fault fault = std::exchange(fault_, {})) {
            lock.unlock();
            user_.observer->emit({.kind = Event::Kind::error, .error = fault.code()}, config_->key,
                                 fault.text);
            lock.lock();
        } else if (std::exchange(has_news_, false)) {
            told_ = std::move(latest_);
            has_told_ = true;
            lock.unlock();
            try {
                user_.callback->call(told_);
            } catch (...) {
                // As with every callback, what it throws is dropped.
            }
            lock.lock();
        }
        if (closed_) {
            destroy_user_code(lock); // The callback may have closed its own watch.
            lock.lock();
        }
        caller_ = {};
        posted_ = false;
        returned_.notify_all();
        try {
            post_if_needed();
        } catch (const std::bad_alloc&) {
            // The next look tries again.
        }
    }

    /// Unlocks first.
    void destroy_user_code(std::unique_lock<std::mutex>& lock) noexcept {
        const UserCode destroyed = std::move(user_);
        lock.unlock();
    }

    CallbackRunner& callbacks_;
    const std::shared_ptr<const LockConfig> config_;
    std::atomic<bool> closed_{false};

    std::mutex mutex_;
    std::condition_variable returned_;
    UserCode user_;
    std::optional<Holder> latest_;
    std::optional<Holder> told_; ///< What the callback was last given, or is being given.
    Fault fault_;                ///< A failure that the observer has yet to hear of.
    std::thread::id caller_;     ///< The thread that is in the user's code, if one is.
    bool has_news_ = false;      ///< The callback is to be given `latest_`.
    bool has_told_ = false;
    bool posted_ = false; ///< It is waiting for a callback thread, or is on one.
};

} // namespace redlock::detail
