#pragma once

#include <redlock/detail/fake/server.hpp>
#include <redlock/detail/runtime/client_core.hpp>

#include <memory>
#include <set>
#include <string>
#include <utility>

namespace redlock::detail {

/// Gives each request to a `FakeServer`, on the event loop's next turn.
class FakeRouter final : public Router {
public:
    explicit FakeRouter(std::shared_ptr<FakeServer> server) noexcept : server_{std::move(server)} {}

    void send(EventLoop& loop, const Request& request, Time /*deadline*/, Done done) override {
        loop.at(Clock::now(),
                [this, &request, done = std::move(done)] { done(server_->answer(request)); });
    }

    [[nodiscard]] PoolChoice pool_for(std::string_view /*key*/) override { return {.size = 8}; }
    [[nodiscard]] Node home(std::string_view /*key*/) override { return nullptr; }
    [[nodiscard]] Inventory inventory() override { return {}; }

private:
    std::shared_ptr<FakeServer> server_;
};

/// A real Client's core, whose waiters and holders a `FakeServer` can reach with no connection.
class FakeClient final : public ClientCore, public std::enable_shared_from_this<FakeClient> {
public:
    FakeClient(const std::shared_ptr<FakeServer>& server, const ClientOptions& options)
        : ClientCore{{[server](HelperThreads&) { return std::make_shared<FakeRouter>(server); },
                      fake_name, to_span(options.connect_timeout)},
                     options},
          server_{*server} {}

    void keep(const std::shared_ptr<Lease>& lease) override {
        server_.add(lease, weak_from_this());
        ClientCore::keep(lease);
    }

    void drop(Lease& lease) noexcept override {
        ClientCore::drop(lease);
        server_.remove(lease);
    }

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(const std::string& /*key*/,
                                                          Waker& waker) override {
        return server_.subscribe(waker);
    }

    [[nodiscard]] Fault find_keys(std::string_view pattern, Span /*io_timeout*/,
                                  const std::stop_token& /*stop*/,
                                  std::set<std::string>& keys) override {
        return server_.find_keys(pattern, keys);
    }

private:
    FakeServer& server_; ///< The plan keeps it alive.
};

} // namespace redlock::detail
