#include "torture/failovers.hpp"

namespace torture {

using namespace support;

Failovers::Failovers(Stage& stage) : stage_{stage} {
    master_ = stage.deployment.masters_of(keys[0]).front();
    look();
}

void Failovers::look() {
    if (stage_.scenario.shape == Shape::sentinel) {
        ask_sentinels();
    } else if (stage_.scenario.shape == Shape::cluster) {
        ask_nodes();
    }
}

void Failovers::restart(Redis& master) {
    const Promotion loss{&master, now(), keys_of(master)};
    master.kill();
    record(loss, no_number_of_replicas, [killed = now()](const Role&) { return killed; });
    master.start();
}

void Failovers::ask_sentinels() {
    const Moment asked = now();
    std::map<const Redis*, int> votes;
    for (const Redis* const sentinel : stage_.deployment.sentinels()) {
        const Reply address = (*sentinel)({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"});
        if (!address.items.empty()) {
            ++votes[stage_.deployment.at_port(std::stol(address[1].text))];
        }
    }
    for (const auto& [named, count] : votes) {
        if (named == master_ || count < 2) {
            continue;
        }
        const bool foreseen = outage_.master == master_;
        record(promoted(*master_, *named, unanimous_), stage_.deployment.replicas(),
               [&, told = now()](const Role& role) {
                   if (foreseen && outage_.dead) {
                       return outage_.since;
                   }
                   const bool cut_off =
                       foreseen && stage_.host_of(role).address == outage_.workers_host;
                   return (cut_off ? outage_.since : told) + nanos(sentinel_notice);
               });
        master_ = named;
    }
    unanimous_ = votes.size() == 1 ? asked : unanimous_;
}

void Failovers::ask_nodes() {
    for (const Redis* const node : stage_.deployment.servers()) {
        const Moment asked = now();
        const Reply role = (*node)({"ROLE"});
        if (role[0].text == "slave") {
            followers_[node] = {role[2].number, asked};
        } else if (role[0].text == "master" && followers_.contains(node)) {
            const Follower before = followers_.extract(node).mapped();
            unheard_.push_back(
                promoted(*stage_.deployment.at_port(before.master_port), *node, before.seen));
        }
    }
    std::erase_if(unheard_, [this](const Promotion& promotion) {
        const bool foreseen = outage_.master == promotion.old_master;
        if (!foreseen && !followers_.contains(promotion.old_master)) {
            return false;
        }
        const Moment until =
            foreseen ? outage_.since + (outage_.dead ? 0 : nanos(cluster_notice)) : now();
        record(promotion, stage_.deployment.replicas(), [until](const Role&) { return until; });
        return true;
    });
}

std::vector<int> Failovers::keys_of(const Redis& master) const {
    std::vector<int> found;
    for (std::size_t key = 0; key < keys.size(); ++key) {
        if (!master({"EXISTS", keys.at(key)}).text.starts_with("MOVED")) {
            found.push_back(static_cast<int>(key));
        }
    }
    return found;
}

Failovers::Promotion Failovers::promoted(const Redis& old_master, const Redis& heir, Moment from) {
    ++count_;
    stage_.events.emplace(now(), heir.address() + " has replaced " + old_master.address());
    return {&old_master, from, keys_of(heir)};
}

void Failovers::record(const Promotion& promotion, int replicas,
                       const std::function<Moment(const Role&)>& until) {
    for (const Role& role : stage_.roles) {
        for (const int key : promotion.keys) {
            stage_.history.add({.what = What::data_loss,
                                .worker = role.number,
                                .key = key,
                                .from = promotion.from,
                                .to = until(role),
                                .replicas = replicas});
        }
    }
}

} // namespace torture
