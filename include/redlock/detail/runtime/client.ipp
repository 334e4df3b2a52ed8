#pragma once

#include <redlock/client.hpp>
#include <redlock/detail/runtime/client_core.hpp>

namespace redlock {

Client::Client(std::string_view url, const ClientOptions& options)
    : server_{std::make_shared<detail::ClientCore>(detail::plan_for(url, options))} {}

Client Client::quorum(const std::vector<std::string>& urls, const ClientOptions& options) {
    return Client{std::in_place,
                  std::make_shared<detail::ClientCore>(detail::plan_for_quorum(urls, options))};
}

} // namespace redlock
