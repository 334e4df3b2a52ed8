#pragma once

#include <redlock/detail/fake/glob.hpp>
#include <redlock/detail/fake/scripts.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/hold_events.hpp>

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

/// What all the Clients of one `testing::Fake` share: its keys, and the means to tell their waiters
/// and their holders. Safe for any number of threads.
class FakeServer {
public:
    std::atomic<bool> reachable{true};

    Result answer(const Request& request) {
        Result result{.sent = Clock::now()};
        const std::lock_guard lock{mutex_};
        if (!reachable) {
            result.fault = unreachable();
        } else if (request.keys == 0) {
            result.yes = true; // A probe.
        } else if (std::optional<Reply> reply = run(request)) {
            result.yes = is_yes(*reply);
            result.reply = std::move(*reply);
        } else {
            result.fault = {Cause::unknown_command, std::string{fake_name} + ": unknown request"};
        }
        return result;
    }

    [[nodiscard]] Fault find_keys(std::string_view pattern, std::set<std::string>& found) {
        if (!reachable) {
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

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(Waker& waker) {
        return std::make_unique<Waiter>(*this, waker);
    }

    /// Records a hold for `lose` to tell. Its key may have been lost just after the grant.
    void add(const std::shared_ptr<Lease>& lease, std::weak_ptr<Backend> client) {
        const std::lock_guard lock{mutex_};
        const auto key = keys_.find(lease->config->key);
        if (key == keys_.end() || !key->second.holds(lease->token, lease->config->kind.mode)) {
            lease->lose(Lease::Loss::taken);
        }
        holders_.emplace(lease.get(), Holder{lease, std::move(client)});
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
        for (const Holder& holder : losers) {
            if (const std::shared_ptr<Backend> client = holder.client.lock()) {
                client->drop(*holder.lease);
            }
            holder.lease->call_back();
        }
    }

private:
    struct Holder {
        std::shared_ptr<Lease> lease;
        std::weak_ptr<Backend> client;
    };

    class Waiter final : public Subscription {
    public:
        Waiter(FakeServer& server, Waker& waker) : server_{server}, waker_{waker} {
            const std::lock_guard lock{server_.mutex_};
            server_.waiters_.emplace(number_ = ++server_.last_waiter_, this);
        }

        ~Waiter() override {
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

    private:
        FakeServer& server_;
        Waker& waker_;
        std::int64_t number_ = 0;
        std::atomic<bool> woken_{false};
    };

    static Fault unreachable() {
        return {Cause::broken, std::string{fake_name} + ": it is set to be unreachable"};
    }

    std::optional<Reply> run(const Request& request) {
        const auto entry = keys_.try_emplace(std::string{request.key()}).first;
        FakeKey& key = entry->second;
        key.advance_to(Clock::now());
        std::optional<Reply> reply = FakeScript{request, key, last_fence_}.run();
        for (const std::string& address : key.take_wake_ups()) {
            const WakeMessage message{std::string_view{address}.substr(address.empty() ? 0 : 1)};
            if (const auto found = waiters_.find(message.waiter); found != waiters_.end()) {
                found->second->wake();
            }
        }
        if (key.unused()) {
            keys_.erase(entry);
        }
        return reply;
    }

    std::mutex mutex_;
    std::map<std::string, FakeKey> keys_;
    std::map<std::int64_t, Waiter*> waiters_;
    std::map<Lease*, Holder> holders_;
    std::int64_t last_waiter_ = 0;
    std::int64_t last_fence_ = 0;
};

} // namespace redlock::detail
