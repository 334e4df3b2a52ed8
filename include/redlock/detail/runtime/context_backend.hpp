#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/route/context.hpp>
#include <redlock/detail/runtime/acquire/acquire_call.hpp>

namespace redlock::detail {

/// What stands behind a lock on the caller's own context. It has no thread.
template <class = void> class ContextBackend final : public Backend {
public:
    explicit ContextBackend(redisContext* context) : context_{&checked_context(context)} {}

    [[nodiscard]] std::string describe(const std::string& /*key*/) override {
        return address_of(*context_);
    }
    void send(std::span<Exchange> exchanges, const Operation* /*operation*/) override {
        route_.get(context_).send(exchanges);
    }
    void acquire(BlockingOperation& operation, AcquireCall& call,
                 const std::stop_token& stop) override {
        BasicWaiter waiter{call};
        acquire_blocking(operation, call, waiter, stop);
    }

    REDLOCK_COROUTINE Task<> acquire(Operation& operation, AcquireCall& call) override {
        BasicWaiter waiter{call};
        co_await acquire_generally(operation, call, waiter, nullptr);
    }

    [[nodiscard]] ClientServices* client() override { return nullptr; }

private:
    redisContext* context_;
    PerProcess<ContextRoute> route_;
};

} // namespace redlock::detail
