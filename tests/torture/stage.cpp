#include "torture/stage.hpp"

#include "support/wait.hpp"

namespace torture {

using namespace support;

namespace {

Deployment deploy(const Scenario& scenario, Network* network) {
    if (network == nullptr) {
        return Deployment{scenario.shape,
                          {"", scenario.tls ? std::make_shared<Certificates>() : nullptr}};
    }
    // Only keepalive tells a server that the subscribers on a vanished host have gone.
    return Deployment{scenario.shape,
                      {},
                      static_cast<int>(failover_timeout.count()),
                      {.next_host = [network] { return network->add_host(); },
                       .settings = {"protected-mode no", "tcp-keepalive 6"},
                       .sentinel_replicas = 2}};
}

std::vector<Kind> kinds_of(const Scenario& scenario) {
    if (scenario.flaw != Flaw::none) {
        return {Kind::mutex};
    }
    std::vector<Kind> kinds{Kind::mutex, Kind::recursive, Kind::reader_writer, Kind::several};
    if (scenario.shape != Shape::quorum) {
        kinds.push_back(Kind::semaphore);
    }
    if (scenario.partitions) {
        kinds.push_back(Kind::leader);
    }
    return kinds;
}

/// The role of the worker at that place among those of its kind.
Role role_of(const Stage& stage, Kind kind, int place) {
    const Scenario& scenario = stage.scenario;
    const auto has = [place](Share share, int chosen) {
        return share == Share::all || (share == Share::one && place == chosen);
    };
    Role role{.number = static_cast<int>(stage.roles.size()),
              .kind = kind,
              .flaw = scenario.flaw,
              .release = place == 3                       ? Release::v0_2
                         : has(scenario.first_release, 2) ? Release::v0_1
                                                          : Release::today,
              .waiting = scenario.waiting,
              .sets_socket = stage.resource.socket()};
    if (place == 0 && scenario.flaw == Flaw::none) {
        role.replicas = std::min(1 + static_cast<int>(kind) % 2, stage.deployment.replicas());
    }
    // Longer holds keep the keys busy through the seconds of a failover, for little processor time.
    role.longest_pause = scenario.partitions ? 30ms : scenario.flaw != Flaw::none ? 5ms : 200us;
    if (has(scenario.local_handover, 1)) {
        role.local_handover = scenario.partitions ? 60ms : 20ms;
    }
    for (const Proxy& proxy : stage.proxies) {
        role.urls.push_back(proxy.url());
    }
    role.urls = role.urls.empty() ? stage.deployment.urls() : role.urls;
    if (scenario.partitions && scenario.shape == Shape::cluster) {
        // A worker may start while any one node is cut off, so its URL names a second one.
        role.urls.front() += ',' + stage.deployment.servers().back()->address();
    }
    role.context_port = scenario.borrowed ? stage.proxies.front().port() : 0;
    if (const auto& certificates = stage.deployment.security().certificates) {
        role.ca_file = certificates->authority();
        role.cert_file = certificates->certificate();
        role.key_file = certificates->key();
    }
    return role;
}

} // namespace

Stage::Stage(const Scenario& chosen, std::uint64_t seed)
    : scenario{chosen}, random{seed}, network{chosen.partitions ? std::make_unique<Network>()
                                                                : nullptr},
      deployment{deploy(chosen, network.get())} {
    while (worker_hosts.size() < 3) {
        worker_hosts.push_back(network ? network->add_host() : Host{});
    }
    // Cluster nodes and sentinels name servers' own addresses, which would bypass a proxy.
    if (!network && deployment.replicas() == 0) {
        for (const Redis* const server : deployment.servers()) {
            proxies.emplace_back(server->port());
        }
    }
    for (const Kind kind : kinds_of(chosen)) {
        for (int place = 0; place < (chosen.first_release == Share::one ? 4 : 3); ++place) {
            roles.push_back(role_of(*this, kind, place));
        }
    }
}

Redis& Stage::any_master() {
    const std::vector<Redis*> masters = deployment.masters_of(any_of(keys));
    return *any_of(masters);
}

const Host& Stage::host_of(const Role& role) const {
    return worker_hosts.at(static_cast<std::size_t>(role.number + role.number / 3) % 3);
}

void Stage::note_fault(const char* name) {
    ++faults[name];
    ++fault_count;
    events.emplace(now(), name);
}

} // namespace torture
