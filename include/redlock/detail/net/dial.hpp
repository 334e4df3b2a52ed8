#pragma once

#include <redlock/detail/net/connection.hpp>
#include <redlock/detail/net/endpoint_report.hpp>
#include <redlock/detail/net/login.hpp>
#include <redlock/detail/net/socket.hpp>
#include <redlock/detail/os/share.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

template <class = void> void select_database(Pipeline& pipeline, int database) {
    const std::string number = std::to_string(database);
    pipeline.greet({"SELECT", number}, [&pipeline, number](Reply&& reply, const Fault& /*fault*/) {
        if (reply.type == Reply::Type::error) {
            const Fault fault = read_error(reply.text).fault;
            pipeline.fail({fault.cause, "database " + number + ": " + fault.text});
        }
    });
}

/// A server that will not give its run id stays known by its address alone.
template <class = void> void ask_identity(Connection& connection) {
    connection.pipeline().greet({"INFO", "server"}, [&connection](Reply&& reply, const Fault&) {
        if (contains(reply.text, "_mode:sentinel")) {
            connection.pipeline().fail({Cause::other, std::string{server_errors::is_a_sentinel}});
        } else if (const std::size_t start = reply.text.find("run_id:");
                   start != std::string::npos) {
            connection.identify(reply.text.substr(start, reply.text.find('\r', start) - start));
        }
    });
}

/// A replica can be set to take writes, so a server that sentinels name is asked for its role.
/// HELLO tells it as ROLE does, and no ACL can forbid HELLO.
template <class = void> void insist_on_master(Pipeline& pipeline) {
    pipeline.greet({"HELLO"}, [&pipeline](Reply&& reply, const Fault& /*fault*/) {
        if (reply.field("role").text == "replica") {
            pipeline.fail(
                {Cause::unready, "the sentinels name it as the master, but it is a replica"});
        }
    });
}

/// What a new connection sends after its login.
template <class = void> void greet(Connection& connection, const ConnectionConfig& config) {
    if (config.database != 0) {
        select_database(connection.pipeline(), config.database);
    }
    if (config.expect_master) {
        insist_on_master(connection.pipeline());
    }
    if (config.identify) {
        ask_identity(connection);
    }
}

/// Starts a connection without waiting for it. A failure comes as the fault of its requests.
template <class = void>
std::shared_ptr<Connection> dial(const Node& node, Pipeline::Users users,
                                 ConnectionObserver* observer = nullptr, bool replacement = false) {
    const ConnectionConfig& config = node->config;
    std::unique_ptr<Stream> stream = std::make_unique<Socket<>>(node);
    if (config.encryption && node->address.port != 0) {
        stream = config.encryption->wrap(std::move(stream), config.must_verify);
    }
    auto connection = share<Connection>(std::move(stream), node->name,
                                        after(Clock::now(), node->config.connect_timeout), users,
                                        node->config.commands);
    connection->pipeline().report_to(
        std::make_unique<EndpointReport<>>(node, connection->pipeline(), observer, replacement));
    connection->pipeline().greet_with([&dialled = *connection, node, login = Login<>{}]() mutable {
        const BlockingCall* const awaited = login.advance(dialled.pipeline(), *node);
        if (awaited == nullptr) {
            greet(dialled, node->config);
        }
        return awaited;
    });
    return connection;
}

} // namespace redlock::detail
