#include "torture/schedule.hpp"

#include "support/wait.hpp"
#include "torture/worker.hpp"

#include <algorithm>
#include <iostream>

namespace torture {

using namespace support;

Schedule::Schedule(Stage& stage, std::uint64_t seed)
    : stage_{stage}, random_{seed}, workers_(static_cast<std::size_t>(stage.workers())) {
    const int flawless = stage.scenario.flaw == Flaw::none ? 1 : 0;
    const int proxied = stage.replicated() ? 0 : flawless;
    for (const Fault& fault : std::initializer_list<Fault>{
             {"worker frozen", 8, &Schedule::freeze_worker},
             {"worker killed", 3 * flawless, &Schedule::kill_worker},
             {"links cut", 3 * flawless, &Schedule::cut_link},
             {"link delayed", 2 * proxied, &Schedule::delay_link},
             {"link silenced", 2 * proxied, &Schedule::silence_link},
             {"server frozen", 2 * flawless, &Schedule::freeze_server},
             {"scripts flushed", 2 * flawless, &Schedule::flush_scripts},
             {"server restarted", flawless, &Schedule::restart_server},
             {"failover", stage.replicated() ? 1 : 0, &Schedule::fail_over},
             {"slot moved", stage.scenario.shape == Shape::cluster ? 3 : 0, &Schedule::reshard}}) {
        deck_.insert(deck_.end(), static_cast<std::size_t>(fault.weight), fault);
    }
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
        spawn(worker);
    }
}

void Schedule::strike() {
    remedy_until(now() + nanos(1ms * (50 + draw(500))));
    // Dealt like cards, so that even a short run meets every fault.
    hand_ = hand_.empty() ? deck_ : hand_;
    std::swap(hand_[draw(hand_.size())], hand_.back());
    ++faults_[hand_.back().name];
    (this->*hand_.back().inflict)();
    hand_.pop_back();
}

void Schedule::calm() {
    while (!remedies_.empty()) {
        remedy_until(remedies_.rbegin()->first);
    }
    stage_.deployment.heal();
}

long Schedule::dismiss() {
    stage_.board->order = Board::Order::leave;
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
        Process& process = *workers_[worker];
        if (!eventually([&] { return !process.running(); }) || process.wait() != 0) {
            count_crash(worker);
        }
    }
    return crashes_;
}

void Schedule::count_crash(std::size_t worker) {
    ++crashes_;
    Process& process = *workers_[worker];
    std::cerr << "worker " << worker
              << (process.running() ? " hung" : " ended with " + std::to_string(process.wait()))
              << '\n';
}

Redis& Schedule::any_master() {
    const std::string key = any_key();
    const std::size_t choice = draw(5);
    const std::vector<Redis*> masters = stage_.deployment.masters_of(key);
    return *masters[choice % masters.size()];
}

Proxy& Schedule::any_proxy() {
    return *std::next(stage_.proxies.begin(), static_cast<long>(draw(stage_.proxies.size())));
}

/// Half the time, at a moment when it is between its read and its write.
std::size_t Schedule::any_worker() {
    const std::size_t worker = draw(workers_.size());
    if (draw(2) == 0) {
        stage_.board->marked = static_cast<int>(worker);
        (void)eventually([this] { return stage_.board->marked < 0; }, 200ms);
    }
    return worker;
}

void Schedule::spawn(std::size_t worker) {
    stage_.board->last_seen.at(worker) = now();
    workers_[worker].emplace([this, worker, life = ++lives_, seed = random_()] {
        return work(stage_, static_cast<int>(worker), life, seed);
    });
}

void Schedule::after(std::size_t milliseconds, std::function<void()> remedy) {
    remedies_.emplace(now() + nanos(1ms * milliseconds), std::move(remedy));
}

void Schedule::remedy_until(Moment end) {
    while (!remedies_.empty() && remedies_.begin()->first <= end) {
        std::this_thread::sleep_for(1ns * (remedies_.begin()->first - now()));
        remedies_.extract(remedies_.begin()).mapped()();
    }
    std::this_thread::sleep_for(1ns * (end - now()));
}

void Schedule::lose_data(const std::function<void()>& how) {
    for (Redis* const server : stage_.deployment.servers()) {
        server->resume();
    }
    const Moment from = now();
    how();
    stage_.deployment.heal();
    stage_.history.add({.what = What::data_loss, .from = from, .to = now()});
}

