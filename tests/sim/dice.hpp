#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

/// All the randomness of a run. Each run is a process of its own, so its state is global.
namespace sim {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Time = Duration; ///< Since the start of the run.
inline constexpr Time never = 24h * 365 * 100;
inline constexpr Time long_ago = -never;

/// A hash of `value` on top of `state`.
std::uint64_t mix(std::uint64_t state, std::uint64_t value);
std::uint64_t mix(std::uint64_t state, std::string_view bytes);

void seed_dice(std::uint64_t seed);

/// A number from 0 to `bound` - 1.
std::uint64_t roll(std::uint64_t bound);
bool one_in(std::uint64_t odds);
int between(int least, int most);
Duration up_to(Duration most);
/// Each order of magnitude in the range is about as likely as the others.
Duration spread(Duration least, Duration most);

template <class T> T one_of(std::initializer_list<T> values) {
    return values.begin()[roll(values.size())];
}
template <class Range> auto& any_of(Range& values) { return values[roll(values.size())]; }

// Each seed switches some features off, and makes the others rare or common. A feature needs no
// declaration: its name and the seed decide.

/// The same answer throughout a run: 0 in half of the runs, and otherwise 1, 3 or 9.
unsigned weight_of(std::string_view feature);

/// True once in `odds` times where the feature's weight is 3.
bool sometimes(std::string_view feature, std::uint64_t odds);

template <class Action> struct Choice {
    std::string_view name;
    unsigned share; ///< It is multiplied by the weight of the name.
    Action action;
};

/// One of the choices that this seed has left on; or the first, if it has left none.
template <class Action> const Choice<Action>& choose(std::span<const Choice<Action>> choices) {
    const Choice<Action>* chosen = &choices.front();
    std::uint64_t total = 0;
    for (const Choice<Action>& choice : choices) {
        const unsigned weight = choice.share * weight_of(choice.name);
        total += weight;
        if (weight > 0 && roll(total) < weight) {
            chosen = &choice;
        }
    }
    return *chosen;
}

} // namespace sim
