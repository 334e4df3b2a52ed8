#pragma once

#include "sim/dice.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <string>

namespace sim {

Time now();

/// Adds up the time during which at least one of something is going on.
class Meter {
public:
    void enter() { total_ -= depth_++ == 0 ? now() : Time{}; }
    void leave() { total_ += --depth_ == 0 ? now() : Time{}; }
    [[nodiscard]] Duration reading() const { return total_ + (depth_ > 0 ? now() : Time{}); }

private:
    Duration total_{};
    int depth_ = 0;
};

/// Time that the manual does not hold against the library. Each kind includes those before it.
enum class Excuse {
    stalls,    ///< A thread of the process was not allowed to run.
    callbacks, ///< An observer, a handler or a retry policy was running.
    helpers,   ///< A name lookup, `credentials` or `map_address` was running.
};

/// When faults last touched a process.
struct Trouble {
    Time until = long_ago;
    Time lossy_until = long_ago; ///< Requests were dropped or refused, and not merely delayed.
    int lasting = 0;             ///< Faults of that kind that are under way, with no end fixed yet.

    void delay(Time end) { until = std::max(until, end); }
    void lose(Time end) {
        delay(end);
        lossy_until = std::max(lossy_until, end);
    }
};

/// Faults of the servers touch every process.
inline Trouble common_trouble;

struct Connection;

/// A socket or an eventfd.
struct Descriptor {
    bool is_event = false;
    bool blocking = true;
    std::uint64_t count = 0;
    Duration read_timeout = never;
    std::shared_ptr<Connection> connection{};
};

struct Process {
    std::string name;
    std::map<int, Descriptor> descriptors{};
    int library_threads = 0;
    int threads_in_user_code = 0;

    Time paused_until{};   ///< `never` once it has died.
    Duration suspended{};  ///< For this long in all, its monotonic clock has stood still.
    Duration wall_error{}; ///< How far its wall clock is ahead.
    Time no_threads_until{};
    Time no_descriptors_until{};
    Time no_memory_until{};

    Trouble trouble{};
    std::map<Excuse, Meter> excuses{};

    [[nodiscard]] bool dead() const { return paused_until == never; }
    [[nodiscard]] Time troubled_until() const {
        return std::max({trouble.until, common_trouble.until, lossy_until()});
    }
    [[nodiscard]] Time lossy_until() const {
        return std::max({trouble.lossy_until, common_trouble.lossy_until,
                         trouble.lasting + common_trouble.lasting > 0 ? now() : long_ago});
    }

    void begin(Excuse excuse) { each_meter(excuse, &Meter::enter); }
    void end(Excuse excuse) { each_meter(excuse, &Meter::leave); }

private:
    void each_meter(Excuse from, void (Meter::*step)()) {
        for (const Excuse kind : {Excuse::stalls, Excuse::callbacks, Excuse::helpers}) {
            if (kind >= from) {
                (excuses[kind].*step)();
            }
        }
    }
};

/// Measures time, less what is excused.
class Stopwatch {
public:
    Stopwatch(Process& process, Excuse excuse)
        : meter_{&process.excuses[excuse]}, excused_before_{meter_->reading()} {}

    [[nodiscard]] Duration excused() const { return meter_->reading() - excused_before_; }
    [[nodiscard]] Duration elapsed() const { return now() - began_ - excused(); }

private:
    const Meter* meter_;
    Duration excused_before_;
    Time began_ = now();
};

} // namespace sim
