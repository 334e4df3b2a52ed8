#pragma once

#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/runtime/driver/sender.hpp>
#include <redlock/detail/runtime/hold/lease.hpp>
#include <redlock/detail/runtime/hold/process_exit.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace redlock::detail {

/// The releases that nobody waits for: those of holds, and the clean-ups after a failure. Each is
/// tried for as long as the key can last, and for at most a minute.
template <class = void> class BackgroundReleases {
public:
    using Report = std::function<void(Lease&, ReleaseOutcome, const Fault&)>;

    /// `report` hears how the first release of each hold went.
    BackgroundReleases(ClientServices& client, LoopDriver<>& driver, Sender<>& sender,
                       Report report) noexcept
        : client_{client}, driver_{driver}, sender_{sender}, report_{std::move(report)} {}

    /// Sends, from then on, the release of what a failed call may have left on the server.
    void clean_up(const std::shared_ptr<const LockConfig>& config, Request release, Time from,
                  const std::shared_ptr<Lease>& lease = nullptr) {
        constexpr std::size_t max_clean_ups = 200'000; // Past that, keys are left to expire.
        if (clean_ups < max_clean_ups) {
            release.vote_rule = VoteRule::survey;
            driver_.spawn([&](Operation& operation) {
                return run(operation, config, lease, release, from, std::nullopt);
            });
        }
    }

    /// Sends the first release of a hold that was valid until then.
    void release(const std::shared_ptr<Lease>& lease, Request release, Time valid_until) {
        driver_.spawn([&](Operation& operation) {
            return run(operation, lease->config, lease, release, operation.now(), valid_until);
        });
    }

    std::atomic<std::size_t> clean_ups{0}; ///< How many are under way.
    /// A release of `Options::background_release` gets as long as it would have had if its caller
    /// had waited for it. The end of the Client waits until then at least.
    std::atomic<Time> due{Time{}};

private:
    /// It takes `release` at once. `lease` may be null. Only the first release of a hold has a
    /// `valid_until`.
    REDLOCK_COROUTINE Task<> run(Operation& operation, std::shared_ptr<const LockConfig> config,
                                 std::shared_ptr<Lease> lease, Request& release, Time from,
                                 std::optional<Time> valid_until) {
        Exchange exchange{std::exchange(release, {}),
                          from + std::min(config->expiry() + Millis{2'000}, Millis{60'000})};
        const Counted counted{valid_until ? &client_.calls : &clean_ups};
        const bool awaited = valid_until && config->background_release;
        const Counted at_exit{awaited ? &ProcessExit::awaited_releases(config->io_deadline(from))
                                      : nullptr};
        if (awaited) {
            due = std::max(due.load(), config->io_deadline(from));
        }
        std::optional<PendingReleases::Entry> pending;
        if (lease) {
            pending.emplace(client_.releases, config->key, valid_until ? from : Time{});
        }

        for (bool sent = false; !sent && from < exchange.deadline;
             from = operation.now() + Millis{10}) {
            try {
                do {
                    co_await operation.sleep_until(from);
                } while (operation.now() < from);
                std::optional<FifoSemaphore::Permit> turn;
                while (lease && !lease->writes_have_ended(turn, operation)) {
                    co_await operation.sleep_until(never);
                }
                const FifoSemaphore::Permit permit{sender_.capacity_for(config->key).releases, 1,
                                                   operation};
                while (!permit.granted()) {
                    co_await operation.sleep_until(never);
                }
                co_await send(operation, *config, exchange, Retries::patiently);
                sent = true;
            } catch (const std::bad_alloc&) {
                exchange.result = {.fault = out_of_memory(), .unsure = true};
            }
        }

        pending.reset();
        if (valid_until) {
            report_(*lease, release_outcome(exchange.result, operation.now(), *valid_until),
                    exchange.result.fault);
        }
    }

    ClientServices& client_;
    LoopDriver<>& driver_;
    Sender<>& sender_;
    const Report report_;
};

} // namespace redlock::detail
