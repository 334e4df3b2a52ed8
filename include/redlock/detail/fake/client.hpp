#pragma once

#include <redlock/detail/fake/server.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>

#include <memory>
#include <set>
#include <string>
#include <utility>

namespace redlock::detail {

/// Gives each request to a `FakeServer`, on the event loop's next turn.
class FakeRouter final : public Router {
public:
    FakeRouter(std::shared_ptr<FakeServer> server, std::shared_ptr<const FakeLink> link) noexcept
        : server_{std::move(server)}, link_{std::move(link)} {}

    void send(EventLoop<>& loop, const Request& request, Time /*deadline*/, Done done) override {
        loop.at(Clock::now(), [this, &request, done = std::move(done)] {
            done(server_->answer(request, *link_));
        });
    }

    [[nodiscard]] PoolChoice pool_for(std::string_view /*key*/) override { return {.size = 8}; }
    [[nodiscard]] Node home(std::string_view /*key*/) override { return nullptr; }
    [[nodiscard]] Inventory inventory() override { return {}; }

private:
    std::shared_ptr<FakeServer> server_;
    std::shared_ptr<const FakeLink> link_;
};

/// A real Client's core, whose waiters and holders a `FakeServer` can reach with no connection.
class FakeClient final : private ServerStandIn,
                         public ClientCore<>,
                         public std::enable_shared_from_this<FakeClient> {
public:
    FakeClient(const std::shared_ptr<FakeServer>& server,
               const std::shared_ptr<const FakeLink>& link, const ClientOptions& options)
        : ClientCore<>{{[server, link](HelperThreads&) {
                            return std::make_shared<FakeRouter>(server, link);
                        },
                        fake_name, to_duration(options.connect_timeout)},
                       options,
                       this},
          server_{*server}, link_{link} {}

private:
    void note_hold(const std::shared_ptr<Lease>& lease) override {
        server_.add(lease, weak_from_this(), link_);
    }

    void note_end(Lease& lease) noexcept override { server_.remove(lease); }

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(Waker& waker) override {
        return server_.subscribe(waker, *link_);
    }

    [[nodiscard]] Fault find_keys(std::string_view pattern, std::set<std::string>& keys) override {
        return server_.find_keys(pattern, keys, *link_);
    }

    FakeServer& server_; ///< The plan keeps it alive.
    std::shared_ptr<const FakeLink> link_;
};

} // namespace redlock::detail
