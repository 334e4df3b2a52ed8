#pragma once

#include "suite/common.hpp"

namespace suite {

/// A relay in front of a real Redis, through which that behaves as another server does. What it
/// imitates comes from the sources and manuals of Dragonfly and Garnet. The habits are:
///
///   numeric_scores  Lua gets scores as numbers, and not as strings.
///   textual_counts  Lua gets a channel's number of subscribers as a string. Neither server is
///                   known to do this, but no script needs to assume otherwise.
///   declared_keys   A script may use only the keys that it was given.
///   strict_math     As in Lua 5.4, math.min and math.max take no string for a number.
///   no_tracking     CLIENT TRACKING needs RESP3.
///   no_pxat         SET has no PXAT.
///   no_wait         There is no WAIT.
///   no_time         There is no TIME.
///
/// Lua 5.4's integers and floats cannot be imitated here. tests/sim/redis/run covers them.
class Dialect {
public:
    static Words dragonfly() {
        return {"numeric_scores", "declared_keys", "strict_math", "no_tracking"};
    }
    static Words garnet() { return {"declared_keys", "strict_math", "no_pxat", "no_wait"}; }
    static Words both() {
        Words habits = dragonfly();
        for (std::string& habit : garnet()) {
            habits.push_back(std::move(habit));
        }
        return habits;
    }

    Dialect(const Redis& server, const Words& habits)
        : process_{command_line(server, habits), directory_ / "log"} {
        wait_for("a relay to start", [this] {
            if (!process_.running()) {
                throw std::runtime_error{"the relay ended: " + read_file(directory_ / "log")};
            }
            return connect(port())->err == 0;
        });
    }

    [[nodiscard]] int port() const { return port_.number(); }
    [[nodiscard]] std::string url() const { return "redis://127.0.0.1:" + std::to_string(port()); }

private:
    [[nodiscard]] Words command_line(const Redis& server, Words habits) const {
        habits.insert(habits.begin(), {REDLOCK_PYTHON, REDLOCK_SOURCE "/tests/suite/dialect.py",
                                       std::to_string(port()), std::to_string(server.port())});
        return habits;
    }

    Scratch directory_;
    Port port_;
    Process process_;
};

} // namespace suite
