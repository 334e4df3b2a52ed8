#pragma once

#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/os/thread_id.hpp>
#include <redlock/detail/runtime/hold/lease.hpp>
#include <redlock/detail/runtime/lock_state.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>

namespace redlock::detail {

/// Tells the user's code about one hold: its events and its lost token. What a callback refers to
/// often dies with the guard, so no event starts once this has been closed.
class HoldEvents final : public Job {
public:
    HoldEvents(std::shared_ptr<Lease> lease, std::shared_ptr<const Observer> observer)
        : lease_{std::move(lease)}, observer_{std::move(observer)} {}

    /// In a forked child, whose copy of the hold is inert, `ours` is false.
    [[nodiscard]] std::stop_token lost_token(bool ours) noexcept {
        if (ours && !loss_.stop_requested() && lease_->validity.lost()) {
            try {
                // The loss has yet to be announced, and that would run other people's callbacks.
                std::stop_source stopped;
                stopped.request_stop();
                return stopped.get_token();
            } catch (const std::bad_alloc&) {
                loss_.request_stop();
            }
        }
        return loss_.get_token();
    }

    /// Stops the token and sends the event, if the hold has been lost and nobody has done so yet.
    void announce_loss() noexcept {
        if (lease_->validity.lost()) {
            loss_.request_stop();
            emit(Event::Kind::lost, Errc::lost, lease_->cause_of_loss());
        }
    }

    void emit(Event::Kind kind, std::error_code error = {}, std::string_view cause = {}) noexcept {
        if (!observer_) {
            return;
        }
        std::unique_lock lock{mutex_};
        const State state = state_;
        if (state == State::unannounced || state == State::closed ||
            (kind == Event::Kind::lost && std::exchange(loss_sent_, true))) {
            return;
        }
        Frame self{this_thread_id(), callers_};
        callers_ = &self;
        lock.unlock();
        observer_->emit(lease_->event(kind, error), lease_->config->key, cause,
                        state == State::open);
        lock.lock();
        Frame** link = &callers_;
        while (*link != &self) {
            link = &(*link)->next;
        }
        *link = self.next;
        changed_.notify_all();
    }

    /// The user is about to hear of the grant, so the hold's other events are no longer dropped.
    void open() noexcept {
        if (observer_) {
            const std::lock_guard lock{mutex_};
            state_ = state_ == State::unannounced ? State::open : state_;
        }
    }

    /// No event starts after this. One under way on another thread gets until `deadline` to finish.
    void close(Time deadline) noexcept { silence(State::closed, deadline); }

    /// The same for the lock's own observer alone.
    void close_own(Time deadline) noexcept {
        silence(State::own_closed, observer_ && observer_->has_own() ? deadline : Time{});
    }

    /// Waits for another thread's `close`, except inside a callback, which would wait for itself.
    void await_close(Time deadline) noexcept {
        if (std::unique_lock lock{mutex_}; observer_ && !in_callback(true)) {
            while ((state_ == State::open || callers_ != nullptr) &&
                   wait_once(changed_, lock, deadline)) {
            }
            state_ = std::max(state_, State::own_closed);
        }
    }

private:
    void call_back() noexcept override { announce_loss(); }

    enum class State {
        unannounced, ///< The user has not heard of the grant, and may never.
        open,
        own_closed, ///< The guard has gone during a release, which only the Client still hears of.
        closed
    };

    /// A thread that is inside `on_event` for this hold. They form a list across their stacks.
    struct Frame {
        ThreadId thread;
        Frame* next;
    };

    void silence(State next, Time deadline) noexcept {
        if (observer_) {
            std::unique_lock lock{mutex_};
            state_ = std::max(state_, next);
            changed_.notify_all();
            while (in_callback(false) && wait_once(changed_, lock, deadline)) {
            }
        }
    }

    /// Whether the calling thread, or else any other thread, is inside `on_event`.
    [[nodiscard]] bool in_callback(bool this_thread) const noexcept {
        const Frame* caller = callers_;
        while (caller != nullptr && (caller->thread == this_thread_id()) != this_thread) {
            caller = caller->next;
        }
        return caller != nullptr;
    }

    const std::shared_ptr<Lease> lease_;
    const std::shared_ptr<const Observer> observer_;
    std::stop_source loss_;
    std::mutex mutex_;
    ConditionVariable changed_;
    Frame* callers_ = nullptr;
    bool loss_sent_ = false;
    State state_ = State::unannounced;
};

} // namespace redlock::detail
