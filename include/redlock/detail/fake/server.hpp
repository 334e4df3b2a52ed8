#pragma once

#include <redlock/detail/fake/glob.hpp>
#include <redlock/detail/fake/scripts.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>
#include <redlock/detail/runtime/hold/hold_events.hpp>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

inline constexpr const char* fake_name = "testing::Fake";

/// The link of one Client to its `FakeServer`.
struct FakeLink {
    std::atomic<bool> cut_off{false};
};

/// What all the Clients of one `testing::Fake` share: its keys, and the means to tell their waiters
/// and their holders. Safe for any number of threads.
class FakeServer {
public:
    std::atomic<bool> reachable{true};

    Result answer(const Request& request, const FakeLink& link) {
        Result result{.sent = Clock::now()};
        const std::lock_guard lock{mutex_};
        if (!reaches(link)) {
            result.fault = unreachable();
        } else if (request.keys == 0) {
            result.yes = true; // A probe.
        } else if (std::optional<Reply> reply = run(request)) {
            result.yes = is_yes(*reply);
            result.reply = std::move(*reply);
            // The Fake knows each hold's age without a record, so it ignores those follow-ups.
            for (const Request& follow_up : request.follow_up) {
                result.follow_up = run(follow_up).value_or(Reply{}).number;
            }
        } else {
            result.fault = {Cause::unknown_command, std::string{fake_name} + ": unknown request"};
        }
        return result;
    }

    [[nodiscard]] Fault find_keys(std::string_view pattern, std::set<std::string>& found,
                                  const FakeLink& link) {
        if (!reaches(link)) {
            return unreachable();
        }
        const std::lock_guard lock{mutex_};
        for (const auto& entry : keys_) {
            if (matches_glob(pattern, entry.first)) {
                found.insert(entry.first);
            }
        }
        return {};
    }

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(Waker& waker, const FakeLink& link) {
        return std::make_unique<FakeSubscription>(*this, waker, link);
    }

    /// Records a hold for `lose` and `advance`, which may have struck its key just after the grant.
    void add(const std::shared_ptr<Lease>& lease, std::weak_ptr<ClientCore<>> client,
             std::shared_ptr<const FakeLink> link) {
        const std::lock_guard lock{mutex_};
        const auto key = keys_.find(lease->config->key);
        if (key == keys_.end() || !key->second.holds(lease->token, lease->config->kind.mode)) {
            lease->lose(Lease::Loss::taken);
        } else {
            lease->validity.move_to(
                std::min(lease->validity.until(), key->second.end_of(lease->token)));
        }
        holders_.emplace(lease.get(), Holder{lease, std::move(client), std::move(link)});
    }

    void remove(Lease& lease) noexcept {
        const std::lock_guard lock{mutex_};
        holders_.erase(&lease);
    }

    void lose(std::string_view key) {
        std::vector<Holder> losers;
        {
            const std::lock_guard lock{mutex_};
            for (const auto& [lease, holder] : holders_) {
                if (lease->config->key == key) {
                    losers.push_back(holder);
                    lease->lose(Lease::Loss::taken);
                }
            }
            run(force_release_request({std::string{key}, Kind::exclusive(), {}, Topology::master}));
        }
        tell(losers);
    }

    /// Every time that is kept here or in a lease moves back by `span`.
    void advance(Duration span) {
        std::vector<Holder> affected;
        {
            const std::lock_guard lock{mutex_};
            const Time now = Clock::now();
            for (auto& [name, key] : keys_) {
                key.advance_to(now);
                key.age_by(span, [this](const std::string& address) {
                    const FakeSubscription* const waiter = waiter_at(address);
                    return waiter != nullptr && !reaches(waiter->link);
                });
            }
            for (const auto& [lease, holder] : holders_) {
                if (!age(holder, span, now)) {
                    affected.push_back(holder);
                }
            }
            for (auto& [name, key] : keys_) {
                key.advance_to(now);
                key.serve();
                key.wake_first(); // It has to learn when the holds end now.
                send_wake_ups(key);
            }
        }
        tell(affected);
    }

    [[nodiscard]] Commands writes() {
        const std::lock_guard lock{mutex_};
        return data_.writes;
    }

    /// Lets `link_of` find the link of a new Client.
    void enrol(const std::shared_ptr<const Backend>& client, std::shared_ptr<FakeLink> link) {
        const std::lock_guard lock{mutex_};
        std::erase_if(links_, [](const auto& entry) { return entry.first.expired(); });
        links_.emplace(client, std::move(link));
    }

