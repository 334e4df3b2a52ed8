#pragma once

#include <chrono>
#include <vector>

namespace bench {

enum class Contender { redlock, polling, stampede, python, python_5ms };

struct Load {
    const char* name;
    int workers;
    std::chrono::microseconds hold;
    int threads = 1;      ///< How many of the workers share a process, and for redlock a Client.
    bool delayed = false; ///< A round trip to the server takes a millisecond more.
    std::chrono::milliseconds local_handover{0}; ///< For redlock.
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
