#pragma once

#include "sim/redis/host.hpp"

#include <random>

/// Random commands.
namespace agreement {

using sim::redis::Words;

class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_{seed} {}

    std::size_t below(std::size_t bound) { return engine_() % bound; }
    bool one_in(std::size_t chances) { return below(chances) == 0; }
    template <class Item> Item pick(std::initializer_list<Item> items) {
        return items.begin()[below(items.size())];
    }
    std::string word(const Words& words) { return words[below(words.size())]; }

private:
    std::mt19937_64 engine_;
};

/// Every key and channel of these programs is in the slot of this one.
inline const std::string lock_key = "{k}";

/// The keys that programs write.
Words all_keys();
/// The channels on which they publish.
Words all_channels();

/// A command about keys, often with a mistake in it. `now` is in milliseconds.
Words data_command(Dice& dice, std::int64_t now);
/// A script that runs a few such commands, or that tries a corner of Lua.
Words data_script(Dice& dice, std::int64_t now);
/// One of the library's own requests, from a handful of holders and waiters.
Words library_request(Dice& dice, std::int64_t now);
/// A change of subscriptions.
Words subscription(Dice& dice);
Words publication(Dice& dice);

} // namespace agreement
