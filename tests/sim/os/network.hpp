#pragma once

#include "sim/os/scheduler.hpp"
#include "sim/redis/servers.hpp"

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sim {

using redis::ServerId;

/// One TCP connection, from a process to a server.
struct Connection {
    struct Packet {
        enum class Kind { open, bytes, close, refuse };

        Kind kind;
        Time due;
        std::string bytes{};
    };

    /// What is on its way in one direction.
    struct Pipe {
        std::deque<Packet> packets{};
        Time stalled_until{};
    };

    redis::ConnectionId id = 0;
    Process* process = nullptr;
    ServerId server = 0;
    Duration latency{};
    Pipe up{};
    Pipe down{};
    bool accepted = false; ///< The server knows it.
    bool silent = false;

    // What the process sees.
    bool established = false;
    bool ended = false;
    bool closed = false;
    int error = 0;
    std::string received{};
};

/// Carries bytes between the processes and the servers. A fault lasts until the time that is stored
/// for it, and TCP then delivers what it has held back.
class Network {
public:
    /// The path between one process and one server.
    struct Link {
        Time up_cut_until{};
        Time down_cut_until{};
    };

    /// A server's machine.
    struct Machine {
        Time frozen_until{}; ///< Its kernel still accepts connections.
        Time cut_until{};
    };

    redis::Servers* servers = nullptr;
    std::vector<Machine> machines;
    std::map<std::pair<std::string, ServerId>, Link> links; ///< By the name of the process.
    /// Those that one end or the other still has.
    std::map<redis::ConnectionId, std::shared_ptr<Connection>> connections;
    Duration latency{}; ///< The longest that a healthy connection takes, one way.

    std::map<std::string, std::vector<ServerId>> names;
    Time names_slow_until{};
    Time names_fail_until{};

    /// No machine has this address, so a connection to it is never answered.
    static constexpr ServerId nowhere = 200;
    static std::string address_of(ServerId server);

    // The calls of a process.
    std::shared_ptr<Connection> open(Process& process, ServerId server);
    void send(const std::shared_ptr<Connection>& connection, std::string_view bytes);
    void close(const std::shared_ptr<Connection>& connection);

    // The calls of a server.
    void reply(redis::ConnectionId id, std::string_view bytes);
    void hang_up(redis::ConnectionId id);

    /// Both ends are told at once, and what was on its way is lost.
    void reset(Connection& connection);
    /// Nothing passes from now on, and the process is never told, as when a firewall forgets it.
    void silence(Connection& connection);

    /// Waits for a few packets of `process`, or of anyone, so that what the caller does next falls
    /// in the middle of a request. Returns the last one's connection, or null after `patience`.
    std::shared_ptr<Connection> await_traffic(const Process* process, Duration patience);

private:
    using Packet = Connection::Packet;

    void push(const std::shared_ptr<Connection>& connection, bool up, Packet::Kind kind,
              std::string_view bytes = {});
    void deliver_due(const std::shared_ptr<Connection>& connection, bool up);
    [[nodiscard]] Time blocked_until(const Connection& connection, bool up);
    void reach_server(const std::shared_ptr<Connection>& connection, const Packet& packet);
    static void reach_process(Connection& connection, const Packet& packet);
    void drop_at_server(Connection& connection);
    void note_traffic(const std::shared_ptr<Connection>& connection);

    redis::ConnectionId last_id_ = 0;
    std::shared_ptr<Connection> last_used_;
};

inline Network network;

} // namespace sim
