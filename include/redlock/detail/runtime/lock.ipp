#pragma once

#include <redlock/detail/runtime/acquire_call.hpp>
#include <redlock/detail/runtime/basic_lock.hpp>
#include <redlock/detail/runtime/blocking_driver.hpp>
#include <redlock/detail/runtime/context_backend.hpp>
#include <redlock/detail/runtime/thread_holds.hpp>

namespace redlock::detail {

/// Gets the result of one request on the calling thread, riding out transient faults.
inline Result send_blocking(const Lock& lock, Request request) {
    struct Call final : Operation {
        explicit Call(RequestMachine&& request) noexcept : machine{std::move(request)} {}
        Step resume(Time now) override { return machine.resume(now); }
        using Operation::rethrow_if_failed;
        RequestMachine machine;
    } call{{*lock.config, std::move(request), lock.config->io_deadline(Clock::now())}};
    if (shutdown_token(lock.backend->client_state()).stop_requested()) {
        throw lock.error(Errc::cancelled, lock.local_cause(shut_down_text));
    }
    run_blocking(call, *lock.backend);
    call.rethrow_if_failed();
    return std::move(call.machine.result());
}

Server::Server(redisContext* context) : backend{std::make_shared<ContextBackend>(context)} {}

BasicLock::BasicLock(Server server, std::string key, Kind kind, Options options) {
    if (kind.bars_readers) {
        reader_ = std::make_shared<Lock>(server.backend, key, Kind::reader(), options);
    }
    main_ = std::make_shared<Lock>(std::move(server.backend), std::move(key), std::move(kind),
                                   std::move(options));
}

BasicLock::~BasicLock() = default;

Guard BasicLock::acquire(Side side, RetryBudget budget, std::stop_token stop,
                         const std::string_view* adopted) const {
    Signal signal;
    AcquireCall call{{signal, std::move(stop)}, of(side), budget, {.adopted = adopted}};
    budget.begin(Clock::now());
    run_blocking(call, *main_->backend, signal);
    return call.finish();
}

bool BasicLock::lock(Side side, RetryBudget budget) {
    budget.begin(Clock::now());
    return threads_.get().lock(of(side), budget);
}

void BasicLock::unlock(Side side) noexcept {
    using Mode = ThreadHolds::Mode;
    ThreadHolds* const threads = threads_.find();
    if (threads == nullptr ||
        threads->unlock(side == Side::reader ? Mode::shared : Mode::exclusive)) {
        return;
    }
    if (const std::shared_ptr<Lock> lock = main_; lock->observer) {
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
    const std::shared_ptr<Lock> lock = main_;
    if (const std::shared_ptr<Hold> hold = GuardAccess::hold(entry->guard)) {
        ExtendCall call{hold, lock->config->ttl};
        run_blocking(call, *lock->backend);
        if (call.succeeded()) {
            ++entry->depth; // Before the event, whose callback may unlock.
            hold->events->emit(Event::Kind::renewed);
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

bool BasicLock::force_unlock() const {
    const LockConfig& config = *main_->config;
    const Result result = send_blocking(*main_, force_release_request(config));
    if (result.fault) {
        throw main_->error(result.fault.code(),
                           result.fault.text +
                               (result.unsure ? "; it may have been unlocked" : ""));
    }
    return result.yes;
}

} // namespace redlock::detail
