#pragma once

#include <redlock/detail/os/clock.hpp>

#include <map>
#include <memory>
#include <utility>

namespace redlock::detail {

/// Something that waits in a timetable, and that may end by running the user's code.
class Job {
public:
    virtual ~Job() = default;

    /// Runs on a callback thread, if the job is handed to the `CallbackRunner`.
    virtual void call_back() noexcept {}
};

/// Jobs in order of time. An entry moves within a timetable, and from one to another, without
/// allocating, so a loss or a result is delivered even when memory has run out.
using Timetable = std::multimap<Time, std::shared_ptr<Job>>;

inline void reschedule(Timetable& table, Timetable::iterator& entry, Time when) noexcept {
    Timetable::node_type node = table.extract(entry);
    node.key() = when;
    entry = table.insert(std::move(node));
}

inline Time first_due(const Timetable& table) noexcept {
    return table.empty() ? never : table.begin()->first;
}

/// How many jobs of one timetable the I/O thread takes before it looks at the others again.
inline constexpr int jobs_per_turn = 256;

} // namespace redlock::detail
