#pragma once

#include <redlock/detail/os/thread_id.hpp>
#include <redlock/detail/runtime/acquire/acquire_call.hpp>
#include <redlock/detail/runtime/hold/release_call.hpp>
#include <redlock/guard.hpp>

#include <algorithm>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

namespace redlock::detail {

/// The `lock()` family of one lock object: holds that belong to threads. They also exclude each
/// other inside the process, so that memory is ordered and stays guarded even after a loss.
class ThreadHolds {
public:
    enum class Mode { none, shared, exclusive };

    struct Entry {
        std::uint64_t thread;
        ThreadId reusable_id = this_thread_id();
        Mode mode = Mode::none; ///< With `none`, it only gives `guard()` a guard to return.
        Guard guard{};
        std::size_t depth = 1; ///< For a recursive lock.
    };

    /// The calling thread's hold, or null.
    [[nodiscard]] Entry* mine() noexcept {
        const std::lock_guard lock{mutex_};
        const auto entry = find_mine(held_);
        return entry == held_.end() ? nullptr : &*entry;
    }

    /// The calling thread's guard. A thread that has no hold gets an empty one of its own.
    [[nodiscard]] Guard& guard() {
        if (Entry* const entry = mine()) {
            return entry->guard;
        }
        std::list<Entry> ended; // Its guards are released after the mutex is.
        const std::lock_guard lock{mutex_};
        if (const auto entry = find_mine(spares_); entry != spares_.end()) {
            return entry->guard;
        }
        // A spare that has this thread's reusable id belongs to a thread that has ended.
        const auto stale = std::find_if(spares_.begin(), spares_.end(), [](const Entry& entry) {
            return entry.reusable_id == this_thread_id();
        });
        ended.splice(ended.end(), spares_, stale,
                     stale == spares_.end() ? stale : std::next(stale));
        return spares_.emplace_back(Entry{identify_()}).guard;
    }

    bool lock(const std::shared_ptr<LockState>& lock, RetryBudget& budget) {
        if (mine() != nullptr) {
            if (budget.throws_on_timeout()) {
                throw lock->error(Errc::deadlock,
                                  lock->local_cause("this thread already holds the lock"));
            }
            return false;
        }
        BlockingOperation operation{*lock->backend};
        budget.begin(operation.now());
        AcquireCall call{lock, budget};
        const bool held = enter(operation, call);
        call.report();
        return held;
    }

    /// False, and nothing is done, unless the calling thread has a hold of that kind.
    bool unlock(Mode mode) noexcept {
        std::list<Entry> taken;
        {
            const std::lock_guard lock{mutex_};
            const auto entry = find_mine(held_);
            if (entry == held_.end() || entry->mode != mode) {
                return false;
            }
            taken.splice(taken.end(), held_, entry);
        }
        inside_.release(weight_of(mode));
        const std::shared_ptr<Hold> hold = GuardAccess::hold(taken.front().guard);
        const int turn = mode == Mode::exclusive ? everything : 0;
        if (!hold) {
            turn_.release(turn);
            return true;
        }
        // The next thread goes on after the release, so that it finds the key free; and before the
        // callbacks, which may lock again or destroy this object. But a thread that is to be passed
        // the hold needs its turn first.
        BlockingOperation operation{*hold->lock->backend};
        const LockConfig& config = *hold->lease->config;
        ReleaseCall call{hold, config.io_deadline(operation.now())};
        if (turn > 0 && config.hands_over_locally()) {
            turn_.release(turn);
        }
        call.run_blocking(operation, false);
        if (turn > 0 && !config.hands_over_locally()) {
            turn_.release(turn);
        }
        call.finish();
        return true;
    }

private:
    static constexpr int everything = std::numeric_limits<int>::max();

    static int weight_of(Mode mode) noexcept { return mode == Mode::shared ? 1 : everything; }

    std::list<Entry>::iterator find_mine(std::list<Entry>& entries) const noexcept {
        return std::find_if(
            entries.begin(), entries.end(),
            [self = identify_()](const Entry& entry) { return entry.thread == self; });
    }

    bool enter(BlockingOperation& operation, AcquireCall& call) {
        const auto acquire_once = [&](const FifoSemaphore::Permit& permit) {
            call.permit = &permit;
            call.lock->backend->acquire(operation, call, {});
            return GuardAccess::make(call.hold);
        };
        const Mode mode = call.lock->config->kind.shared() ? Mode::shared : Mode::exclusive;
        std::list<Entry> entry;
        Guard& guard = entry.emplace_back(Entry{.thread = identify_(), .mode = mode}).guard;
        FifoSemaphore::Permit turn{turn_, weight_of(mode), operation};
        if (guard = acquire_once(turn); !guard) {
            return false;
        }
        FifoSemaphore::Permit inside{inside_, weight_of(mode), operation};
        if (!inside.granted()) {
            // A reader of this object has lost its hold and is still inside. We wait for it without
            // the key, and the user never hears of this first grant.
            guard.release();
            call.hold = nullptr;
            call.result = {};
            operation.read_clock();
            if (guard = acquire_once(inside); !guard) {
                return false;
            }
        }
        inside.detach();
        if (mode == Mode::exclusive) {
            turn.detach();
        }
        const std::lock_guard guarded{mutex_};
        held_.splice(held_.end(), entry);
        return true;
    }

    /// A pointer, because each shared library may number the threads in its own way.
    std::uint64_t (*identify_)() = unique_thread_id;
    /// Lets one writer at a time ask the server. A reader gives its turn back once it is granted,
    /// so a writer waits for readers on the server, where it also holds back those of others.
    FifoSemaphore turn_{everything};
    /// Counts the threads that are between `lock()` and `unlock()`.
    FifoSemaphore inside_{everything};
    std::mutex mutex_;
    std::list<Entry> held_;
    std::list<Entry> spares_;
};

} // namespace redlock::detail
