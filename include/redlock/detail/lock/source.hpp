#pragma once

#include <redlock/detail/lock/acquisition.hpp>
#include <redlock/detail/lock/budget.hpp>
#include <redlock/detail/lock/inspect.hpp>
#include <redlock/guard.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// An acquire that hands its hold to the caller.
inline Guard acquire_guard(const std::shared_ptr<Lock>& lock, Budget& budget,
                           std::optional<std::string_view> adopted = {}) {
    Acquisition acquisition{lock, budget};
    Guard guard = GuardAccess::make(acquisition.run(nullptr, adopted));
    acquisition.report();
    return guard;
}

/// A source of guards: one kind of hold on one key, with a retry policy. The public locks are
/// names for its methods.
template <RetryPolicy Retry> class Source {
public:
    Source(Server server, std::string key, Kind kind, Options options, Retry retry)
        : lock_{std::make_shared<Lock>(std::move(server), std::move(key), std::move(kind),
                                       std::move(options))},
          retry_{std::move(retry)} {}

    /// Another kind of hold on the same key.
    Source(const Source& sibling, Kind kind)
        : Source{sibling.lock_->server(), sibling.key(), std::move(kind), sibling.lock_->options(),
                 sibling.retry_} {}

    [[nodiscard]] const std::shared_ptr<Lock>& lock() const noexcept { return lock_; }
    [[nodiscard]] const std::string& key() const noexcept { return lock_->terms().key; }

    [[nodiscard]] PolicyBudget<Retry> budget(std::stop_token stop) const {
        return {retry_, std::move(stop)};
    }

    [[nodiscard]] PolicyBudget<Retry> budget(Span wait, std::stop_token stop) const {
        return {retry_, wait, std::move(stop)};
    }

    Guard acquire(std::stop_token stop) const {
        auto patience = budget(std::move(stop));
        return acquire_guard(lock_, patience);
    }

    Guard try_acquire(Span wait, std::stop_token stop) const {
        auto patience = budget(wait, std::move(stop));
        return acquire_guard(lock_, patience);
    }

    Guard adopt(std::string_view token) const {
        auto patience = budget(Span::zero(), {});
        return acquire_guard(lock_, patience, token);
    }

    [[nodiscard]] std::optional<Holder> holder() const {
        return find_holder(*lock_, lock_->io_deadline());
    }

    [[nodiscard]] bool force_unlock() const { return force_release(*lock_); }

private:
    std::shared_ptr<Lock> lock_;
    Retry retry_;
};

} // namespace redlock::detail
