#include "support/twemproxy.hpp"

#include "support/wait.hpp"

#include <array>
#include <fstream>
#include <stdexcept>

#include <unistd.h>

namespace support {

Twemproxy::Twemproxy(const std::vector<const Redis*>& servers) {
    std::ofstream file{directory_ / "pool.yml"};
    file << "pool:\n  listen: " << address() << "\n  redis: true\n  servers:\n";
    for (std::size_t index = 0; index < servers.size(); ++index) {
        // The name decides which keys a server gets, and unlike the port it is the same each run.
        file << "   - " << servers[index]->address() << ":1 shard" << index << '\n';
    }
    file.close();
    // Debian installs it outside an ordinary user's PATH.
    const std::string debian = "/usr/sbin/nutcracker";
    process_.emplace(Words{std::filesystem::exists(debian) ? debian : "nutcracker", "-c",
                           directory_ / "pool.yml", "-a", "127.0.0.1", "-s",
                           std::to_string(statistics_.number())},
                     directory_ / "log");
    wait_for("twemproxy to start", [this] {
        if (!process_->running()) {
            throw std::runtime_error{"twemproxy did not start: " + read_file(directory_ / "log")};
        }
        return connect(port_.number())->err == 0 && connect(statistics_.number())->err == 0;
    });
}

long Twemproxy::connections_made() const {
    const Context statistics = connect(statistics_.number());
    std::string report;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0; (count = ::read(statistics->fd, buffer.data(), buffer.size())) > 0;) {
        report.append(buffer.data(), static_cast<std::size_t>(count));
    }
    const std::string label = "\"total_connections\":";
    return std::stol(report.substr(report.find(label) + label.size()));
}

} // namespace support
