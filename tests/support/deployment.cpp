#include "support/deployment.hpp"

#include "support/wait.hpp"

#include <algorithm>
#include <stdexcept>

namespace support {

namespace {

std::vector<Redis*> pointers(const std::vector<std::unique_ptr<Redis>>& owned) {
    std::vector<Redis*> all;
    all.reserve(owned.size());
    for (const auto& server : owned) {
        all.push_back(server.get());
    }
    return all;
}

bool has(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

int occurrences(const std::string& text, const std::string& part) {
    int count = 0;
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) {
        ++count;
    }
    return count;
}

std::string id_of(const Redis& node) { return node({"CLUSTER", "MYID"}).text; }

std::string slot_text(const Redis& node, const std::string& key) {
    return std::to_string(node({"CLUSTER", "KEYSLOT", key}).number);
}

Reply require(const Redis& server, const Words& words) {
    Reply reply = server(words);
    if (reply.type == Reply::Type::error) {
        throw std::runtime_error{words[0] + ' ' + words[1] + ": " + reply.text};
    }
    return reply;
}

} // namespace

Deployment::Deployment(Shape shape, const Security& security, int failover_ms, Placement placement)
    : shape_{shape}, security_{security}, placement_{std::move(placement)} {
    if (shape == Shape::cluster) {
        form_cluster(failover_ms);
    } else if (shape == Shape::sentinel) {
        form_sentinels(failover_ms);
    } else {
        while (servers_.size() < (shape == Shape::quorum ? 5U : 1U)) {
            servers_.push_back(place({}, security));
        }
    }
    heal();
}

std::unique_ptr<Redis> Deployment::place(Words settings, const Security& security) const {
    settings.insert(settings.end(), placement_.settings.begin(), placement_.settings.end());
    return std::make_unique<Redis>(settings, security, placement_.next_host());
}

int Deployment::replicas() const {
    return shape_ == Shape::sentinel  ? placement_.sentinel_replicas
           : shape_ == Shape::cluster ? 1
                                      : 0;
}

void Deployment::form_cluster(int failover_ms) {
    // Nodes gossip at half the timeout, so a short one forms the Cluster quickly.
    for (int index = 0; index < 6; ++index) {
        servers_.push_back(
            place(Words{"cluster-enabled yes", "cluster-node-timeout 1000",
                        "cluster-replica-no-failover yes", "cluster-require-full-coverage no",
                        "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no"},
                  security_));
        Redis& node = *servers_.back();
        by_node_id_[id_of(node)] = &node;
        require(node, {"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(index + 1)});
        if (index < 3) {
            Words words{"CLUSTER", "ADDSLOTS"};
            for (int slot = index * 16384 / 3; slot < (index + 1) * 16384 / 3; ++slot) {
                words.push_back(std::to_string(slot));
            }
            require(node, words);
        }
        for (std::size_t other = 0; other + 1 < servers_.size(); ++other) {
            require(node, {"CLUSTER", "MEET", servers_[other]->host(),
                           std::to_string(servers_[other]->port())});
        }
    }
    for (std::size_t index = 0; index < 3; ++index) {
        const Words replicate{"CLUSTER", "REPLICATE", id_of(*servers_[index])};
        wait_for("a replica to meet its master",
                 [&] { return (*servers_[index + 3])(replicate).text == "OK"; });
    }
    heal();
    for (const auto& node : servers_) {
        require(*node, {"CONFIG", "SET", "cluster-node-timeout", std::to_string(failover_ms)});
        require(*node, {"CONFIG", "SET", "cluster-replica-no-failover", "no"});
        require(*node, {"CONFIG", "REWRITE"});
    }
}

void Deployment::form_sentinels(int failover_ms) {
    servers_.push_back(place({}, security_));
    const std::string master = servers_[0]->host() + ' ' + std::to_string(servers_[0]->port());
    while (std::ssize(servers_) <= replicas()) {
        servers_.push_back(place({"replicaof " + master}, security_));
        wait_for("a replica", [&] { return servers_.back()->info("master_link_status") == "up"; });
    }
    Words settings{"sentinel monitor mymaster " + master + " 2",
                   "sentinel down-after-milliseconds mymaster " + std::to_string(failover_ms),
                   "sentinel failover-timeout mymaster 3000"};
    if (!security_.password.empty()) {
        settings.push_back("sentinel auth-pass mymaster " + security_.password);
    }
    while (sentinels_.size() < 3) {
        sentinels_.push_back(
            place(settings, Security{sentinel_password(), security_.certificates}));
    }
}

std::string Deployment::sentinel_password() const {
    return security_.password.empty() ? "" : "watch" + security_.password;
}

Words Deployment::urls() const {
    if (shape_ == Shape::sentinel) {
        std::string url = servers_[0]->url();
        url.erase(url.size() - servers_[0]->address().size()).insert(url.find("://"), "+sentinel");
        return {url + sentinels_[0]->address() + ',' + sentinels_[1]->address() + ',' +
                sentinels_[2]->address() + "/mymaster"};
    }
    Words all;
    for (std::size_t index = 0; index < (shape_ == Shape::quorum ? servers_.size() : 1); ++index) {
        all.push_back(servers_[index]->url());
    }
    return all;
}

std::vector<Redis*> Deployment::servers() const { return pointers(servers_); }
std::vector<Redis*> Deployment::sentinels() const { return pointers(sentinels_); }

Redis* Deployment::at_port(long port) const {
    for (const auto& server : servers_) {
        if (server->port() == port) {
            return server.get();
        }
    }
    throw std::runtime_error{"no server has port " + std::to_string(port)};
}

/// A node or sentinel that can be asked who is master.
Redis& Deployment::witness() const {
    for (const auto& server : shape_ == Shape::sentinel ? sentinels_ : servers_) {
        if (server->process().running() && !server->process().frozen()) {
            return *server;
        }
    }
    throw std::runtime_error{"no server is running"};
}

std::vector<Redis*> Deployment::masters_of(const std::string& key) const {
    if (shape_ == Shape::sentinel) {
        const Reply master = witness()({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"});
        return {at_port(std::stol(master[1].text))};
    }
    if (shape_ != Shape::cluster) {
        return servers();
    }
    const long slot = std::stol(slot_text(witness(), key));
    for (const Reply& range : witness()({"CLUSTER", "SLOTS"}).items) {
        if (range[0].number <= slot && slot <= range[1].number) {
            return {by_node_id_.at(range[2][2].text)};
        }
    }
    throw std::runtime_error{"no master has slot " + std::to_string(slot)};
}

bool Deployment::healthy() const {
    std::size_t masters = 0;
    for (const auto& server : servers_) {
        const bool is_master = server->info("role") == "master";
        masters += is_master ? 1 : 0;
        if (is_master ? replicas() > 0 && occurrences((*server)({"INFO", "replication"}).text,
                                                      "state=online") < replicas()
                      : server->info("master_link_status") != "up") {
            return false;
        }
        if (shape_ == Shape::cluster) {
            const std::string nodes = (*server)({"CLUSTER", "NODES"}).text;
            const std::string state = (*server)({"CLUSTER", "INFO"}).text;
            if (!has(state, "cluster_state:ok") || !has(state, "cluster_slots_ok:16384") ||
                occurrences(nodes, "master") != 3 || occurrences(nodes, "slave") != 3 ||
                has(nodes, ",fail")) {
                return false;
            }
        }
    }
    for (const auto& sentinel : sentinels_) {
        const std::string view = sentinel->info("master0");
        if (!has(view, "status=ok") ||
            !has(view, "slaves=" + std::to_string(replicas()) + ",sentinels=3") || masters != 1 ||
            !has(view, masters_of("").front()->address())) {
            return false;
        }
    }
    return true;
}

void Deployment::heal() {
    for (const auto* group : {&servers_, &sentinels_}) {
        for (const auto& server : *group) {
            server->resume();
            server->start();
        }
    }
    wait_for("the deployment to be healthy", [this] { return healthy(); });
}

void Deployment::begin_migration(const std::string& key, Redis& target) const {
    const Redis& source = *masters_of(key).front();
    const std::string slot = slot_text(source, key);
    require(target, {"CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(source)});
    require(source, {"CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target)});
}

void Deployment::migrate(const std::string& key, Redis& target) const {
    Words words{"MIGRATE", target.host(), std::to_string(target.port()), key, "0", "5000"};
    if (!security_.password.empty()) {
        words.insert(words.end(), {"AUTH", security_.password});
    }
    require(*masters_of(key).front(), words);
}

void Deployment::finish_migration(const std::string& key, Redis& target) const {
    const Redis& source = *masters_of(key).front();
    const std::string slot = slot_text(source, key);
    wait_for("a slot to empty", [&] {
        const Reply left = require(source, {"CLUSTER", "GETKEYSINSLOT", slot, "100"});
        for (const Reply& name : left.items) {
            migrate(name.text, target);
        }
        return left.items.empty();
    });
    const Words assign{"CLUSTER", "SETSLOT", slot, "NODE", id_of(target)};
    require(target, assign);
    for (const auto& server : servers_) {
        if (server->process().running() && !server->process().frozen()) {
            (*server)(assign); // Replicas refuse it, and hear by gossip.
        }
    }
    wait_for("a slot's new owner", [&] { return masters_of(key).front() == &target; });
}

std::unique_ptr<Redis> whole_cluster(Words settings, const Security& security) {
    settings.emplace_back("cluster-enabled yes");
    auto node = std::make_unique<Redis>(settings, security);
    Words words{"CLUSTER", "ADDSLOTS"};
    for (int slot = 0; slot < 16384; ++slot) {
        words.push_back(std::to_string(slot));
    }
    require(*node, words);
    wait_for("a Cluster", [&] {
        return has((*node)({"CLUSTER", "INFO"}).text, "cluster_state:ok");
    });
    return node;
}

} // namespace support
