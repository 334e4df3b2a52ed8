#pragma once

#include <redlock/detail/os/refusal.hpp>
#include <redlock/detail/text.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string>
#include <system_error>

#ifdef _WIN32
#include <redlock/detail/os/windows/api.hpp>
#else
#include <sys/random.h>
#include <unistd.h>
#endif

namespace redlock::detail {

/// Appends `Bytes` bytes from the operating system's generator, in hexadecimal.
template <std::size_t Bytes> void append_random(std::string& out) {
    std::array<unsigned char, Bytes> bytes{};
#ifdef _WIN32
    if (const long status = win32::BCryptGenRandom(nullptr, bytes.data(), Bytes,
                                                   win32::bcrypt_use_system_preferred_rng)) {
        throw system_refusal("random bytes", "BCryptGenRandom gave " + std::to_string(status));
    }
#else
    if (::getentropy(bytes.data(), bytes.size()) != 0) {
        throw system_refusal("random bytes", std::generic_category().message(errno));
    }
#endif
    std::array<char, 2 * Bytes> digits{};
    for (std::size_t index = 0; index < Bytes; ++index) {
        digits[2 * index] = hex_digits[bytes[index] >> 4U];
        digits[2 * index + 1] = hex_digits[bytes[index] & 15U];
    }
    out.append(digits.data(), digits.size());
}

} // namespace redlock::detail
