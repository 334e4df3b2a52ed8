#pragma once

#include <redlock/client.hpp>
#include <redlock/detail/check/checker.hpp>
#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/client/client_core.hpp>
#include <redlock/detail/runtime/client/list_locks.hpp>

namespace redlock {

template <class T>
detail::ClientBase<T>::ClientBase(std::string_view url, const ClientOptions& options)
    : server_{share<ClientCore<>>(plan_for(url, options), options)} {}

template <class T>
Client detail::ClientBase<T>::quorum(const std::vector<std::string>& urls,
                                     const ClientOptions& options) {
    return Client{std::in_place, share<ClientCore<>>(plan_for_quorum(urls, options), options)};
}

template <class T>
std::vector<ListedLock> detail::ClientBase<T>::list(std::string_view pattern) const {
    return LockLister<>{ClientCore<>::of(*server_.backend), pattern}.run();
}

template <class T>
std::vector<Finding> detail::ClientBase<T>::check(const Options& options,
                                                  std::string_view key) const {
    auto& core = ClientCore<>::of(*server_.backend);
    Options settled = options;
    settled.waiting = options.waiting == Waiting::automatic ? core.waiting : options.waiting;
    const LockConfig config{key.empty() ? "redlock" : std::string{key}, Kind::exclusive(), settled,
                            core.topology};
    const Plan& plan = core.plan();
    if (core.here().shutdown.stop_requested()) {
        return {{Finding::Severity::error, plan.name, shut_down_text, "Make a new one."}};
    }
    const Time found_by = after(Clock::now(), plan.connect_timeout);
    const Time deadline = config.io_deadline(after(found_by, plan.connect_timeout));
    const auto send = [&core](const Command& words, Time by) {
        Exchange exchange{{.words = words, .vote_rule = VoteRule::survey}, by};
        core.send({&exchange, 1}, nullptr);
        return std::move(exchange.result);
    };
    // A request brings what the Client knows of its servers up to date.
    const Fault unfound = send({"PING"}, found_by).fault;
    Checker<> checker{core.here().router->inventory(),
                      plan.name,
                      {.replicas = config.replicas,
                       .wakes = config.queued,
                       .key = config.key,
                       .own_key = !key.empty(),
                       .ttl = config.ttl,
                       .io_timeout = config.io_timeout}};
    return checker.run(unfound, deadline, send);
}

Stats Client::stats() const { return server_.backend->client()->stats(); }

void Client::shut_down(detail::Duration grace) const {
    const std::shared_ptr<detail::Backend> core = server_.backend; // A callback may destroy `this`.
    core->client()->shut_down(grace);
}

#ifdef REDLOCK_SEPARATE_COMPILATION
template class detail::ClientBase<>;
#endif

} // namespace redlock
