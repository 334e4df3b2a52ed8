#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/acquire/acquire_call.hpp>
#include <redlock/detail/runtime/acquire/thread_holds.hpp>
#include <redlock/detail/runtime/basic_lock.hpp>
#include <redlock/detail/runtime/context_backend.hpp>
#include <redlock/detail/runtime/driver/blocking_driver.hpp>
#include <redlock/detail/runtime/hold/hold_calls.hpp>

namespace redlock::detail {

/// Gets the result of one request on the calling thread, and tries again after transient faults.
inline Result send_blocking(const LockState& lock, Request request) {
    ClientServices* const client = lock.backend->client();
    const Counted under_way = count_call(client);
    if (is_shut_down(client)) {
        throw lock.error(Errc::cancelled, lock.local_cause(shut_down_text));
    }
    BlockingOperation operation{*lock.backend};
    Exchange exchange{std::move(request), lock.config->io_deadline(operation.now())};
    operation.run(send(operation, *lock.config, exchange));
    return std::move(exchange.result);
}

/// Sends an operator's request to end others' holds, and returns whether it found any.
inline bool end_holds(const LockState& lock, Request request) {
    const Result result = send_blocking(lock, std::move(request));
    if (result.fault) {
        throw lock.error(result.fault.code(),
                         result.fault.text + (result.unsure ? "; it may have been unlocked" : ""));
    }
    return result.yes;
}

inline void await_writes(Lease& lease, Time deadline) {
    Signal signal;
    std::optional<FifoSemaphore::Permit> turn;
    while (!lease.writes_have_ended(turn, signal) && signal.wait_until(deadline)) {
    }
}

REDLOCK_LAZY Server::Server(redisContext* context) : backend{share<ContextBackend<>>(context)} {}

BasicLock::BasicLock(Server server, std::string key, Kind kind, Options options) {
    if (kind.bars_readers) {
        reader_ = std::make_shared<LockState>(server.backend, key, Kind::reader(), options);
    }
    main_ = std::make_shared<LockState>(std::move(server.backend), std::move(key), std::move(kind),
                                        std::move(options));
}

BasicLock::~BasicLock() = default;

Guard BasicLock::acquire(const std::shared_ptr<LockState>& lock, RetryBudget budget,
                         const std::stop_token& stop, const std::string_view* adopted) {
    BlockingOperation operation{*lock->backend};
    budget.begin(operation.now());
    AcquireCall call{.lock = lock, .budget = budget, .adopted = adopted};
    lock->backend->acquire(operation, call, stop);
    return call.finish();
}

Guard BasicLock::downgrade(Guard&& writer, RetryBudget budget) const {
    const std::shared_ptr<Hold> hold = GuardAccess::hold(writer);
    require_argument(!hold ||
                         (hold->lease->config->key == key() && !hold->lease->config->kind.shared()),
                     "downgrade needs the guard of a writer of the same key");
    const auto lock = std::make_shared<LockState>(*reader_, Kind::former_writer(),
                                                  hold ? hold->min_hold_left() : Millis::zero());
    const Guard taken = std::move(writer);
    // Readers may enter as soon as the request has run, so the writer is not trusted from now on.
    const std::optional<Time> was_until = hold ? hold->give_up() : std::nullopt;
    Guard reader;
    try {
        if (was_until.value_or(Time{}) != Time{}) {
            hold->end_run();
            const std::string_view token = hold->lease->token;
            budget.begin(Clock::now());
            await_writes(*hold->lease, lock->config->io_deadline(budget.start()));
            BlockingOperation operation{*lock->backend};
            AcquireCall call{.lock = lock, .budget = budget, .adopted = &token};
            lock->backend->acquire(operation, call, {});
            reader = call.finish();
            ClientServices* const client = hold->client();
            if (client != nullptr && hold->lease->has_age_record) {
                client->release_in_background(hold->lease, forget_age_request(*lock->config, token),
                                              std::nullopt);
            }
            if (!reader) {
                hold->lose_in_hindsight();
            }
        }
        if (!reader) {
            throw lock->error(Errc::lost, lock->local_cause("the writer's hold has ended, so it "
                                                            "cannot become a reader's"));
        }
    } catch (...) {
        if (was_until) {
            hold->forget_release(); // Its guard releases whatever is left of it.
        }
        throw;
    }
    hold->set_answer(Release::released);
    hold->events->emit(Event::Kind::released);
    hold->events->close(lock->config->io_deadline(Clock::now()));
    return reader;
}

std::shared_ptr<LockState> BasicLock::with_permits(int permits, int limit) const {
    // Each permit is a member of the key's set, and the server does nothing else while it adds
    // them.
    require_argument(permits >= 1 && permits <= 10'000,
                     "one hold can have from 1 to 10,000 permits");
    if (permits > limit) {
        throw std::invalid_argument{"redlock: " + std::to_string(permits) +
                                    " permits are more than the Semaphore's limit of " +
                                    std::to_string(limit)};
    }
    return permits == 1 ? main_
                        : std::make_shared<LockState>(*main_, Kind::permit(limit, permits),
                                                      main_->config->min_hold);
}

bool BasicLock::lock(Side side, RetryBudget budget) {
    return threads_.get().lock(of(side), budget);
}

void BasicLock::unlock(Side side) noexcept {
    using Mode = ThreadHolds::Mode;
    ThreadHolds* const threads = threads_.find();
    if (threads == nullptr ||
        threads->unlock(side == Side::reader ? Mode::shared : Mode::exclusive)) {
        return;
    }
    if (const std::shared_ptr<LockState> lock = main_; lock->observer) {
        lock->observer->emit({.kind = Event::Kind::error,
                              .error = std::make_error_code(std::errc::operation_not_permitted)},
                             lock->config->key,
                             "unlock() had no effect, because the calling thread does not hold the "
                             "lock; a hold that moves between threads needs acquire()");
    }
}

Guard& BasicLock::guard() noexcept {
    try {
        return threads_.get().guard();
    } catch (const std::bad_alloc&) {
        return immortal<Guard>(); // Only a thread with no hold allocates, and its guard is empty.
    }
}

bool BasicLock::reenter() {
    ThreadHolds::Entry* const entry = threads_.get().mine();
    if (entry == nullptr) {
        return false;
    }
    const std::shared_ptr<LockState> lock = main_;
    if (const std::shared_ptr<Hold> hold = GuardAccess::hold(entry->guard)) {
        BlockingOperation operation{*lock->backend};
        if (operation.run(extend(operation, hold, lock->config->ttl, &entry->depth))) {
            return true;
        }
    }
    throw lock->error(Errc::lost,
                      lock->local_cause("the hold was lost before it was entered again"));
}

bool BasicLock::leave_reentry() noexcept {
    ThreadHolds::Entry* const entry =
        threads_.find() != nullptr ? threads_.find()->mine() : nullptr;
    return entry != nullptr && --entry->depth > 0;
}

const std::string& BasicLock::key() const noexcept { return main_->config->key; }

std::optional<Holder> BasicLock::holder() const {
    const LockConfig& config = *main_->config;
    const Result result = send_blocking(*main_, inspect_request(config));
    if (result.fault) {
        throw main_->error(result.fault);
    }
    return holder_in(result);
}

Watch BasicLock::watch(std::unique_ptr<HolderCallback> callback) const {
    const std::shared_ptr<LockState> lock = main_; // The callback may destroy `this` at once.
    require_argument(lock->config->topology != Topology::context,
                     "watch() needs a redlock::Client; a redisContext has no thread to run it on");
    return Watch{lock->backend->client()->watch(lock, std::move(callback))};
}

bool BasicLock::force_unlock() const {
    return end_holds(*main_, force_release_request(*main_->config));
}

bool BasicLock::revoke(std::string_view token) const {
    require_argument(token.size() <= std::size_t{16} << 20U, "the token is longer than 16 MiB");
    return end_holds(*main_, revoke_request(*main_->config, token));
}

} // namespace redlock::detail
