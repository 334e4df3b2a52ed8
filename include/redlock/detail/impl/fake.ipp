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
    const auto link = std::make_shared<detail::FakeLink>();
    const auto core = std::make_shared<detail::FakeClient>(server_, link, lazy);
    server_->enrol(core, link);
    return detail::ClientAccess::make(core);
}

void Fake::lose(std::string_view key) const {
    const std::shared_ptr<detail::FakeServer> server = server_; // A callback may destroy `this`.
    server->lose(key);
}

void Fake::set_reachable(bool reachable) const noexcept { server_->reachable = reachable; }

void Fake::cut_off(const Client& client) const {
    server_->link_of(detail::Server{client}.backend).cut_off = true;
}

void Fake::reconnect(const Client& client) const {
    server_->link_of(detail::Server{client}.backend).cut_off = false;
}

void Fake::advance_by(detail::Duration span) const {
    const std::shared_ptr<detail::FakeServer> server = server_; // A callback may destroy `this`.
    server->advance(std::min<detail::Duration>(span, std::chrono::years{2}));
}

std::vector<std::vector<std::string>> Fake::writes() const { return server_->writes(); }

} // namespace redlock::testing
