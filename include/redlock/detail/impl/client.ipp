#pragma once

#include <redlock/client.hpp>
#include <redlock/detail/check/checker.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>
#include <redlock/detail/runtime/client/list_locks.hpp>

namespace redlock {

Client::Client(std::string_view url, const ClientOptions& options)
    : server_{std::make_shared<detail::ClientCore>(detail::plan_for(url, options), options)} {}

Client Client::quorum(const std::vector<std::string>& urls, const ClientOptions& options) {
    return Client{std::in_place, std::make_shared<detail::ClientCore>(
                                     detail::plan_for_quorum(urls, options), options)};
}

Stats Client::stats() const { return detail::ClientCore::of(*server_.backend).here().stats(); }

void Client::shut_down(detail::Duration grace) const {
    const std::shared_ptr<detail::Backend> core = server_.backend; // A callback may destroy `this`.
    detail::ClientCore::of(*core).here().shut_down(grace);
}

std::vector<ListedLock> Client::list(std::string_view pattern) const {
    return detail::LockLister{detail::ClientCore::of(*server_.backend), pattern}.run();
}

std::vector<Finding> Client::check(const Options& options, std::string_view key) const {
    auto& core = detail::ClientCore::of(*server_.backend);
    Options settled = options;
    settled.waiting = options.waiting == Waiting::automatic ? core.waiting : options.waiting;
    const detail::LockConfig config{key.empty() ? "redlock" : std::string{key},
                                    detail::Kind::exclusive(), settled, core.topology};
    const detail::Plan& plan = core.plan();
    if (core.here().shutdown.stop_requested()) {
        return {{Finding::Severity::error, plan.name, detail::shut_down_text, "Make a new one."}};
    }
    const detail::Time found_by = detail::after(detail::Clock::now(), plan.connect_timeout);
    const detail::Time deadline = config.io_deadline(detail::after(found_by, plan.connect_timeout));
    const auto send = [&core](const detail::Command& words, detail::Time by) {
        detail::Exchange exchange{{.words = words, .vote_rule = detail::VoteRule::survey}, by};
        core.send({&exchange, 1}, nullptr);
        return std::move(exchange.result);
    };
    // A request brings what the Client knows of its servers up to date.
    const detail::Fault unfound = send({"PING"}, found_by).fault;
    detail::Checker checker{core.here().router->inventory(),
                            plan.name,
                            {.replicas = config.replicas,
                             .wakes = config.queued,
                             .key = config.key,
                             .own_key = !key.empty(),
                             .ttl = config.ttl,
                             .io_timeout = config.io_timeout}};
    return checker.run(unfound, deadline, send);
}

} // namespace redlock
