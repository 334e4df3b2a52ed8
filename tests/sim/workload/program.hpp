#pragma once

#include "sim/check/calls.hpp"
#include "sim/workload/locks.hpp"

#include <redlock/client.hpp>

#include <functional>
#include <memory>
#include <optional>

/// What the simulated programs do with the library.
namespace sim {

/// One process, and what its threads share.
struct Program {
    check::App& app;
    std::optional<redlock::Client> client{}; ///< Empty once it has been dropped.
    redlock::Waiting waiting = redlock::Waiting::automatic;
    Duration connect_timeout{};
    /// Lock objects that all its threads use.
    std::vector<std::shared_ptr<Lock>> shared_locks{};
    check::Owner* handing_over = nullptr; ///< Its locks with `local_handover` need equal options.
    int unfinished = 0;                   ///< Workers, helpers and asynchronous calls.
    bool idle = false;                    ///< All that it has left to do is the finale.

    void finish_one() {
        --unfinished;
        wake_all(&app.process);
    }

    /// Runs `body` on another thread of the program.
    void fork(std::function<void()> body);
};

/// Whether the faults have healed, so that it is time to prove progress and to end.
inline bool finale = false;

/// Whether every program that is alive has either ended or is waiting for the finale.
bool programs_are_idle();

/// Runs one program after another until the end of the run.
void run_programs();

/// Calls the library, and returns what it threw.
template <class Body> check::Failure attempt(Body&& body) {
    std::exception_ptr thrown;
    try {
        const InLibrary inside{true};
        std::forward<Body>(body)();
    } catch (...) {
        thrown = std::current_exception();
    }
    return check::Failure{thrown};
}

/// The time during which the library is inside the user's code.
class Callback {
public:
    explicit Callback(Program& program, Excuse excuse = Excuse::callbacks);
    Callback(const Callback&) = delete;
    Callback& operator=(const Callback&) = delete;
    ~Callback();

    /// Sometimes takes its time, now or when the thread ends.
    void dawdle() const;
    /// The same, and sometimes throws.
    void misbehave() const;

private:
    InLibrary outside_{false};
    check::App& app_;
    Excuse excuse_;
    Time began_ = now();
};

/// A duration for a hold or a wait: mostly of the plan's pace, and now and then of its ttl.
Duration some_time();

/// Waits for some time, or until the process is in the middle of a request.
void await_any_moment(const Program& program, Duration patience);

/// Something that a worker does. It returns when it has started or finished all its calls.
void perform_an_activity(Program& program);

/// Takes and releases each key, or reports that it could not.
void prove_progress(Program& program);

} // namespace sim
