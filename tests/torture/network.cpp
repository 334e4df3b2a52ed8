#include "torture/network.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

namespace torture {

namespace {

/// Moves this process into a new network namespace, and returns a descriptor of it.
int enter_new_namespace() {
    if (::unshare(CLONE_NEWNET) != 0) {
        throw std::system_error{errno, std::generic_category(),
                                "cannot make a network namespace, which needs root"};
    }
    return ::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
}

/// Ends the process if it fails, so that nothing is ever done in the wrong namespace.
void enter_namespace(int descriptor) {
    if (::setns(descriptor, CLONE_NEWNET) != 0) {
        std::perror("setns");
        ::_exit(126);
    }
}

std::string last_part(const std::string& host) { return host.substr(host.rfind('.') + 1); }
std::string bridge_port(const std::string& host) { return "host" + last_part(host); }

std::string rule(const Network::Hosts& from, const Network::Hosts& to, const char* condition) {
    const auto set = [](const Network::Hosts& hosts) {
        std::string text;
        for (const std::string& host : hosts) {
            text += (text.empty() ? "{ " : ", ") + host;
        }
        return text + " }";
    };
    return "; add rule bridge torture links ip saddr " + set(from) + " ip daddr " + set(to) +
           condition + " drop";
}

} // namespace

Network::Network() : bridge_{enter_new_namespace()} {
    run({"ip", "link", "set", "dev", "lo", "up"});
    run({"ip", "link", "add", "name", "bridge0", "up", "type", "bridge"});
    run({"nft", "add table bridge torture; "
                "add chain bridge torture links { type filter hook forward priority 0; }"});
}

Network::~Network() {
    for (const auto& [host, descriptor] : namespaces_) {
        ::close(descriptor);
    }
    ::close(bridge_);
}

support::Host Network::add_host() {
    // This range is set aside for documentation and tests.
    const std::string host = "192.0.2." + std::to_string(10 + namespaces_.size());
    replace(host);
    return {host, [this, host] { enter(host); }};
}

Network::Hosts Network::all_but(const Hosts& hosts) const {
    Hosts others;
    for (const auto& [host, descriptor] : namespaces_) {
        if (std::find(hosts.begin(), hosts.end(), host) == hosts.end()) {
            others.push_back(host);
        }
    }
    return others;
}

int Network::cut(const Hosts& first, const Hosts& second, Drop drop) {
    const char* const condition = drop == Drop::some ? " numgen random mod 5 == 0" : "";
    rules_[++cuts_] = (drop != Drop::inward ? rule(first, second, condition) : "") +
                      (drop != Drop::outward ? rule(second, first, condition) : "");
    apply_rules();
    return cuts_;
}

void Network::mend(int cut) {
    rules_.erase(cut);
    apply_rules();
}

void Network::unplug(const std::string& host) {
    run({"ip", "link", "delete", "dev", bridge_port(host)});
}

void Network::replace(const std::string& host) {
    const int fresh = enter_new_namespace();
    enter_namespace(bridge_);
    if (const auto old = namespaces_.find(host); old != namespaces_.end()) {
        ::close(old->second);
    }
    namespaces_[host] = fresh;
    const std::string path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(fresh);
    run({"ip", "link", "add", "name", bridge_port(host), "up", "master", "bridge0", "type", "veth",
         "peer", "name", "eth0", "address", "02:00:00:00:00:" + last_part(host), "netns", path});
    run({"ip", "address", "add", host + "/24", "dev", "eth0"}, host);
    run({"ip", "link", "set", "dev", "eth0", "up"}, host);
    run({"ip", "link", "set", "dev", "lo", "up"}, host);
}

void Network::enter(const std::string& host) const {
    enter_namespace(host.empty() ? bridge_ : namespaces_.at(host));
}

/// Runs a command on `host`, or beside the bridge.
void Network::run(const support::Words& command, const std::string& host) const {
    const std::string log = scratch_ / "log";
    if (support::Process{command, log, [&] { enter(host); }}.wait() != 0) {
        throw std::runtime_error{command.front() + " failed: " + support::read_file(log)};
    }
}

/// One call of nft is one transaction, so no packet sees the chain empty.
void Network::apply_rules() const {
    std::string script = "flush chain bridge torture links";
    for (const auto& [cut, rules] : rules_) {
        script += rules;
    }
    run({"nft", script});
}

} // namespace torture
