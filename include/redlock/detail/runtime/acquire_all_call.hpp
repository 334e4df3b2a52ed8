#pragma once

#include <redlock/detail/runtime/acquire_call.hpp>
#include <redlock/detail/runtime/batch.hpp>
#include <redlock/detail/runtime/release_call.hpp>

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// A lock for each distinct key, in sorted order.
inline std::vector<std::shared_ptr<Lock>> locks_for(const std::shared_ptr<Backend>& backend,
                                                    std::vector<std::string> keys,
                                                    const Options& options) {
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::vector<std::shared_ptr<Lock>> locks(keys.size());
    for (std::size_t index = 0; index < keys.size(); ++index) {
        locks[index] =
            std::make_shared<Lock>(backend, std::move(keys[index]), Kind::exclusive(), options);
    }
    return locks;
}

/// Exclusive holds on several keys, all or none. It never waits for a key while it holds a later
/// one, so callers cannot deadlock. It may try many keys at once, since a try does not wait.
class AcquireAllCall final : public Operation {
public:
    AcquireAllCall(Caller caller, std::vector<std::shared_ptr<Lock>> locks, RetryBudget& budget)
        : caller_{std::move(caller)}, locks_{std::move(locks)}, budget_{budget} {
        ClientState* const client =
            locks_.empty() ? nullptr : locks_.front()->backend->client_state();
        stop_.emplace(caller_, shutdown_token(client));
        if (client != nullptr) {
            under_way_.emplace(client->calls);
        }
    }

    [[nodiscard]] bool stopped() const noexcept override { return stop_ && stop_->requested(); }

    void unregister() noexcept override {
        stop_.reset();
        batch_.clear();
        for (Attempt& attempt : pending_) {
            attempt.call->unregister();
        }
        under_way_.reset();
    }

    std::vector<Guard> finish() {
        std::vector<Guard> guards;
        taken_.splice(taken_.end(), pending_);
        try {
            guards.reserve(taken_.size());
            rethrow_if_failed();
            if (!failed_.empty()) {
                failed_.front().call->report();
            }
            if (taken_.size() < locks_.size()) {
                const Lock& lock = *locks_.front();
                throw lock.error(
                    Errc::timeout,
                    lock.local_cause("it kept expiring before the other keys were taken"));
            }
            const auto silence = std::make_shared<std::atomic<Time>>();
            for (const Attempt& attempt : taken_) {
                attempt.call->hold()->siblings_silent_until = silence;
            }
        } catch (...) {
            for (const Attempt& attempt : taken_) {
                // The guard releases what a rollback could not.
                (void)GuardAccess::make(attempt.call->hold());
            }
            throw;
        }
        for (const Attempt& attempt : taken_) {
            guards.push_back(attempt.call->finish());
        }
        return guards;
    }

private:
    enum class State {
        choosing,    ///< Nothing is under way.
        trying,      ///< One try at each of the next keys, together.
        giving_back, ///< Releasing those of them that come after the first one that was busy.
        waiting,     ///< An ordinary acquire of one key.
        extending,   ///< Prolonging the holds that the wait for later keys has worn down.
        restarting,  ///< Releasing all, because one was lost and taking it again would break the
                     ///< order.
        asking_policy,
        rolling_back, ///< Releasing all, because the call has failed.
    };

    struct Attempt {
        /// Without a `budget` it is a single try, which begins at `start`.
        Attempt(const Caller& caller, const std::shared_ptr<Lock>& lock, RetryBudget* budget,
                Time start)
            : call{lock->backend->make_acquire(caller, lock, budget != nullptr ? *budget : once,
                                               {.in_batch = budget == nullptr})} {
            once.begin(start);
        }

        RetryBudget once{FixedBackoff{}, Span::zero()};
        std::unique_ptr<AcquireCall> call;
    };

    Step resume(Time now) override {
        if (const Step step = batch_.resume(now); !step.finished()) {
            return step;
        }
        batch_.clear();
        owned_.clear();
        switch (state_) {
        case State::choosing: return take_next(now);
        case State::trying: return on_tried(now);
        case State::giving_back: pending_.clear(); return wait_for_next(now);
        case State::waiting: return on_waited(now);
        case State::extending:
            return all_valid() ? Step::finish() : release(State::restarting, taken_, now);
        case State::restarting:
            taken_.clear();
            state_ = State::asking_policy;
            return {Step::Kind::ask_policy};
        case State::asking_policy: return budget_.spend(now, now) ? take_next(now) : Step::finish();
        case State::rolling_back: break;
        }
        return Step::finish();
    }

