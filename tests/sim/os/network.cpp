#include "sim/os/network.hpp"

#include "sim/report.hpp"

#include <cerrno>

namespace sim {

std::string Network::address_of(ServerId server) { return text("10.0.0.", server + 1); }

std::shared_ptr<Connection> Network::open(Process& process, ServerId server) {
    auto connection =
        std::make_shared<Connection>(Connection{.id = ++last_id_,
                                                .process = &process,
                                                .server = server,
                                                .latency = spread(latency / 16, latency / 2)});
    trace("opens connection ", connection->id, " to server ", server);
    if (server < machines.size()) {
        connections.emplace(connection->id, connection);
        push(connection, true, Packet::Kind::open);
    }
    return connection;
}

void Network::send(const std::shared_ptr<Connection>& connection, std::string_view bytes) {
    trace("sends ", bytes.size(), " bytes on connection ", connection->id);
    add_to_digest(bytes);
    push(connection, true, Packet::Kind::bytes, bytes);
    note_traffic(connection);
}

void Network::close(const std::shared_ptr<Connection>& connection) {
    trace("closes connection ", connection->id);
    connection->closed = true;
    if (connection->silent) {
        --connection->process->trouble.lasting;
        connection->process->trouble.lose(now());
    } else if (connections.contains(connection->id)) {
        push(connection, true, Packet::Kind::close);
    }
}

void Network::reply(redis::ConnectionId id, std::string_view bytes) {
    if (const auto found = connections.find(id); found != connections.end()) {
        add_to_digest(bytes);
        push(found->second, false, Packet::Kind::bytes, bytes);
    }
}

void Network::hang_up(redis::ConnectionId id) {
    if (const auto found = connections.find(id); found != connections.end()) {
        found->second->accepted = false;
        push(found->second, false, Packet::Kind::close);
    }
}

void Network::reset(Connection& connection) {
    if (connection.silent) {
        return;
    }
    connection.process->trouble.lose(now());
    connection.error = ECONNRESET;
    connection.up.packets.clear();
    connection.down.packets.clear();
    wake_all(&connection.process->descriptors);
    drop_at_server(connection);
}

void Network::silence(Connection& connection) {
    if (!connection.closed && !connection.silent) {
        ++connection.process->trouble.lasting;
        connection.silent = true;
        connection.up.stalled_until = connection.down.stalled_until = never;
    }
}

std::shared_ptr<Connection> Network::await_traffic(const Process* process, Duration patience) {
    const Time deadline = now() + patience;
    for (int left = between(1, 8); left > 0; --left) {
        if (!wait(process != nullptr ? static_cast<const void*>(&process->trouble) : this,
                  deadline)) {
            return nullptr;
        }
    }
    return last_used_;
}

void Network::note_traffic(const std::shared_ptr<Connection>& connection) {
    last_used_ = connection;
    wake_all(this);
    wake_all(&connection->process->trouble);
}

void Network::push(const std::shared_ptr<Connection>& connection, bool up, Packet::Kind kind,
                   std::string_view bytes) {
    std::deque<Packet>& packets = (up ? connection->up : connection->down).packets;
    const bool idle = packets.empty();
    do {
        const bool split = bytes.size() > 1 && sometimes("split packets", 6);
        const std::size_t size = split ? 1 + roll(bytes.size() - 1) : bytes.size();
        packets.push_back({kind, now() + connection->latency + up_to(connection->latency),
                           std::string{bytes.substr(0, size)}});
        bytes.remove_prefix(size);
    } while (!bytes.empty());
    if (idle) {
        at(packets.front().due, [this, connection, up] { deliver_due(connection, up); });
    }
}

Time Network::blocked_until(const Connection& connection, bool up) {
    const Connection::Pipe& pipe = up ? connection.up : connection.down;
    const Link& link = links[{connection.process->name, connection.server}];
    const Machine& machine = machines[connection.server];
    const bool needs_server = up && pipe.packets.front().kind != Packet::Kind::open;
    return std::max({pipe.stalled_until, up ? link.up_cut_until : link.down_cut_until,
                     machine.cut_until, needs_server ? machine.frozen_until : Time{}});
}

void Network::deliver_due(const std::shared_ptr<Connection>& connection, bool up) {
    std::deque<Packet>& packets = (up ? connection->up : connection->down).packets;
    while (!packets.empty()) {
        // Connections that one fault has held up come free in any order.
        const Time blocked = blocked_until(*connection, up);
        const Time due = blocked > now() ? blocked + up_to(latency) : packets.front().due;
        if (due > now()) {
            at(due, [this, connection, up] { deliver_due(connection, up); });
            return;
        }
        const Packet packet = std::move(packets.front());
        packets.pop_front();
        up ? reach_server(connection, packet) : reach_process(*connection, packet);
        note_traffic(connection);
    }
}

void Network::reach_server(const std::shared_ptr<Connection>& connection, const Packet& packet) {
    if (packet.kind == Packet::Kind::open) {
        // The answer goes first, because a server that is full writes to a connection at once.
        const bool running = servers->running(connection->server);
        push(connection, false, running ? Packet::Kind::open : Packet::Kind::refuse);
        connection->accepted = running;
        if (running) {
            servers->connect(connection->server, connection->id);
        }
    } else if (packet.kind == Packet::Kind::close) {
        drop_at_server(*connection);
    } else if (connection->accepted) {
        reached<"a request runs after its connection was closed">(connection->closed);
        servers->receive(connection->id, packet.bytes);
    }
}

void Network::reach_process(Connection& connection, const Packet& packet) {
    switch (packet.kind) {
    case Packet::Kind::open: connection.established = true; break;
    case Packet::Kind::bytes: connection.received += packet.bytes; break;
    case Packet::Kind::close: connection.ended = true; break;
    case Packet::Kind::refuse: connection.error = ECONNREFUSED; break;
    }
    wake_all(&connection.process->descriptors);
}

void Network::drop_at_server(Connection& connection) {
    if (std::exchange(connection.accepted, false)) {
        servers->disconnect(connection.id);
    }
    connections.erase(connection.id);
}

} // namespace sim
