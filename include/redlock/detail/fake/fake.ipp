#pragma once

#include <redlock/detail/fake/client.hpp>
#include <redlock/testing.hpp>

/// client.hpp cannot befriend `testing::Fake`: under `using namespace redlock`, that namespace
/// would make GoogleTest's `testing` ambiguous in programs that never asked for it.
struct redlock::detail::ClientAccess {
    static Client make(std::shared_ptr<Backend> core) noexcept {
        return Client{std::in_place, std::move(core)};
    }
};

namespace redlock::testing {

Fake::Fake() : server_{std::make_shared<detail::FakeServer>()} {}

Client Fake::client(const ClientOptions& options) const {
    ClientOptions lazy = options;
    lazy.lazy = true;
    return detail::ClientAccess::make(std::make_shared<detail::FakeClient>(server_, lazy));
}

void Fake::lose(std::string_view key) const {
    const std::shared_ptr<detail::FakeServer> server = server_; // A callback may destroy `this`.
    server->lose(key);
}

void Fake::set_reachable(bool reachable) const noexcept { server_->reachable = reachable; }

} // namespace redlock::testing
