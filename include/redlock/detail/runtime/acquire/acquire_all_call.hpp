#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/acquire/acquire_call.hpp>
#include <redlock/detail/runtime/driver/batch.hpp>
#include <redlock/detail/runtime/hold/release_call.hpp>
#include <redlock/detail/runtime/hold/renewal.hpp>

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// A lock for each distinct key, in sorted order.
template <class = void>
std::vector<std::shared_ptr<LockState>> locks_for(const std::shared_ptr<Backend>& backend,
                                                  std::vector<std::string> keys,
                                                  const Options& options) {
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::vector<std::shared_ptr<LockState>> locks(keys.size());
    for (std::size_t index = 0; index < keys.size(); ++index) {
        locks[index] = std::make_shared<LockState>(backend, std::move(keys[index]),
                                                   Kind::exclusive(), options);
    }
    return locks;
}

/// Exclusive holds on several keys, all or none. It never waits for a key while it holds a later
/// one, so callers cannot deadlock. It may try many keys at once, since a try does not wait.
template <class = void> class AcquireAllCall {
public:
    /// The `budget` must have begun.
    AcquireAllCall(Operation& operation, const std::vector<std::shared_ptr<LockState>>& locks,
                   RetryBudget& budget, bool asynchronous) noexcept
        : operation_{operation}, locks_{locks}, budget_{budget}, asynchronous_{asynchronous} {}

    REDLOCK_COROUTINE Task<std::vector<Guard>> run(const std::stop_token& stop,
                                                   const std::stop_token& cancel) {
        if (!locks_.empty()) {
            ClientServices* const client = locks_.front()->backend->client();
            const StopSignals signals{operation_, client, stop, cancel};
            const Counted under_way = count_call(client);
            // If anything throws, there is one more try at giving the keys back.
            for (int tries = 0; tries == 0 || (tries == 1 && error_); ++tries) {
                try {
                    if (tries == 0) {
                        co_await take_all();
                    }
                    if (error_ || !failed_.empty()) {
                        budget_.end_at(operation_.now());
                        taken_.splice(taken_.end(), pending_);
                        co_await release(taken_);
                    }
                } catch (...) {
                    note_error();
                }
            }
        }
        co_await operation_.enter_user_code();
        co_return finish();
    }

private:
    struct Attempt {
        /// Without a `budget` it is a single try, which begins at `start`.
        Attempt(const std::shared_ptr<LockState>& lock, RetryBudget* budget, Time start,
                bool asynchronous)
            : call{.lock = lock,
                   .budget = budget != nullptr ? *budget : once,
                   .asynchronous = asynchronous,
                   .in_batch = budget == nullptr} {
            once.begin(start);
        }

        RetryBudget once{FixedBackoff{}, Duration::zero()};
        AcquireCall call;
    };

    REDLOCK_COROUTINE Task<> take_all() {
        for (std::size_t batch_size = max_batch;;) {
            while (taken_.size() < locks_.size()) {
                if (const std::size_t count = std::min(locks_.size() - taken_.size(), batch_size);
                    count > 1) {
                    co_await try_together(count);
                    // After a busy key the batches start small again, since more may be busy.
                    batch_size = pending_.empty() ? std::min(2 * batch_size, max_batch) : 2;
                    if (pending_.empty()) {
                        continue;
                    }
                    if (is_hopeless(pending_.front().call.result)) {
                        failed_.splice(failed_.end(), pending_, pending_.begin());
                        co_return;
                    }
                    co_await release(pending_); // They come after the key to wait for.
                    pending_.clear();
                }
                AcquireCall& next = pending_
                                        .emplace_back(locks_[taken_.size()], &budget_,
                                                      operation_.now(), asynchronous_)
                                        .call;
                co_await next.lock->backend->acquire(operation_, next);
                (next.hold ? taken_ : failed_)
                    .splice((next.hold ? taken_ : failed_).end(), pending_);
                if (!failed_.empty()) {
                    co_return;
                }
            }
            co_await extend_worn_holds();
            if (std::all_of(taken_.begin(), taken_.end(), is_valid)) {
                co_return;
            }
            // One was lost, and taking it again would break the order.
            co_await release(taken_);
            taken_.clear();
            co_await operation_.enter_user_code();
            if (!budget_.spend(operation_.now(), operation_.now())) {
                co_return;
            }
        }
    }

    /// One try at each of the next keys. Those from the first that was not granted stay pending.
    REDLOCK_COROUTINE Task<> try_together(std::size_t count) {
        const Time start = std::min(operation_.now(), budget_.deadline());
        Batch<> batch{operation_};
        for (std::size_t index = 0; index < count; ++index) {
            AcquireCall& call =
                pending_.emplace_back(locks_[taken_.size() + index], nullptr, start, asynchronous_)
                    .call;
            batch.add(
                [&call](Operation& member) { return call.lock->backend->acquire(member, call); });
        }
        co_await batch.run();
        while (!pending_.empty() && pending_.front().call.hold) {
            taken_.splice(taken_.end(), pending_, pending_.begin());
        }
    }

    /// Without renewal, the wait for later keys would be charged to the earlier ones.
    REDLOCK_COROUTINE Task<> extend_worn_holds() {
        std::list<Exchange> exchanges;
        Batch<> batch{operation_};
        for (const Attempt& attempt : taken_) {
            Lease& lease = *attempt.call.hold->lease;
            const Millis ttl = lease.config->ttl;
            if (is_valid(attempt) &&
                lease.validity.until() - operation_.now() < ttl - renewal_interval(ttl)) {
                Exchange& exchange = exchanges.emplace_back();
                exchange.deadline = limit();
                batch.add([&](Operation& member) {
                    return renew(member, lease, ttl, exchange, Retries::until_deadline);
                });
            }
        }
        co_await batch.run();
    }

    /// Together and under one deadline, so that a dead server costs one timeout in all.
    REDLOCK_COROUTINE Task<> release(const std::list<Attempt>& attempts) {
        std::list<ReleaseCall> calls;
        Batch<> batch{operation_};
        for (const Attempt& attempt : attempts) {
            if (attempt.call.hold) {
                ReleaseCall& call = calls.emplace_back(attempt.call.hold, limit());
                batch.add([&call](Operation& member) { return call.run(member); });
            }
        }
        co_await batch.run();
    }

    /// The releases that were under way may not have been sent.
    void note_error() noexcept {
        error_ = error_ ? error_ : std::current_exception();
        taken_.splice(taken_.end(), pending_);
        for (const Attempt& attempt : taken_) {
            if (attempt.call.hold) {
                attempt.call.hold->forget_release();
            }
        }
    }

    std::vector<Guard> finish() {
        std::vector<Guard> guards;
        try {
            guards.reserve(taken_.size());
            if (error_) {
                std::rethrow_exception(error_);
            }
            if (!failed_.empty()) {
                failed_.front().call.report();
            }
            if (taken_.size() < locks_.size() || !failed_.empty()) {
                const LockState& lock = *locks_.front();
                throw lock.error(
                    Errc::timeout,
                    lock.local_cause("it kept expiring before the other keys were taken"));
            }
            const auto silence = share<std::atomic<Time>>();
            for (const Attempt& attempt : taken_) {
                attempt.call.hold->siblings_silent_until = silence;
            }
        } catch (...) {
            for (const Attempt& attempt : taken_) {
                // The guard releases what a rollback could not.
                (void)GuardAccess::make(attempt.call.hold);
            }
            throw;
        }
        for (const Attempt& attempt : taken_) {
            guards.push_back(attempt.call.finish());
        }
        return guards;
    }

    /// Whether a try has ended in a way that waiting will not cure.
    [[nodiscard]] bool is_hopeless(const AcquireResult& result) const noexcept {
        return result.error ||
               (result.outcome == AcquireResult::Outcome::failed &&
                (locks_.front()->config->topology == Topology::context ||
                 !result.fault.transient() || operation_.now() >= budget_.deadline()));
    }

    static bool is_valid(const Attempt& attempt) noexcept {
        return attempt.call.hold->until() != Time{};
    }

    [[nodiscard]] Time limit() const noexcept {
        return locks_.front()->config->io_deadline(std::min(operation_.now(), budget_.deadline()));
    }

    static constexpr std::size_t max_batch = 1'000;

    Operation& operation_;
    const std::vector<std::shared_ptr<LockState>>& locks_;
    RetryBudget& budget_;
    const bool asynchronous_;
    std::list<Attempt> taken_;   ///< The first keys, in order.
    std::list<Attempt> pending_; ///< The keys that follow them.
    std::list<Attempt> failed_;  ///< The one whose error the call throws, if it has failed.
    std::exception_ptr error_;
};

} // namespace redlock::detail
