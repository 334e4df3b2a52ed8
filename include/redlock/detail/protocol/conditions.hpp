#pragma once

#include <redlock/detail/os/clock.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

namespace redlock::detail {

/// What the driver knows at the moment that it resumes an acquire.
struct Conditions {
    /// Whether the call may send, as far as other callers in this process are concerned.
    enum class Turn {
        ours,
        ours_with_followers, ///< Other callers of this Client wait behind it for the same key.
        behind,              ///< Callers of this Client that came earlier are waiting for the key.
        locked_out,          ///< Another thread has locked the same object.
    };

    bool stopped = false; ///< The caller has asked for a stop.
    Turn turn = Turn::ours;
    bool notified = false;   ///< Word has come since the last step that the key may be ours.
    bool known_busy = false; ///< The key is known to be taken, so a first SET would be wasted.
    bool throttled = false;  ///< Too many requests of this `Urgency` are in flight to the server.
    /// A release of the key that this Client began before the call has yet to be answered.
    bool behind_release = false;
    std::int64_t ticket =
        0;                 ///< The place in the queue that its time of arrival has earned, if any.
    std::size_t crowd = 0; ///< How many of the Client's calls are waiting on the server.
    std::string wake_address{}; ///< Where a release can wake us; empty while nobody can.
    std::string proof{}; ///< What a message since the last step has offered as proof of a grant.
};

/// Just under the second that a reservation lasts, in case its message is lost. A crowd checks in
/// less often, or a slow machine would spend on check-ins the time that hand-overs need: at first
/// 500 times a second in all, and however large it grows at most 8,000 times.
inline Millis check_in_every(const Conditions& conditions) noexcept {
    const Millis for_a_small_crowd = std::min(Millis{conditions.crowd * 2}, Millis{2'500});
    return std::max({Millis{900}, for_a_small_crowd, Millis{conditions.crowd / 8}});
}

inline constexpr const char* overload_text =
    "this Client is overloaded: too many of its requests were waiting for the server";

inline constexpr const char* unfinished_release_text =
    "this Client's own release of the key has had no answer yet";

/// How much it matters that a request leaves now.
enum class Urgency {
    none,    ///< There is nothing to send.
    routine, ///< It keeps a place in the queue, or polls.
    normal,  ///< It begins or ends a wait.
    urgent,  ///< The key stands idle until it arrives.
};

} // namespace redlock::detail
