#pragma once

#include <redlock/detail/protocol/age.hpp>
#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/runtime/hold/lease.hpp>

#include <algorithm>
#include <memory>
#include <optional>

namespace redlock::detail {

/// Makes the hold last at least `ttl` from now, by the deadline of `exchange`, which gets the
/// result. After a fault the hold lasts as long as it would have. `extend` and the renewer both use
/// it.
inline REDLOCK_COROUTINE Task<> renew(Operation& operation, Lease& lease, Millis ttl,
                                      Exchange& exchange, Retries retries) {
    const LockConfig& config = *lease.config;
    exchange.request = renew_request(config, lease.token, ttl);
    exchange.request.on_dissent = lease.restore_on;
    const std::optional<Millis> age = lease.age_to_record(operation.now(), ttl);
    if (age) {
        exchange.request.follow_up.push_back(record_age_request(config, lease.token, *age, ttl));
    }

    co_await send(operation, config, exchange, retries);

    const Result& result = exchange.result;
    if (result.yes) {
        lease.validity.prolong(valid_until(result.sent, ttl));
        lease.age_kept_until = age ? result.sent + age_kept_for(ttl) : lease.age_kept_until.load();
    } else if (!result.fault) {
        lease.lose(Lease::Loss::taken);
    }
}

/// Writes a hold again on one server of a quorum, which had no copy when a majority renewed it. If
/// that fails, the next renewal starts another try.
///
/// This cannot admit a second holder. It writes only where an acquire could, so it takes no copy
/// from anyone; and it makes no hold valid, which only a later renewal by a majority does. It never
/// sends a release while the hold lasts, since a late one could remove a copy that was counted.
///
/// If the connection is replaced meanwhile, the hold's own release may overtake the write. So the
/// copy is brief at first. Its reply shows that it has been written: if the hold still lasts then,
/// the release is yet to come and the copy may have its full time, and otherwise it is removed.
/// Without a reply it expires by itself.
inline REDLOCK_COROUTINE Task<> restore(Operation& operation, std::shared_ptr<Lease> lease,
                                        std::size_t server) {
    LockConfig config = *lease->config;
    config.min_hold = Millis::zero();
    Exchange exchange;
    const auto send_to_server = [&] {
        exchange.request.server = server;
        exchange.request.replicas = 0;
        return send(operation, config, exchange, Retries::none);
    };
    // A ttl that is trusted for as long as the hold is. After `extend`, that is more than its own.
    const auto covering_ttl = [&] {
        const Duration left = std::max(lease->validity.until() - operation.now(), Duration::zero());
        return std::chrono::ceil<Millis>(left + left / 64) + Millis{51};
    };

    co_await operation.sleep_until(Time{}); // Like a renewal, it goes ahead of other work.
    if (!lease->validity.valid()) {
        co_return;
    }
    // A reader passes the writers that wait, as it has the lock already.
    config.ttl = std::min(Millis{1'000}, covering_ttl());
    exchange.request = config.kind.shared()
                           ? check_in_request(config, lease->token, {"", "0", "", Millis::zero()})
                           : set_request(config, lease->token);
    exchange.request.drop_companion();
    co_await send_to_server();

    // After a local hand-over the token lives on in another hold, so then the copy just expires.
    const bool held = lease->validity.valid();
    if (exchange.result.yes && (held || !config.hands_over_locally())) {
        exchange.request = held ? renew_request(config, lease->token, covering_ttl())
                                : release_request(config, lease->token);
        co_await send_to_server();
    }
}

} // namespace redlock::detail
