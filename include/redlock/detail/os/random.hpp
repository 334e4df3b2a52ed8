#pragma once

#include <redlock/detail/os/descriptor.hpp>
#include <redlock/detail/text.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string>

#include <sys/random.h>
#include <unistd.h>

namespace redlock::detail {

/// Appends `Bytes` bytes from the operating system's generator, in hexadecimal.
template <std::size_t Bytes> void append_random(std::string& out) {
    std::array<unsigned char, Bytes> bytes{};
    if (::getentropy(bytes.data(), bytes.size()) != 0) {
        throw system_refusal("random bytes", errno);
    }
    for (const unsigned char byte : bytes) {
        append_hex(out, byte);
    }
}

} // namespace redlock::detail
