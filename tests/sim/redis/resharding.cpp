// How a Cluster is formed and changed: migrations, failovers and gossip.

#include "sim/redis/world.hpp"

#include <algorithm>

namespace sim::redis {
namespace {

void assign(SlotMap& map, unsigned slot, ServerId master) {
    if (slot + 1 < slot_count) {
        map.ranges.emplace(slot + 1, map.owner(slot + 1));
    }
    map.ranges[slot] = master;
}

Words keys_in(const Server& server, unsigned slot) {
    Words found;
    if (server.databases.contains(0)) {
        for (const auto& [key, entry] : server.databases.at(0)) {
            if (slot_of(key) == slot) {
                found.push_back(key);
            }
        }
    }
    return found;
}

/// Null unless the slot is migrating between two nodes that are running.
Server* target_of(World& world, const Server& source, unsigned slot) {
    const auto found = source.cluster->migrating.find(slot);
    if (found == source.cluster->migrating.end()) {
        return nullptr;
    }
    Server& target = world.servers[found->second];
    return source.running && target.running && !source.loading && !target.loading ? &target
                                                                                  : nullptr;
}

void move_key(World& world, Server& source, Server& target, const std::string& key) {
    world.trace(source, key + " migrates to server " + std::to_string(target.id));
    Step leaving{world, source, Cause::migration};
    Step arriving{world, target, Cause::migration};
    if (const Entry* const entry = leaving.find(0, key)) {
        // MIGRATE sends the time that is left, so the two clocks need not agree.
        Entry moved = *entry;
        if (moved.expires_at) {
            moved.expires_at = arriving.milliseconds +
                               std::max<std::int64_t>(*moved.expires_at - leaving.milliseconds, 1);
        }
        arriving.put(0, key, std::move(moved));
        leaving.put(0, key, std::nullopt);
    }
    leaving.finish();
    arriving.finish();
}

/// Replicas may have been attached with `replicate` since the configuration last changed.
void note_replicas(World& world) {
    auto& masters = world.newest_slots.masters;
    for (auto& [node, master] : masters) {
        const std::optional<ServerId> followed = world.servers[node].master;
        if (master == node && followed && masters.contains(*followed)) {
            master = masters.at(*followed);
        }
    }
}

void drop_keys_of_lost_slots(World& world, Server& server) {
    Step step{world, server, Cause::failover};
    for (const auto& [key, entry] : Keys{server.databases[0]}) {
        const unsigned slot = slot_of(key);
        if (server.cluster->map.owner(slot) != server.id &&
            !server.cluster->importing.contains(slot)) {
            step.put(0, key, std::nullopt);
        }
    }
    step.finish();
}

} // namespace

void Servers::form_cluster(const std::vector<ServerId>& masters) {
    SlotMap& map = world_->newest_slots;
    for (std::size_t index = 0; index < masters.size(); ++index) {
        map.ranges[static_cast<unsigned>(index * slot_count / masters.size())] = masters[index];
    }
    for (const Server& server : world_->servers) {
        const ServerId master = server.master.value_or(server.id);
        if (std::find(masters.begin(), masters.end(), master) != masters.end()) {
            map.masters[server.id] = master;
        }
    }
    for (const auto& [node, master] : map.masters) {
        world_->servers[node].cluster = {map};
    }
}

void Servers::add_node(ServerId node) {
    world_->newest_slots.masters[node] = node;
    note_replicas(*world_);
    world_->servers.at(node).cluster = {world_->newest_slots};
}

void Servers::forget_node(ServerId node) {
    world_->newest_slots.masters.erase(node);
    for (Server& server : world_->servers) {
        if (server.cluster) {
            server.cluster->map.masters.erase(node);
        }
    }
    Server& server = world_->servers.at(node);
    server.cluster = ClusterNode{};
    stop_following(*world_, server);
    Step step{*world_, server, Cause::failover};
    step.load({});
    step.finish();
}

ServerId Servers::owner(unsigned slot) const { return world_->newest_slots.owner(slot); }

void Servers::begin_migration(unsigned slot, ServerId target) {
    if (target == owner(slot)) {
        return;
    }
    gossip(owner(slot));
    gossip(target);
    Server& source = world_->servers[owner(slot)];
    if (source.cluster->migrating.emplace(slot, target).second) {
        world_->servers.at(target).cluster->importing.insert(slot);
        world_->trace(source, "slot " + std::to_string(slot) + " begins to migrate to server " +
                                  std::to_string(target));
    }
}

bool Servers::migrate_key(unsigned slot) {
    Server& source = world_->servers[owner(slot)];
    Server* const target = target_of(*world_, source, slot);
    const Words left = keys_in(source, slot);
    if (target == nullptr || left.empty()) {
        return false;
    }
    move_key(*world_, source, *target, left[world_->host.roll(left.size())]);
    return true;
}

bool Servers::finish_migration(unsigned slot) {
    Server& source = world_->servers[owner(slot)];
    Server* const target = target_of(*world_, source, slot);
    if (target == nullptr) {
        return false;
    }
    for (const std::string& key : keys_in(source, slot)) {
        move_key(*world_, source, *target, key);
    }
    world_->trace(*target, "owns slot " + std::to_string(slot));
    assign(world_->newest_slots, slot, target->id);
    gossip(target->id);
    return true;
}

void Servers::fail_over(ServerId replica) {
    note_replicas(*world_);
    SlotMap& map = world_->newest_slots;
    const ServerId old = map.masters.at(replica);
    if (old == replica) {
        return;
    }
    const auto succeed = [&](auto& owners) {
        for (auto& [what, owner] : owners) {
            owner = owner == old ? replica : owner;
        }
    };
    succeed(map.ranges);
    succeed(map.masters);
    for (Server& server : world_->servers) {
        if (server.cluster) {
            succeed(server.cluster->migrating);
        }
    }
    Server& successor = world_->servers[replica];
    successor.cluster->migrating = world_->servers[old].cluster->migrating;
    successor.cluster->importing = world_->servers[old].cluster->importing;
    stop_following(*world_, successor);
    gossip(replica);
}

void Servers::gossip(ServerId node) {
    note_replicas(*world_);
    const SlotMap& newest = world_->newest_slots;
    if (!newest.masters.contains(node)) {
        return;
    }
    Server& server = world_->servers[node];
    ClusterNode& state = *server.cluster;
    for (const auto& [channel, listeners] : Listeners{server.shard_channels}) {
        if (newest.owner(slot_of(channel)) != newest.masters.at(node)) {
            close_shard_channel(*world_, server, channel);
        }
    }
    state.map = newest;
    std::erase_if(state.migrating,
                  [&](const auto& migration) { return newest.owner(migration.first) != node; });
    std::erase_if(state.importing, [&](unsigned slot) { return newest.owner(slot) == node; });
    if (newest.masters.at(node) != node) {
        state.importing.clear();
        follow(*world_, server, newest.masters.at(node));
    } else {
        drop_keys_of_lost_slots(*world_, server);
    }
}

void Servers::set_cluster_down(ServerId node, bool down) {
    world_->servers.at(node).cluster->down = down;
}

} // namespace sim::redis
