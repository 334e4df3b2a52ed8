// What a Cluster node answers, by its own map of the slots.

#include "sim/redis/commands.hpp"

#include <algorithm>

namespace sim::redis {
namespace {

Reply node_row(const Server& node, const Server& asked) {
    Reply row = array({text(node.settings.host), number(node.settings.port), text(node.name())});
    if (!asked.is(Version::v6_2)) {
        row.items.push_back(array({}));
    }
    return row;
}

Reply slots(const Call& call) {
    const SlotMap& map = call.server().cluster->map;
    const auto& servers = call.world().servers;
    Reply rows = array({});
    for (auto range = map.ranges.begin(); range != map.ranges.end();) {
        const auto [first, owner] = *range;
        while (range != map.ranges.end() && range->second == owner) {
            ++range;
        }
        const unsigned end = range == map.ranges.end() ? slot_count : range->first;
        Reply row =
            array({number(first), number(end - 1), node_row(servers[owner], call.server())});
        for (const auto& [node, master] : map.masters) {
            if (master == owner && node != owner) {
                row.items.push_back(node_row(servers[node], call.server()));
            }
        }
        rows.items.push_back(std::move(row));
    }
    return rows;
}

} // namespace

unsigned slot_of(std::string_view key) {
    const std::size_t open = key.find('{');
    const std::size_t close = key.find('}', open);
    if (close != std::string_view::npos && close > open + 1) {
        key = key.substr(open + 1, close - open - 1);
    }
    unsigned crc = 0;
    for (const char byte : key) {
        crc ^= unsigned{static_cast<unsigned char>(byte)} << 8U;
        for (int bit = 0; bit < 8; ++bit) {
            crc = crc << 1U ^ ((crc & 0x8000U) != 0 ? 0x1021U : 0U);
        }
    }
    return crc % slot_count;
}

std::optional<Redirect> redirect(Step& step, const Client& client, const Words& names,
                                 bool channels) {
    if (names.empty()) {
        return std::nullopt;
    }
    const Server& server = step.server;
    const ClusterNode& node = *server.cluster;
    const unsigned slot = slot_of(names.front());
    if (node.map.ranges.empty()) {
        return Redirect{Redirect::Kind::down, "CLUSTERDOWN Hash slot not served"};
    }
    if (std::any_of(names.begin() + 1, names.end(),
                    [slot](const std::string& name) { return slot_of(name) != slot; })) {
        return Redirect{Redirect::Kind::cross_slot,
                        "CROSSSLOT Keys in request don't hash to the same slot"};
    }
    if (node.down && !channels) {
        return Redirect{Redirect::Kind::down, "CLUSTERDOWN The cluster is down"};
    }
    const ServerId owner = node.map.owner(slot);
    const auto place = [&](ServerId other) {
        const Settings& settings = step.world.servers[other].settings;
        return std::to_string(slot) + ' ' + settings.host + ':' + std::to_string(settings.port);
    };
    const bool migrating = owner == server.id && node.migrating.contains(slot);
    const bool invited = node.importing.contains(slot) && client.asking;
    if ((migrating || invited) && !channels) {
        const Names keys{names.begin(), names.end()};
        const auto missing = std::count_if(keys.begin(), keys.end(), [&](const std::string& key) {
            const Entry* const entry = stored(server, 0, key);
            // Before Redis 7.2, this look removes a key whose time is over.
            return server.is(Version::v8) ? entry == nullptr || is_over(*entry, step.milliseconds)
                                          : step.find(0, key) == nullptr;
        });
        if (missing > 0 && migrating && (missing == std::ssize(keys) || server.is(Version::v6_2))) {
            return Redirect{Redirect::Kind::ask, "ASK " + place(node.migrating.at(slot))};
        }
        if (missing > 0 && keys.size() > 1) {
            return Redirect{Redirect::Kind::try_again,
                            "TRYAGAIN Multiple keys request during rehashing of slot"};
        }
    }
    if (owner == server.id || invited || (channels && server.master == owner)) {
        return std::nullopt;
    }
    return Redirect{Redirect::Kind::moved, "MOVED " + place(owner)};
}

void broadcast(World& world, const Server& origin, const Message& message) {
    for (const auto& [node, master] : origin.cluster->map.masters) {
        if (node != origin.id &&
            (!message.sharded || master == origin.master.value_or(origin.id))) {
            Server& target = world.servers[node];
            world.host.carry(origin.id, node, [&world, &target, run = target.run, message] {
                if (target.run == run) {
                    deliver(world, target, message);
                }
            });
        }
    }
}

Reply cluster_command(const Call& call) {
    if (!call.server().cluster) {
        throw Refusal{no_cluster};
    }
    if (call.keyword(1) == "keyslot" && call.words.size() == 3) {
        return number(slot_of(call.words[2]));
    }
    if (call.keyword(1) != "slots") {
        throw call.unknown_subcommand();
    }
    return slots(call);
}

} // namespace sim::redis
