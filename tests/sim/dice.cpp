#include "sim/dice.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace sim {
namespace {

std::uint64_t dice_seed = 0;
std::uint64_t rolls = 0;

} // namespace

std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
    // The finaliser of SplitMix64.
    std::uint64_t bits = state + (value + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
}

std::uint64_t mix(std::uint64_t state, std::string_view bytes) {
    for (const char byte : bytes) {
        state = (state ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
    }
    return mix(state, bytes.size());
}

void seed_dice(std::uint64_t seed) { dice_seed = mix(0, seed); }

std::uint64_t roll(std::uint64_t bound) { return mix(dice_seed, ++rolls) % bound; }

bool one_in(std::uint64_t odds) { return roll(odds) == 0; }

int between(int least, int most) {
    return least + static_cast<int>(roll(static_cast<std::uint64_t>(most - least) + 1));
}

Duration up_to(Duration most) {
    return Duration{static_cast<Duration::rep>(roll(static_cast<std::uint64_t>(most.count()) + 1))};
}

Duration spread(Duration least, Duration most) {
    if (most <= least) {
        return most;
    }
    const Duration from = least * (1LL << roll(std::bit_width(std::uint64_t(most / least))));
    return from + up_to(std::min(from, most - from));
}

unsigned weight_of(std::string_view feature) {
    constexpr std::array<unsigned, 6> weights{0, 0, 0, 1, 3, 9};
    return weights[mix(dice_seed, feature) % weights.size()];
}

bool sometimes(std::string_view feature, std::uint64_t odds) {
    const unsigned weight = weight_of(feature);
    return weight > 0 && roll(3 * odds) < weight;
}

} // namespace sim