void Schedule::freeze_worker() {
    const std::size_t worker = any_worker();
    const std::size_t length = 100 + draw(900);
    if (workers_[worker]->frozen()) {
        return;
    }
    const Moment from = now();
    workers_[worker]->freeze();
    after(length, [this, worker, from] {
        workers_[worker]->resume();
        stage_.history.add(
            {.what = What::frozen, .worker = static_cast<int>(worker), .from = from, .to = now()});
    });
}

void Schedule::kill_worker() {
    const std::size_t worker = any_worker();
    // A call that never ends is never recorded, so the checker would not see it.
    if (!workers_[worker]->running() || now() - stage_.board->last_seen.at(worker) > nanos(15s)) {
        count_crash(worker);
    }
    spawn(worker);
}

void Schedule::cut_link() {
    if (!stage_.replicated()) {
        return any_proxy().cut();
    }
    Redis& server = any_master();
    server.resume();
    server({"CLIENT", "KILL", "TYPE", "normal"});
    server({"CLIENT", "KILL", "TYPE", "pubsub"});
}

void Schedule::delay_link() {
    Proxy& proxy = any_proxy();
    const auto direction = static_cast<Proxy::Direction>(draw(3));
    proxy.delay(direction, 1ms * (1L << draw(10)));
    after(100 + draw(500), [&proxy, direction] { proxy.delay(direction, 0ms); });
}

void Schedule::silence_link() {
    Proxy& proxy = any_proxy();
    const auto direction = static_cast<Proxy::Direction>(draw(3));
    proxy.set(direction, draw(2) == 0 ? Proxy::Flow::stall : Proxy::Flow::drop);
    after(50 + draw(600), [&proxy, direction] { proxy.set(direction, Proxy::Flow::pass); });
}

void Schedule::freeze_server() {
    Redis& server = any_master();
    server.freeze();
    after(50 + draw(600), [&server] { server.resume(); });
}

void Schedule::flush_scripts() {
    Redis& server = any_master();
    server.resume();
    server({"SCRIPT", "FLUSH"});
}

void Schedule::restart_server() {
    lose_data([this] { any_master().restart(); });
}

/// The old master goes on taking writes for a while, or is killed.
void Schedule::fail_over() {
    const std::string key = any_key();
    const bool crashes = draw(2) == 0;
    lose_data([&] {
        const Deployment& deployment = stage_.deployment;
        Redis& old = *deployment.masters_of(key).front();
        const std::vector<Redis*> servers = deployment.servers();
        const Redis& heir =
            **std::find_if(servers.begin(), servers.end(), [&](const Redis* server) {
                return server->info("master_port") == std::to_string(old.port());
            });
        if (deployment.shape() == Shape::cluster) {
            crashes ? old.kill() : void();
            heir({"CLUSTER", "FAILOVER", "TAKEOVER"});
        } else {
            wait_for("a sentinel to start a failover", [&] {
                return (*deployment.sentinels().front())({"SENTINEL", "FAILOVER", "mymaster"})
                           .text == "OK";
            });
        }
        wait_for("a new master", [&] { return deployment.masters_of(key).front() == &heir; });
        if (deployment.shape() == Shape::sentinel) {
            // The sentinels would take ten seconds to do this.
            std::this_thread::sleep_for(500ms);
            old({"REPLICAOF", "127.0.0.1", std::to_string(heir.port())});
        }
    });
}

/// Leaves the slot half migrated for a while, with the lock's key on either side.
void Schedule::reshard() {
    const Deployment& deployment = stage_.deployment;
    const std::string key = any_key();
    const Redis* const source = deployment.masters_of(key).front();
    std::vector<Redis*> targets = deployment.servers();
    for (Redis* const server : targets) {
        server->resume();
    }
    std::erase_if(targets, [&](const Redis* server) {
        return server == source || server->info("role") != "master";
    });
    Redis& target = *targets.at(draw(2));
    deployment.begin_migration(key, target);
    std::this_thread::sleep_for(1ms * draw(200));
    deployment.migrate(key, target);
    std::this_thread::sleep_for(1ms * draw(200));
    deployment.finish_migration(key, target);
}

} // namespace torture
