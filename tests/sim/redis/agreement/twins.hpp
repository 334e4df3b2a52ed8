#pragma once

#include "sim/redis/agreement/clock.hpp"
#include "sim/redis/resp.hpp"
#include "sim/redis/servers.hpp"
#include "support/deployment.hpp"

#include <deque>
#include <list>

/// Puts the same commands to the model and to real servers, and compares all that they send.
namespace agreement {

using sim::redis::Reply;
using sim::redis::ServerId;
using sim::redis::Version;
using sim::redis::Words;

/// The version of $REDLOCK_TEST_SERVER.
Version real_version();

/// One connection to a real server, and one to its model.
struct Link {
    ServerId server = 0;
    sim::redis::ConnectionId id = 0; ///< On server 0, this is also the real one's CLIENT ID.
    support::Context context{};
    sim::redis::Reader from_real{};
    sim::redis::Reader from_model{};
    bool closed = false; ///< The model has hung up.
};

/// Real servers, each with its model, on one clock. Its members throw at the first difference.
class Twins : private sim::redis::Host {
public:
    Twins();

    /// Where real servers must run, and what they must be told, to be paired.
    [[nodiscard]] support::Placement placement() const;
    /// Starts a real server, and pairs it.
    ServerId start(const Words& settings = {}, const support::Security& security = {});
    /// Gives a real server a model. From then on, both remove a key only when it is read.
    ServerId pair(support::Redis& server, bool sentinel = false);
    [[nodiscard]] support::Redis& real(ServerId server) const { return *real_.at(server); }
    [[nodiscard]] std::size_t size() const { return real_.size(); }

    Link& connect(ServerId server);
    void disconnect(Link& link);
    /// Sends a command to both, and compares what every link gets. Returns the reply.
    Reply say(Link& link, const Words& words);
    /// Sends a command to both, and leaves the comparison to a later call.
    void send_to_both(Link& link, const Words& words);
    /// Sends a command to both, and returns the model's reply and the real one, uncompared.
    std::pair<Reply, Reply> ask(Link& link, const Words& words);
    /// Delivers the model's messages between servers, and compares what every link has got.
    void settle();
    /// Shows that no real server has sent more than its model.
    void check_silence();

    /// While a server is frozen, nothing reaches it.
    void freeze(ServerId server);
    void resume(ServerId server);
    /// Moves the clock on, and runs the model's timers that are then due.
    void run_timers(std::int64_t microseconds);

    sim::redis::Servers model{*this};

private:
    support::Scratch directory_;

public:
    SharedClock& clock;

private:
    struct Delivery {
        ServerId to;
        std::function<void()> arrive;
    };

    std::int64_t wall_clock(ServerId /*server*/) override { return clock.now(); }
    void after(ServerId server, std::int64_t microseconds, std::function<void()> then) override;
    std::uint64_t roll(std::uint64_t /*bound*/) override { return 0; }
    void send(sim::redis::ConnectionId connection, std::string_view bytes) override;
    void hang_up(sim::redis::ConnectionId connection) override;
    void carry(ServerId from, ServerId to, std::function<void()> arrive) override;
    void executed(ServerId server, sim::redis::ConnectionId connection, const Words& words,
                  const Reply& reply) override;
    [[nodiscard]] bool tracing() const override { return true; }
    void trace(ServerId server, std::string_view line) override;

    Link& link_of(sim::redis::ConnectionId connection);
    void compare(Link& link);
    [[noreturn]] void differ(const Link& link, const std::string& modelled,
                             const std::string& real) const;

    std::list<support::Redis> owned_;
    std::vector<support::Redis*> real_;
    std::list<Link> links_;
    std::deque<Delivery> deliveries_;
    std::multimap<std::int64_t, std::function<void()>> timers_;
    std::set<ServerId> frozen_;
    std::deque<std::string> recent_;
    Reply last_reply_;
};

} // namespace agreement
