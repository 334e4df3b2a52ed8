#pragma once

#include "support/redis.hpp"

#include <optional>
#include <string>
#include <vector>

namespace support {

/// A real twemproxy on loopback, which shares keys out among `servers`.
class Twemproxy {
public:
    explicit Twemproxy(const std::vector<const Redis*>& servers);

    [[nodiscard]] std::string address() const {
        return "127.0.0.1:" + std::to_string(port_.number());
    }
    [[nodiscard]] std::string url() const { return "redis://" + address(); }

    /// How many connections it has accepted from clients or made to servers, and its own few.
    [[nodiscard]] long connections_made() const;

private:
    Scratch directory_;
    Port port_;
    Port statistics_;
    std::optional<Process> process_;
};

} // namespace support
