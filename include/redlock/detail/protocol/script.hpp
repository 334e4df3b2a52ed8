#pragma once

#include <redlock/detail/once.hpp>
#include <redlock/detail/text.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace redlock::detail {

/// SHA-1 (FIPS 180-4), the name by which EVALSHA knows a script. Neither libc nor hiredis has it,
/// and asking the server would cost a request and a permission.
inline std::string sha1_hex(std::string message) {
    const std::uint64_t bits = std::uint64_t{message.size()} * 8;
    message += '\x80';
    message.append((120 - message.size() % 64) % 64, '\0');
    for (int shift = 56; shift >= 0; shift -= 8) {
        message += static_cast<char>(bits >> shift);
    }
    std::array<std::uint32_t, 5> hash{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    for (std::size_t block = 0; block < message.size(); block += 64) {
        std::array<std::uint32_t, 80> w{};
        for (std::size_t i = 0; i < 64; ++i) {
            w[i / 4] = w[i / 4] << 8U | static_cast<unsigned char>(message[block + i]);
        }
        auto [a, b, c, d, e] = hash;
        for (std::size_t t = 0; t < 80; ++t) {
            if (t >= 16) {
                w[t] = std::rotl(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
            }
            const std::uint32_t mix = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                                      : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                                      : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                               : (b ^ c ^ d) + 0xca62c1d6;
            const std::uint32_t next = std::rotl(a, 5) + mix + e + w[t];
            e = d;
            d = c;
            c = std::rotl(b, 30);
            b = a;
            a = next;
        }
        hash = {hash[0] + a, hash[1] + b, hash[2] + c, hash[3] + d, hash[4] + e};
    }
    std::string digest;
    for (std::size_t i = 0; i < 20; ++i) {
        append_hex(digest, static_cast<unsigned char>(hash[i / 4] >> (24 - 8 * (i % 4))));
    }
    return digest;
}

/// A Lua script, ready to send.
struct Script {
    std::string text;
    std::string digest;
};

/// A script as it stands in our source, in up to ten parts.
class ScriptSource {
public:
    template <class... Parts> constexpr explicit ScriptSource(Parts... parts) : parts_{parts...} {}

    [[nodiscard]] const Script* script() {
        return &script_.get([this] { return join(); });
    }

private:
    /// Leaves out indentation and comment lines, which the server has no use for.
    [[nodiscard]] Script join() const {
        std::string text;
        for (std::string_view part : parts_) {
            for (std::size_t start = 0; (start = part.find_first_not_of(" \n")) < part.size();) {
                part.remove_prefix(start);
                const std::string_view line = part.substr(0, part.find('\n'));
                part.remove_prefix(line.size());
                if (!line.starts_with("--")) {
                    text.append(line) += '\n';
                }
            }
        }
        return {text, sha1_hex(text)};
    }

    std::array<std::string_view, 10> parts_;
    Once<Script> script_;
};

} // namespace redlock::detail
