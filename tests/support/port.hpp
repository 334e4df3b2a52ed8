#pragma once

#include <netinet/in.h>

namespace support {

sockaddr_in loopback(int port);

/// A free loopback port, and the one 10,000 above it for a Cluster's bus. No other test process
/// takes them while this object lives, even if the server on them is down.
class Port {
public:
    Port();
    Port(const Port&) = delete;
    Port& operator=(const Port&) = delete;
    ~Port();

    [[nodiscard]] int number() const { return number_; }

private:
    int number_ = 0;
    int claim_ = -1;
};

} // namespace support
