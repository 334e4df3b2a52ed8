#include "support/port.hpp"

#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace support {

sockaddr_in loopback(int port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
}

namespace {

template <class Address> int bound_socket(int family, const Address& address) {
    const int descriptor = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (::bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
        return descriptor;
    }
    ::close(descriptor);
    return -1;
}

bool is_free(int port) {
    const int descriptor = bound_socket(AF_INET, loopback(port));
    return descriptor >= 0 && ::close(descriptor) == 0;
}

} // namespace

Port::Port() {
    std::random_device random;
    for (int tries = 0; tries < 1000; ++tries) {
        // Below the range that the kernel gives to outgoing connections.
        number_ = 10'000 + static_cast<int>(random() % 10'000);
        // An abstract socket's name is the claim: it goes away with its process.
        sockaddr_un name{};
        name.sun_family = AF_UNIX;
        ("redlock-test-port-" + std::to_string(number_)).copy(name.sun_path + 1, 64);
        claim_ = bound_socket(AF_UNIX, name);
        if (claim_ >= 0 && is_free(number_) && is_free(number_ + 10'000)) {
            return;
        }
        if (claim_ >= 0) {
            ::close(claim_);
        }
    }
    throw std::runtime_error{"no free port"};
}

Port::~Port() { ::close(claim_); }

} // namespace support