    Step abort(Time now) override {
        batch_.clear();
        taken_.splice(taken_.end(), pending_);
        for (const Attempt& attempt : taken_) {
            if (attempt.call->hold()) {
                attempt.call->hold()->forget_release();
            }
        }
        return roll_back(now);
    }

    Step take_next(Time now) {
        const std::size_t count = std::min(locks_.size() - taken_.size(), batch_size_);
        if (count <= 1) {
            return count == 1 ? wait_for_next(now) : extend_worn_holds(now);
        }
        for (std::size_t index = 0; index < count; ++index) {
            batch_.add(*pending_
                            .emplace_back(caller_, locks_[taken_.size() + index], nullptr,
                                          std::min(now, budget_.deadline()))
                            .call);
        }
        return begin(State::trying, now);
    }

    Step on_tried(Time now) {
        while (!pending_.empty() && pending_.front().call->hold()) {
            taken_.splice(taken_.end(), pending_, pending_.begin());
        }
        // After a busy key the batches start small again, since more of them may be busy.
        batch_size_ = pending_.empty() ? std::min(2 * batch_size_, max_batch) : 2;
        if (pending_.empty()) {
            return take_next(now);
        }
        const AcquireCall& first = *pending_.front().call;
        if (first.failed_for_good() || (first.met_fault() && now >= budget_.deadline())) {
            failed_.splice(failed_.end(), pending_, pending_.begin());
            return roll_back(now);
        }
        return release(State::giving_back, pending_, now);
    }

    Step wait_for_next(Time now) {
        batch_.add(*pending_.emplace_back(caller_, locks_[taken_.size()], &budget_, now).call);
        return begin(State::waiting, now);
    }

    Step on_waited(Time now) {
        const bool granted = pending_.front().call->hold() != nullptr;
        std::list<Attempt>& list = granted ? taken_ : failed_;
        list.splice(list.end(), pending_);
        return granted ? take_next(now) : roll_back(now);
    }

    /// Without renewal, the wait for later keys would be charged to the earlier ones.
    Step extend_worn_holds(Time now) {
        for (const Attempt& attempt : taken_) {
            const std::shared_ptr<Hold>& hold = attempt.call->hold();
            if (const Millis ttl = hold->lease->config->ttl; hold->until() - now < ttl * 2 / 3) {
                batch_.add(
                    *owned_.emplace_back(std::make_unique<ExtendCall>(hold, ttl, limit(now))));
            }
        }
        return begin(State::extending, now);
    }

    [[nodiscard]] bool all_valid() const noexcept {
        return std::all_of(taken_.begin(), taken_.end(), [](const Attempt& attempt) {
            return attempt.call->hold()->until() != Time{};
        });
    }

    Step roll_back(Time now) {
        budget_.end_at(now);
        taken_.splice(taken_.end(), pending_);
        return release(State::rolling_back, taken_, now);
    }

    /// Together and under one deadline, so that a dead server costs one timeout in all.
    Step release(State next, const std::list<Attempt>& attempts, Time now) {
        owned_.reserve(owned_.size() + attempts.size());
        for (const Attempt& attempt : attempts) {
            if (const std::shared_ptr<Hold>& hold = attempt.call->hold()) {
                batch_.add(*owned_.emplace_back(
                    std::make_unique<ReleaseCall>(hold, caller_.waker, limit(now))));
            }
        }
        return begin(next, now);
    }

    Step begin(State next, Time now) {
        state_ = next;
        return resume(now);
    }

    [[nodiscard]] Time limit(Time now) const noexcept {
        return locks_.front()->config->io_deadline(std::min(now, budget_.deadline()));
    }

    static constexpr std::size_t max_batch = 1'000;

    const Caller caller_;
    const std::vector<std::shared_ptr<Lock>> locks_;
    RetryBudget& budget_;
    std::optional<StopSignals> stop_;
    std::optional<Counted> under_way_;
    std::list<Attempt> taken_;   ///< The first keys, in order.
    std::list<Attempt> pending_; ///< The keys that follow them.
    std::list<Attempt> failed_;  ///< The one whose error the call throws, if it has failed.
    std::vector<std::unique_ptr<Operation>> owned_; ///< The releases or extends of the batch.
    Batch batch_;
    std::size_t batch_size_ = max_batch;
    State state_ = State::choosing;
};

} // namespace redlock::detail
