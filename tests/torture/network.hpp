#pragma once

#include "support/redis.hpp"

#include <map>
#include <string>
#include <vector>

namespace torture {

/// Hosts on a bridge, with nftables rules between them. Each host is a network namespace, and so is
/// the bridge, which this process moves into. The machine's own network is never touched. The
/// namespaces have no names, so the kernel removes them with their last process, however it ends.
class Network {
public:
    /// Hosts are known by their addresses.
    using Hosts = std::vector<std::string>;

    /// Which packets a cut drops. Neither end is told.
    enum class Drop {
        both_ways,
        outward, ///< Only those from the first hosts to the second.
        inward,
        some, ///< One in five, both ways.
    };

    /// Needs root, and a process with one thread.
    Network();
    Network(const Network&) = delete;
    Network& operator=(const Network&) = delete;
    ~Network();

    support::Host add_host();
    /// Every host that is not among `hosts`.
    [[nodiscard]] Hosts all_but(const Hosts& hosts) const;

    /// Returns the number that `mend` takes.
    int cut(const Hosts& first, const Hosts& second, Drop drop);
    void mend(int cut);

    /// Takes a host off the bridge, so that not even the end of its processes is heard.
    void unplug(const std::string& host);
    /// Puts a fresh host at an unplugged one's address. It knows nothing of the old connections.
    void replace(const std::string& host);

private:
    void enter(const std::string& host) const;
    void run(const support::Words& command, const std::string& host = {}) const;
    void apply_rules() const;

    support::Scratch scratch_;
    int bridge_ = -1;                       ///< A descriptor of the bridge's namespace.
    std::map<std::string, int> namespaces_; ///< The same for each host.
    std::map<int, std::string> rules_;
    int cuts_ = 0;
};

} // namespace torture
