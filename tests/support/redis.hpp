#pragma once

#include "support/certificates.hpp"
#include "support/port.hpp"
#include "support/process.hpp"

#include <redlock/detail/net/resp.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace support {

using redlock::detail::Reply;
using Words = std::vector<std::string>;

struct ContextDeleter {
    void operator()(redisContext* context) const { ::redisFree(context); }
};
using Context = std::unique_ptr<redisContext, ContextDeleter>;

/// A hiredis context to a loopback port. It is in its error state if nothing listens there.
Context connect(int port);

/// Sends one command. A failed connection gives an error reply.
Reply command(redisContext* context, const Words& words);

/// What clients need to get in. With certificates, the TCP port speaks only TLS.
struct Security {
    std::string password{};
    std::shared_ptr<const Certificates> certificates{};
};

/// Where a server runs.
struct Host {
    std::string address = "127.0.0.1";
    std::function<void()> enter{}; ///< Moves the calling process there.
};

/// A real server on loopback, or on another `Host`, and on a Unix socket. It keeps nothing across
/// a restart. The program is $REDLOCK_TEST_SERVER, or redis-server.
class Redis {
public:
    /// `settings` are lines of redis.conf. One that starts with "sentinel" makes it a sentinel.
    explicit Redis(const Words& settings = {}, Security security = {}, Host host = {});

    [[nodiscard]] int port() const { return port_.number(); }
    [[nodiscard]] const std::string& host() const { return host_.address; }
    [[nodiscard]] std::string address() const { return host() + ':' + std::to_string(port()); }
    [[nodiscard]] std::string socket() const { return directory_ / "socket"; }
    /// With the scheme and the password that it needs.
    [[nodiscard]] std::string url() const;
    [[nodiscard]] const Security& security() const { return security_; }
    [[nodiscard]] Process& process() { return *process_; }

    /// A logged-in context: over TCP or, if that speaks TLS, the Unix socket.
    [[nodiscard]] Context context() const;

    /// Sends one command on a connection of its own.
    Reply operator()(const Words& words) const;

    /// One field of INFO, or nothing.
    [[nodiscard]] std::string info(const std::string& field) const;
    /// How often it has run `command`, which is in lower case.
    [[nodiscard]] long calls(const std::string& command) const;
    /// Every channel that has a subscriber, of either kind.
    [[nodiscard]] std::size_t channels() const;

    /// Starts it, if it is not running, and waits until it answers.
    void start();
    void kill() { process_->kill(); }
    void restart();
    void freeze() { process_->freeze(); }
    void resume() { process_->resume(); }

private:
    [[nodiscard]] Context log_in(Context context) const;

    Scratch directory_;
    Port port_;
    Security security_;
    Host host_;
    bool sentinel_ = false;
    std::optional<Process> process_;
};

} // namespace support