    /// Throws `std::invalid_argument` for a Client that this Fake has not made.
    [[nodiscard]] FakeLink& link_of(const std::shared_ptr<const Backend>& client) {
        const std::lock_guard lock{mutex_};
        const auto found = links_.find(client);
        require_argument(found != links_.end(), "that Client is not one of this Fake's");
        return *found->second;
    }

private:
    struct Holder {
        std::shared_ptr<Lease> lease;
        std::weak_ptr<ClientCore<>> client;
        std::shared_ptr<const FakeLink> link;
    };

    class FakeSubscription final : public Subscription {
    public:
        FakeSubscription(FakeServer& server, Waker& waker, const FakeLink& its_link)
            : link{its_link}, server_{server}, waker_{waker} {
            const std::lock_guard lock{server_.mutex_};
            server_.waiters_.emplace(number_ = ++server_.last_waiter_, this);
        }

        ~FakeSubscription() override {
            const std::lock_guard lock{server_.mutex_};
            server_.waiters_.erase(number_);
        }

        [[nodiscard]] std::string wake_address(bool /*subscribe*/) override {
            return 'p' + std::to_string(number_);
        }

        [[nodiscard]] std::optional<std::string> take_message() noexcept override {
            return woken_.exchange(false) ? std::optional{std::string{}} : std::nullopt;
        }

        void wake() noexcept {
            woken_ = true;
            waker_.wake();
        }

        const FakeLink& link;

    private:
        FakeServer& server_;
        Waker& waker_;
        std::int64_t number_ = 0;
        std::atomic<bool> woken_{false};
    };

    static Fault unreachable() {
        return {Cause::broken, std::string{fake_name} + ": it is set to be unreachable"};
    }

    [[nodiscard]] bool reaches(const FakeLink& link) const noexcept {
        return reachable && !link.cut_off;
    }

    /// Makes one hold older by `span`, with the renewals that it would have had in that time.
    /// True if they would have gone on until `now`.
    bool age(const Holder& holder, Duration span, Time now) {
        Lease& lease = *holder.lease;
        const LockConfig& config = *lease.config;
        Time until = lease.validity.until() - span;
        lease.began = lease.began.load() - span;
        const Time last_renewal =
            now - std::max(now - lease.began.load() - config.max_hold, Duration::zero());
        const auto key = keys_.find(config.key);
        const bool renewed = config.renew && reaches(*holder.link) && last_renewal > now - span &&
                             lease.validity.valid();
        if (renewed && key != keys_.end() && key->second.holds(lease.token, config.kind.mode)) {
            key->second.keep_until(lease.token, last_renewal + config.ttl);
            until = std::max(until, valid_until(last_renewal, config.ttl));
        } else if (renewed) {
            lease.lose(Lease::Loss::taken);
        }
        lease.validity.move_to(until);
        return renewed && last_renewal == now && lease.validity.valid();
    }

    /// Has each holder's Client act on the change to its lease. The user's callbacks run here.
    static void tell(const std::vector<Holder>& holders) {
        for (const Holder& holder : holders) {
            const std::shared_ptr<ClientCore<>> client = holder.client.lock();
            if (client && holder.lease->validity.valid()) {
                client->here().renewer.review(*holder.lease);
                continue;
            }
            if (client) {
                client->here().drop(*holder.lease);
            }
            holder.lease->call_back();
        }
    }

    [[nodiscard]] FakeSubscription* waiter_at(std::string_view address) const noexcept {
        const auto found =
            waiters_.find(WakeMessage{address.substr(address.empty() ? 0 : 1)}.waiter);
        return found == waiters_.end() ? nullptr : found->second;
    }

    void send_wake_ups(FakeKey& key) noexcept {
        for (const std::string& address : key.take_wake_ups()) {
            if (FakeSubscription* const waiter = waiter_at(address);
                waiter != nullptr && reaches(waiter->link)) {
                waiter->wake();
            }
        }
    }

    std::optional<Reply> run(const Request& request) {
        const auto entry = keys_.try_emplace(std::string{request.key()}).first;
        FakeKey& key = entry->second;
        key.advance_to(Clock::now());
        std::optional<Reply> reply = FakeScript{request, key, data_}.run();
        send_wake_ups(key);
        if (key.unused()) {
            keys_.erase(entry);
        }
        return reply;
    }

    std::mutex mutex_;
    std::map<std::string, FakeKey> keys_;
    std::map<std::int64_t, FakeSubscription*> waiters_;
    std::map<Lease*, Holder> holders_;
    std::map<std::weak_ptr<const Backend>, std::shared_ptr<FakeLink>, std::owner_less<>> links_;
    std::int64_t last_waiter_ = 0;
    FakeData data_;
};

} // namespace redlock::detail
