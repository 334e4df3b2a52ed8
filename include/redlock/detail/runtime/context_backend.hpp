#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/route/context.hpp>
#include <redlock/detail/runtime/acquire_call.hpp>

namespace redlock::detail {

/// What stands behind a lock on the caller's own context. It has no thread.
class ContextBackend final : public Backend {
public:
    explicit ContextBackend(redisContext* context) : context_{&checked_context(context)} {}

    [[nodiscard]] std::string describe(const std::string& /*key*/) override {
        return address_of(*context_);
    }
    void send(std::span<Exchange> exchanges, const Operation* /*operation*/) override {
        route_.get(context_).send(exchanges);
    }
    [[nodiscard]] std::unique_ptr<AcquireCall> make_acquire(const Caller& caller,
                                                            const std::shared_ptr<Lock>& lock,
                                                            RetryBudget& budget,
                                                            AcquireExtras extras) override {
        return std::make_unique<AcquireCall>(caller, lock, budget, extras);
    }

private:
    redisContext* context_;
    PerProcess<ContextRoute> route_;
};

} // namespace redlock::detail
