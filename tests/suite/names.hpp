#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace suite {

/// A host name that the test program resolves by itself, in place of `getaddrinfo`. No name under
/// ".test" ever reaches a name server.
class Name {
public:
    /// It leads to these loopback ports, in order, whatever port is asked for. With none, the
    /// name does not exist.
    explicit Name(std::vector<int> ports);
    Name(const Name&) = delete;
    Name& operator=(const Name&) = delete;
    ~Name();

    [[nodiscard]] const std::string& host() const { return host_; }
    [[nodiscard]] std::string url() const { return "redis://" + host_; }

    void lead_to(std::vector<int> ports);
    /// Each lookup takes this long, or until the delay is changed.
    void delay(std::chrono::milliseconds delay);
    /// From now on, the name server gives no answer about it.
    void fail_lookups();
    [[nodiscard]] int lookups() const;

private:
    std::string host_;
};

} // namespace suite
