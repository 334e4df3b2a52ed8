#pragma once

#include "properties/generators.hpp"

#include <redlock/detail/protocol/lock_config.hpp>

#include <initializer_list>
#include <random>

/// Runs the state machines against a model of the server, over a network that fails at random. A
/// run follows from one seed, and is recorded so that the properties can be checked afterwards.
namespace simulation {

using namespace redlock::detail;
using namespace std::chrono_literals;

/// When each run begins.
inline constexpr Time start{1h};

/// Makes every random choice of one run.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_{seed} {}

    std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
    bool chance(int percent) { return static_cast<int>(below(100)) < percent; }

    template <class T> T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    /// From zero to `longest`, both included.
    Span up_to(Span longest) {
        return Span{static_cast<Span::rep>(below(static_cast<std::uint64_t>(longest.count()) + 1))};
    }

private:
    std::mt19937_64 engine_;
};

/// Any kind of lock, topology and way of waiting that the library accepts together.
inline LockConfig any_config(Dice& dice) {
    using redlock::Waiting;
    const auto topology =
        dice.one_of({Topology::context, Topology::master, Topology::master, Topology::quorum});
    Kind kind = dice.one_of(
        {Kind::exclusive(), Kind::exclusive(), Kind::writer(), Kind::reader(), Kind::permit(3)});
    Waiting waiting = dice.one_of({Waiting::automatic, Waiting::poll, Waiting::queue});
    if (dice.chance(35)) { // A Mutex with the default way of waiting has the most paths to take.
        kind = Kind::exclusive();
        waiting = Waiting::automatic;
    }
    if (topology == Topology::quorum) {
        kind = kind.counted() ? Kind::reader() : kind;
        waiting = waiting == Waiting::queue ? Waiting::automatic : waiting;
    }
    return {"k",
            kind,
            {.ttl = dice.one_of<Millis>({20ms, 300ms, 30s, 30s}),
             .waiting = waiting,
             .replicas = dice.one_of({0, 0, 0, 1}),
             .io_timeout = dice.one_of<Millis>({50ms, 2s})},
            topology};
}

/// A smaller seed makes no simpler run, so a run that fails is printed as it is.
inline rc::Gen<std::uint64_t> any_seed() {
    return rc::gen::noShrink(
        rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
}

} // namespace simulation
