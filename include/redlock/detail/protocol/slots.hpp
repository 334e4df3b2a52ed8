#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace redlock::detail {

inline constexpr unsigned slot_count = 16384;

/// CRC-16/XMODEM, which Redis Cluster hashes keys with, continued from `crc`.
constexpr unsigned crc16(std::string_view bytes, unsigned crc = 0) noexcept {
    for (const char letter : bytes) {
        // Division by x^16 + x^12 + x^5 + 1, a byte at a time.
        unsigned quotient = (crc >> 8U) ^ static_cast<unsigned char>(letter);
        quotient ^= quotient >> 4U;
        crc = ((crc << 8U) ^ (quotient << 12U) ^ (quotient << 5U) ^ quotient) & 0xffffU;
    }
    return crc;
}

/// What lies between the first '{' and the next '}'. If that is nothing, the whole key is hashed.
constexpr std::string_view hash_tag(std::string_view key) noexcept {
    const std::size_t open = key.find('{');
    const std::size_t close = key.find('}', open);
    return close == std::string_view::npos ? "" : key.substr(open + 1, close - open - 1);
}

constexpr unsigned slot_of(std::string_view key) noexcept {
    const std::string_view tag = hash_tag(key);
    return crc16(tag.empty() ? key : tag) % slot_count;
}

/// A name ends in six octal digits that steer it into a chosen slot.
inline constexpr std::size_t steering_digits = 6;

constexpr std::array<char, steering_digits> octal(unsigned number) noexcept {
    std::array<char, steering_digits> digits{};
    for (std::size_t place = steering_digits; place-- > 0; number >>= 3U) {
        digits[place] = static_cast<char>('0' + (number & 7U));
    }
    return digits;
}

/// For each bit of a slot, the number whose digits flip just that bit, compared with "000000". A
/// CRC is linear, so Gaussian elimination finds them. Taking low bits first makes every sum of them
/// the smallest number with its effect.
constexpr std::array<unsigned, 14> steering_basis() noexcept {
    const auto effect = [](unsigned number) {
        return (crc16({octal(number).data(), steering_digits}) ^ crc16("000000")) % slot_count;
    };
    std::array<unsigned, 14> basis{};
    for (unsigned bit = 0; bit < 3 * steering_digits; ++bit) {
        unsigned number = 1U << bit;
        for (std::size_t pivot = basis.size(); pivot-- > 0 && number != 0;) {
            if ((effect(number) >> pivot & 1U) != 0) {
                basis[pivot] = basis[pivot] == 0 ? number : basis[pivot];
                number ^= basis[pivot];
            }
        }
    }
    for (std::size_t pivot = 0; pivot < basis.size(); ++pivot) {
        for (std::size_t lower = 0; lower < pivot; ++lower) {
            basis[pivot] ^= (effect(basis[pivot]) >> lower & 1U) != 0 ? basis[lower] : 0;
        }
    }
    return basis;
}

/// What to append to `key` to name its companion `role`, in the key's own slot. A hash tag cannot
/// do that: the name must begin with the key for ACL patterns, and the key may hold stray braces.
inline std::string companion_suffix(std::string_view key, std::string_view role) {
    static constexpr std::array<unsigned, 14> basis = steering_basis();
    std::string suffix = ":redlock:";
    suffix.append(role) += ':';
    unsigned number = 0;
    if (hash_tag(key).empty()) {
        const unsigned wanted = crc16(key);
        const unsigned wrong_bits = wanted ^ crc16("000000", crc16(suffix, wanted));
        for (std::size_t bit = 0; bit < basis.size(); ++bit) {
            number ^= (wrong_bits >> bit & 1U) != 0 ? basis[bit] : 0;
        }
    }
    return suffix.append(octal(number).data(), steering_digits);
}

} // namespace redlock::detail
