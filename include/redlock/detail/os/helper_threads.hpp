#pragma once

#include <redlock/detail/os/descriptor.hpp>
#include <redlock/detail/os/share.hpp>
#include <redlock/detail/os/thread.hpp>

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace redlock::detail {

/// A call that may block, such as a name lookup, made on a thread of its own so that an event loop
/// can go on. The loop polls `descriptor()`, and reads the subclass's result once it is `done()`.
class BlockingCall {
public:
    virtual ~BlockingCall() = default;

    [[nodiscard]] int descriptor() const noexcept { return event_.descriptor(); }
    [[nodiscard]] bool done() const noexcept { return done_; }

private:
    friend class HelperThreads;

    virtual void run() noexcept = 0;

    PollEvent event_;
    std::atomic<bool> done_{false};
};

/// The threads of a Client's blocking calls. Each ends with its call; the destructor joins them.
///
/// The I/O thread starts helpers, so `start` never waits for one: not for its call, and not for the
/// destructors of the thread-local objects that the user's code has left on it. Instead a helper
/// whose call is over joins those that ended before it.
class HelperThreads {
public:
    ~HelperThreads() { join(); }

    /// Waits for the helpers that have been started so far. Others may start meanwhile, and later.
    void join() noexcept {
        std::unique_lock lock{state_->mutex};
        Helpers all = std::exchange(state_->running, {});
        all.splice(all.end(), state_->ended);
        // A thread-local object may hold the last reference to the Client. Then one of these
        // threads may be waiting for ours.
        const bool awaited = find_this_thread(state_->being_joined) != state_->being_joined.end();
        lock.unlock();
        for (Helper& helper : all) {
            awaited ? helper.thread.detach() : helper.thread.join();
        }
    }

    void start(const std::shared_ptr<BlockingCall>& call) {
        Helpers added(1);
        const std::lock_guard lock{state_->mutex};
        added.front().thread = Thread{[state = state_, own = call]() mutable {
            own->run();
            own->done_ = true;
            own->event_.set();
            own.reset();
            state->end_this_thread();
        }};
        added.front().id = added.front().thread.id();
        state_->running.splice(state_->running.end(), added);
    }

private:
    struct Helper {
        Thread thread;
        ThreadId id; ///< A copy that can be read while `thread` is being joined.
    };
    using Helpers = std::list<Helper>;

    static Helpers::iterator find_this_thread(Helpers& helpers) noexcept {
        return std::find_if(helpers.begin(), helpers.end(),
                            [](const Helper& helper) { return helper.id == this_thread_id(); });
    }

    /// The helpers share this, because the user's code on one may destroy the Client.
    struct State {
        /// Only one helper at a time joins others, so a slow destructor keeps only that one
        /// waiting.
        void end_this_thread() noexcept {
            std::unique_lock lock{mutex};
            if (being_joined.empty() && !ended.empty()) {
                being_joined.swap(ended);
                for (; !being_joined.empty(); being_joined.pop_front()) {
                    Thread& next = being_joined.front().thread;
                    lock.unlock();
                    next.join();
                    lock.lock();
                }
            }
            if (const auto self = find_this_thread(running); self != running.end()) {
                ended.splice(ended.end(), running, self); // Otherwise `join` has taken it.
            }
        }

        std::mutex mutex;
        Helpers running;
        Helpers ended; ///< They have only their thread-local objects left to destroy.
        Helpers being_joined;
    };

    const std::shared_ptr<State> state_ = share<State>();
};

} // namespace redlock::detail
