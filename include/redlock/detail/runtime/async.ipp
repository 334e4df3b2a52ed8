#pragma once

#include <redlock/async.hpp>
#include <redlock/detail/runtime/acquire_all_call.hpp>
#include <redlock/detail/runtime/async_task.hpp>
#include <redlock/detail/runtime/hold_calls.hpp>
#include <redlock/detail/runtime/write_call.hpp>

namespace redlock {

Async<Guard> detail::async_acquire_lock(const std::shared_ptr<Lock>& lock, RetryBudget budget,
                                        std::stop_token stop) {
    return make_async<Guard, ClientAcquireCall>(
        lock->backend, [lock, budget = std::move(budget), stop = std::move(stop)](
                           std::optional<ClientAcquireCall>& call, Caller caller) mutable {
            caller.stop = std::move(stop);
            budget.begin(Clock::now());
            call.emplace(ClientCore::of(*lock->backend).here(), caller, lock, budget,
                         AcquireExtras{});
        });
}

Async<std::vector<Guard>> detail::async_acquire_keys(const Server& server,
                                                     std::vector<std::string> keys,
                                                     const Options& options, RetryBudget budget,
                                                     std::stop_token stop) {
    return make_async<std::vector<Guard>, AcquireAllCall>(
        server.backend,
        [locks = locks_for(server.backend, std::move(keys), options), budget = std::move(budget),
         stop = std::move(stop)](std::optional<AcquireAllCall>& call, Caller caller) mutable {
            caller.stop = std::move(stop);
            budget.begin(Clock::now());
            call.emplace(std::move(caller), std::move(locks), budget);
        });
}

Async<std::uint64_t> detail::async_fence(const std::shared_ptr<Hold>& hold) {
    if (!hold) {
        return make_trivial_async(+[] { return Guard{}.fence(); });
    }
    FenceCall::check_kind(*hold);
    return make_async<std::uint64_t, FenceCall>(
        hold->lock->backend,
        [hold](std::optional<FenceCall>& call, const Caller&) { call.emplace(hold); });
}

Async<bool> detail::async_extend(const std::shared_ptr<Hold>& hold, Span span) {
    const Millis ttl = checked_ttl(span);
    if (!hold) {
        return make_trivial_async(+[] { return false; });
    }
    return make_async<bool, ExtendCall>(
        hold->lock->backend,
        [hold, ttl](std::optional<ExtendCall>& call, const Caller&) { call.emplace(hold, ttl); });
}

Async<bool> detail::async_write(const std::shared_ptr<Hold>& hold, const Commands& commands) {
    if (!hold) {
        return make_trivial_async(+[] { return false; });
    }
    return make_async<bool, WriteCall>(
        hold->lock->backend, [hold, request = WriteCall::request_for(*hold, commands)](
                                 std::optional<WriteCall>& call, const Caller& caller) mutable {
            call.emplace(hold, std::move(request), caller.waker);
        });
}

Async<Release> detail::async_release(const std::shared_ptr<Hold>& hold) {
    if (!hold) {
        return make_trivial_async(+[] { return Release::lost; });
    }
    return make_async<Release, ReleaseCall>(
        hold->lock->backend, [hold](std::optional<ReleaseCall>& call, const Caller& caller) {
            call.emplace(hold, caller.waker).count_as_pending();
        });
}

} // namespace redlock
