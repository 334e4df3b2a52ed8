#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/os/thread_id.hpp>
#include <redlock/detail/protocol/inspect.hpp>
#include <redlock/detail/runtime/driver/callback_runner.hpp>
#include <redlock/detail/runtime/lock_state.hpp>
#include <redlock/watch.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace redlock::detail {

/// Tells the user's code what one watch has found, one call at a time. Only the latest finding is
/// kept, so a slow callback causes no backlog. The I/O thread shares this object, and so `close`
/// takes the user's code out of it.
template <class = void>
class WatchEvents final : public Job, public std::enable_shared_from_this<WatchEvents<>> {
public:
    WatchEvents(CallbackRunner<>& callbacks, const LockState& lock,
                std::unique_ptr<HolderCallback> callback) noexcept
        : callbacks_{callbacks}, config_{lock.config}, user_{std::move(callback), lock.observer} {}

    /// The watches of one key share what is found.
    void found(std::shared_ptr<const std::optional<Holder>> holder) {
        const std::lock_guard lock{mutex_};
        latest_ = std::move(holder);
        has_news_ = !told_ || !same_holder(*latest_, *told_);
        failing_ = false;
        post_if_needed();
    }

    /// The observer hears only of the first of a run of failures.
    void failed(const Fault& fault) {
        const std::lock_guard lock{mutex_};
        if (user_.observer && !std::exchange(failing_, true)) {
            fault_ = fault;
            post_if_needed();
        }
    }

    /// No call starts after this, and one that is under way on another thread has ended.
    void close() noexcept {
        std::unique_lock lock{mutex_};
        closed_ = true;
        if (caller_ != this_thread_id()) {
            returned_.wait(lock, [this] { return caller_ == ThreadId{}; });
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
        caller_ = this_thread_id();
        if (const Fault fault = std::exchange(fault_, {})) {
            lock.unlock();
            user_.observer->emit({.kind = Event::Kind::error, .error = fault.code()}, config_->key,
                                 fault.text);
            lock.lock();
        } else if (std::exchange(has_news_, false)) {
            told_ = std::move(latest_);
            lock.unlock();
            try {
                user_.callback->call(*told_);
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
            // The next probe's result tries again.
        }
    }

    /// Unlocks first.
    void destroy_user_code(std::unique_lock<std::mutex>& lock) noexcept {
        const UserCode destroyed = std::move(user_);
        lock.unlock();
    }

    CallbackRunner<>& callbacks_;
    const std::shared_ptr<const LockConfig> config_;

    std::mutex mutex_;
    ConditionVariable returned_;
    UserCode user_;
    std::shared_ptr<const std::optional<Holder>> latest_;
    std::shared_ptr<const std::optional<Holder>>
        told_;              ///< What the callback was last given, or is being given.
    Fault fault_;           ///< A failure that the observer has yet to hear of.
    ThreadId caller_;       ///< The thread that is in the user's code, if one is.
    bool has_news_ = false; ///< The callback is to be given `latest_`.
    bool failing_ = false;
    bool closed_ = false;
    bool posted_ = false; ///< It is waiting for a callback thread, or is on one.
};

} // namespace redlock::detail
