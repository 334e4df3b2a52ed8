#pragma once

#include <redlock/detail/net/connection.hpp>
#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/socket.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

inline void log_in(Pipeline& pipeline, const Access& access) {
    const Command command = access.user.empty() ? Command{"AUTH", access.password}
                                                : Command{"AUTH", access.user, access.password};
    pipeline.greet(command, [&pipeline](Reply&& reply, const Fault& /*fault*/) {
        if (reply.type != Reply::Type::error) {
            return;
        }
        Fault fault = read_error(reply.text).fault;
        fault.cause = fault.transient() ? fault.cause : Cause::credentials;
        pipeline.fail(std::move(fault));
    });
}

inline void select_database(Pipeline& pipeline, int database) {
    const std::string number = std::to_string(database);
    pipeline.greet({"SELECT", number}, [&pipeline, number](Reply&& reply, const Fault& /*fault*/) {
        if (reply.type == Reply::Type::error) {
            const Fault fault = read_error(reply.text).fault;
            pipeline.fail({fault.cause, "database " + number + ": " + fault.text});
        }
    });
}

/// A server that will not give its run id stays known by its address alone.
inline void ask_identity(Connection& connection) {
    connection.pipeline().greet({"INFO", "server"}, [&connection](Reply&& reply, const Fault&) {
        if (const std::size_t start = reply.text.find("run_id:"); start != std::string::npos) {
            connection.identify(reply.text.substr(start, reply.text.find('\r', start) - start));
        }
    });
}

/// Starts a connection without waiting for it. A failure comes as the fault of its requests.
inline std::shared_ptr<Connection> dial(const Endpoint& endpoint, std::size_t failed_dials,
                                        Pipeline::Users users) {
    const Access& access = endpoint.access;
    std::unique_ptr<Stream> stream = std::make_unique<Socket>(endpoint, failed_dials);
    if (access.encryption && endpoint.address.port != 0) {
        stream = access.encryption->wrap(std::move(stream), endpoint.address.host);
    }
    auto connection = std::make_shared<Connection>(
        std::move(stream), endpoint.name, after(Clock::now(), access.connect_timeout), users);
    if (!access.password.empty() || !access.user.empty()) {
        log_in(connection->pipeline(), access);
    }
    if (access.database != 0) {
        select_database(connection->pipeline(), access.database);
    }
    if (access.identify) {
        ask_identity(*connection);
    }
    return connection;
}

} // namespace redlock::detail
