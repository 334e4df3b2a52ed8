#pragma once

#include <redlock/client.hpp>
#include <redlock/detail/runtime/client_core.hpp>

namespace redlock {

Client::Client(std::string_view url, const ClientOptions& options)
    : server_{std::make_shared<detail::ClientCore>(detail::plan_for(url, options), options)} {}

Client Client::quorum(const std::vector<std::string>& urls, const ClientOptions& options) {
    return Client{std::in_place, std::make_shared<detail::ClientCore>(
                                     detail::plan_for_quorum(urls, options), options)};
}

Stats Client::stats() const { return detail::ClientCore::of(*server_.backend).here().stats(); }

void Client::shut_down(detail::Span grace) const {
    const std::shared_ptr<detail::Backend> core = server_.backend; // A callback may destroy `this`.
    detail::ClientCore::of(*core).here().shut_down(grace);
}

} // namespace redlock
