#pragma once

#include "sim/dice.hpp"

#include <redlock/guard.hpp>
#include <redlock/options.hpp>

#include <string>
#include <vector>

/// What came after release 0.2.0. The simulation also builds on that release's headers.
namespace sim {

template <class Options> void draw_added_options(Options& options) {
    if constexpr (requires { options.fenced; }) {
        options.fenced = sometimes("fenced", 3);
    }
    if constexpr (requires { options.background_release; }) {
        options.background_release = sometimes("background_release", 3);
    }
}

template <class Options> bool is_fenced(const Options& options) {
    if constexpr (requires { options.fenced; }) {
        return options.fenced;
    }
    return false;
}

template <class Options> bool releases_in_background(const Options& options) {
    if constexpr (requires { options.background_release; }) {
        return options.background_release;
    }
    return false;
}

using Commands = std::vector<std::vector<std::string>>;

template <class Guard>
concept CanWrite = requires(Guard guard, Commands commands) {
    guard.write(commands);
};

} // namespace sim
