#pragma once

#include <redlock/detail/base/fork.hpp>
#include <redlock/detail/base/gate.hpp>
#include <redlock/detail/lock/acquisition.hpp>
#include <redlock/guard.hpp>

#include <limits>
#include <list>
#include <memory>
#include <mutex>

#include <pthread.h>

namespace redlock::detail {

/// The `lock()` family: holds that belong to threads. They also exclude each other inside the
/// process, so that memory is ordered and stays guarded even after a loss.
class Holders {
public:
    struct Hold {
        pthread_t thread;
        int weight;
        Guard guard{};
        std::size_t depth = 1; ///< For a recursive lock.
    };

    /// The calling thread's hold, or null.
    [[nodiscard]] Hold* mine() const noexcept {
        State* const state = state_.find();
        if (state == nullptr) {
            return nullptr;
        }
        const std::lock_guard lock{state->mutex};
        const auto hold = state->find_mine();
        return hold == state->holds.end() ? nullptr : &*hold;
    }

    /// The calling thread's guard; an empty one if it has no hold.
    [[nodiscard]] Guard& guard() const noexcept {
        thread_local Guard none;
        Hold* const hold = mine();
        return hold != nullptr ? hold->guard : none;
    }

    bool lock(const std::shared_ptr<Lock>& lock, Budget&& budget) {
        if (mine() != nullptr) {
            if (budget.insists()) {
                throw lock->local_error(Errc::deadlock, "this thread already holds the lock");
            }
            return false;
        }
        Acquisition acquisition{lock, budget};
        const bool held = enter(acquisition, lock->terms().kind.shared() ? 1 : everything);
        acquisition.report();
        return held;
    }

    /// Does nothing unless the calling thread has a hold of that kind.
    void unlock(bool shared) noexcept {
        State* const state = state_.find();
        if (state == nullptr) {
            return;
        }
        const int weight = shared ? 1 : everything;
        std::list<Hold> taken;
        {
            const std::lock_guard lock{state->mutex};
            const auto hold = state->find_mine();
            if (hold == state->holds.end() || hold->weight != weight) {
                return;
            }
            taken.splice(taken.end(), state->holds, hold);
        }
        // The next thread goes in after the release, so that it finds the key free; and before the
        // callbacks, which may lock again or destroy this object.
        const auto let_next_in = [state, weight] { state->gate.leave(weight); };
        if (const std::shared_ptr<Lease> lease = GuardAccess::lease(taken.front().guard)) {
            lease->release(lease->lock().io_deadline(), let_next_in);
        } else {
            let_next_in();
        }
    }

private:
    static constexpr int everything = std::numeric_limits<int>::max();

    struct State {
        std::list<Hold>::iterator find_mine() noexcept {
            auto hold = holds.begin();
            while (hold != holds.end() && hold->thread != ::pthread_self()) {
                ++hold;
            }
            return hold;
        }

        Gate gate{everything};
        std::mutex mutex{};
        std::list<Hold> holds{};
    };

    bool enter(Acquisition& acquisition, int weight) {
        State& state = state_.get();
        std::list<Hold> entry;
        entry.push_back({::pthread_self(), weight});
        Gate::Place place{state.gate, weight, acquisition.signal()};
        entry.front().guard = GuardAccess::make(acquisition.run(&place));
        if (!entry.front().guard) {
            return false;
        }
        place.keep();
        const std::lock_guard lock{state.mutex};
        state.holds.splice(state.holds.end(), entry);
        return true;
    }

    PerProcess<State> state_;
};

} // namespace redlock::detail
