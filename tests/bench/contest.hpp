#pragma once

#include <chrono>
#include <vector>

namespace bench {

enum class Contender { redlock, polling, stampede, python, python_5ms };

struct Load {
    const char* name;
    int workers;
    std::chrono::microseconds hold;
    bool threads = false; ///< Of one process, and for redlock of one Client.
    bool delayed = false; ///< A round trip to the server takes a millisecond more.
};

struct Outcome {
    double rate;               ///< Holds a second.
    std::vector<double> waits; ///< Of every hold, in milliseconds.
    double fairness;           ///< Jain's index of the workers' numbers of holds.
};

/// Workers take the key "k" at `port` for `length`: each holds it, and rests for up to four times
/// as long. Throws if a counter that the lock guards shows two holders.
Outcome contest(Contender contender, const Load& load, int port, std::chrono::milliseconds length);

} // namespace bench
