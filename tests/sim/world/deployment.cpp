#include "sim/world/deployment.hpp"

#include "sim/check/keys.hpp"
#include "sim/report.hpp"

namespace sim {

Duration ServerClock::read() const { return offset + now() + now() / 1000 * drift / 1000; }

Time ServerClock::when(Duration reading) const {
    const Duration elapsed = reading - offset;
    const std::int64_t rate = 1'000'000 + drift;
    return elapsed - elapsed / rate * drift - elapsed % rate * drift / rate;
}

Deployment::Deployment() : password{plan.has_password ? "secret-0" : ""} {
    network.servers = &servers;
    clocks_differ = weight_of("clocks that differ") >= 3;
    for (std::size_t group = 0; group < static_cast<std::size_t>(plan.masters); ++group) {
        masters.push_back(add(group, false));
    }
    for (const ServerId master : masters) {
        for (int count = 0; count < plan.replicas; ++count) {
            servers.replicate(add(master, false), master);
        }
    }
    if (plan.topology == Topology::sentinel) {
        sentinels = {add(0, true), add(0, true), add(0, true)};
        servers.monitor(master_name, masters.front(), sentinels);
    } else if (plan.topology == Topology::cluster) {
        servers.form_cluster(masters);
    }
    network.names[primary_name] = {masters.front()};
}

ServerId Deployment::add(std::size_t group, bool sentinel) {
    const ServerId server = nodes.size();
    Node& node = nodes.emplace_back(Node{.group = group});
    if (clocks_differ) {
        // The manual allows for rates that differ by a hundredth.
        node.clock.drift = one_of({-9'900, 9'900, between(-9'900, 9'900)});
        node.clock.offset += spread(1ms, 10s) * one_of({-1, 0, 1});
    }
    network.machines.emplace_back();
    network.names[text("server", server, ".test")] = {server};
    redis::Settings settings{.host = Network::address_of(server),
                             .port = sentinel ? 26379 : 6379,
                             .version = plan.version,
                             .password = sentinel ? "" : password,
                             .sentinel = sentinel};
    if (!plan.has_pubsub) {
        settings.denied = {"publish", "spublish", "subscribe", "ssubscribe"};
    } else if (!plan.has_tracking) {
        settings.denied = {"client"};
    }
    return servers.add(std::move(settings));
}

ServerId Deployment::home_of(std::string_view key) const {
    return plan.topology == Topology::cluster ? servers.owner(redis::slot_of(key))
                                              : masters.front();
}

bool Deployment::is_true_master(ServerId server) const {
    return std::find(masters.begin(), masters.end(), server) != masters.end();
}

std::vector<ServerId> Deployment::replicas_of(ServerId master) const {
    std::vector<ServerId> replicas;
    for (ServerId server = 0; server < data_servers(); ++server) {
        if (server != master && nodes[server].group == nodes[master].group &&
            !nodes[server].forgotten) {
            replicas.push_back(server);
        }
    }
    return replicas;
}

std::string Deployment::address_of(ServerId server) {
    return text(plan.uses_names ? text("server", server, ".test") : Network::address_of(server),
                ":", servers.settings(server).port);
}

std::int64_t Deployment::wall_clock(ServerId server) { return nodes[server].clock.read() / 1us; }

void Deployment::after(ServerId server, std::int64_t microseconds, std::function<void()> then) {
    at(now() + std::max<std::int64_t>(microseconds, 1) * 1us,
       [this, server, then = std::move(then)] { run_unless_frozen(server, then); });
}

void Deployment::run_unless_frozen(ServerId server, std::function<void()> action) {
    if (const Time thaw = network.machines[server].frozen_until; thaw > now()) {
        at(thaw, [this, server, action = std::move(action)] { run_unless_frozen(server, action); });
    } else {
        action();
    }
}

void Deployment::send(redis::ConnectionId connection, std::string_view bytes) {
    network.reply(connection, bytes);
}

void Deployment::carry(ServerId from, ServerId to, std::function<void()> arrive) {
    auto& messages = in_transit_[{from, to}];
    messages.emplace_back(now() + up_to(network.latency), std::move(arrive));
    if (messages.size() == 1) {
        at(messages.front().first, [this, from, to] { deliver_next(from, to); });
    }
}

void Deployment::deliver_next(ServerId from, ServerId to) {
    for (auto& messages = in_transit_[{from, to}]; !messages.empty(); messages.pop_front()) {
        const Time due = std::max({messages.front().first, nodes[to].lagging_until,
                                   network.machines[from].cut_until, network.machines[to].cut_until,
                                   network.machines[to].frozen_until});
        if (due > now()) {
            at(due, [this, from, to] { deliver_next(from, to); });
            return;
        }
        messages.front().second();
    }
}

void Deployment::changed(const redis::Change& change) { check::on_change(change); }

void Deployment::executed(ServerId /*server*/, redis::ConnectionId /*connection*/,
                          const redis::Words& words, const redis::Reply& reply) {
    if (reply.type == redis::Reply::Type::error) {
        reached<"a server answers MOVED">(reply.text.starts_with("MOVED"));
        reached<"a server answers ASK">(reply.text.starts_with("ASK"));
        reached<"a server answers TRYAGAIN">(reply.text.starts_with("TRYAGAIN"));
        reached<"a server answers READONLY">(reply.text.starts_with("READONLY"));
        reached<"a server answers LOADING">(reply.text.starts_with("LOADING"));
        reached<"a server answers WRONGPASS">(reply.text.starts_with("WRONGPASS"));
    }
    check::on_command(words);
}

bool Deployment::tracing() const { return sim::tracing; }

void Deployment::trace(ServerId server, std::string_view line) {
    const Inspection not_by_a_thread;
    sim::trace("server ", server, ": ", line);
}

} // namespace sim
