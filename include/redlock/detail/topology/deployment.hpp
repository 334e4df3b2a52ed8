#pragma once

#include <redlock/detail/base/random.hpp>
#include <redlock/detail/base/worker.hpp>
#include <redlock/detail/net/pool.hpp>
#include <redlock/detail/net/subscriber.hpp>
#include <redlock/detail/topology/router.hpp>
#include <redlock/detail/topology/slots.hpp>
#include <redlock/detail/topology/topology.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// A Client's connections in one process: a router, the pool that callers share, and the
/// subscriber.
class Deployment {
public:
    explicit Deployment(std::shared_ptr<Router> router) : router_{std::move(router)} {
        append_random<8>(channel_role_);
    }

    [[nodiscard]] const std::shared_ptr<Router>& router() const noexcept { return router_; }

    Result call(const Request& request, Time deadline) {
        return pool_.run(router_->shelf(request.key), deadline, [&](Lane& lane, Done done) {
            router_->send(lane, request, deadline, std::move(done));
        });
    }

    std::unique_ptr<Listener> listen(const std::string& key, Signal& signal) {
        return std::make_unique<Subscription>(*this, key, signal);
    }

private:
    /// A waiter on the channel that this process has for one key.
    class Subscription final : public Listener {
    public:
        Subscription(Deployment& owner, const std::string& key, Signal& signal)
            : router_{*owner.router_}, subscriber_{owner.subscriber_.started()}, key_{key},
              channel_{key + companion_suffix(key, owner.channel_role_)}, number_{subscriber_.join(
                                                                              channel_, signal)} {}

        ~Subscription() override { subscriber_.leave(channel_, number_); }

        [[nodiscard]] std::string bell(bool subscribe) override {
            using Hearing = Subscriber::Hearing;
            const Node node = router_.home(key_);
            const Hearing hearing =
                node ? subscriber_.hearing(channel_, node, subscribe) : Hearing::none;
            if (hearing == Hearing::none) {
                return {};
            }
            return (hearing == Hearing::shard ? 's' : 'p') + std::to_string(number_) +
                   channel_.substr(key_.size());
        }

    private:
        Router& router_;
        Subscriber& subscriber_;
        const std::string& key_;
        std::string channel_;
        std::int64_t number_;
    };

    std::shared_ptr<Router> router_;
    std::string channel_role_ = "wake:";
    Pool pool_;
    Worker<Subscriber> subscriber_{std::make_shared<Subscriber>()};
};

} // namespace redlock::detail
