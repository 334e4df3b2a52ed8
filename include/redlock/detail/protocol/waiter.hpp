#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/grant.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

namespace redlock::detail {

/// What an acquire's own process knows that bears on it.
struct LocalState {
    /// Whether the call may send, as far as other callers in this process are concerned.
    enum class Turn {
        ours,
        ours_with_followers, ///< Other callers of this Client wait behind it for the same key.
        behind,              ///< Earlier callers of this Client are to ask the server first.
        locked_out,          ///< Another thread has locked the same object.
    };

    Turn turn = Turn::ours;
    bool notified = false;   ///< Word has come since the last `observe` that the key may be ours.
    bool known_busy = false; ///< The key is known to be taken, so a first SET would be wasted.
    /// A release of the key that this Client began before the call has yet to be answered.
    bool behind_release = false;
    std::int64_t ticket =
        0;                 ///< The place in the queue that its time of arrival has earned, if any.
    std::size_t crowd = 0; ///< How many of the Client's calls are waiting on the server.
    std::string wake_address{}; ///< Where a release can wake us; empty while nobody can.
    std::string
        proof{}; ///< What a message since the last `observe` has offered as proof of a grant.
    Time changes_by = never; ///< It is to be observed again by then, even with no wake-up.
};

/// Just under the second that a reservation lasts, in case its message is lost. A crowd checks in
/// less often, or a slow machine would spend on check-ins the time that hand-overs need: at first
/// 500 times a second in all, and however large it grows at most 8,000 times.
inline Millis check_in_every(const LocalState& local_state) noexcept {
    const Millis for_a_small_crowd = std::min(Millis{local_state.crowd * 2}, Millis{2'500});
    return std::max({Millis{900}, for_a_small_crowd, Millis{local_state.crowd / 8}});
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

/// An acquire's dealings with its own process. Only a Client has use for those with defaults.
class Waiter {
public:
    virtual ~Waiter() = default;

    /// Returns the present state, and consumes any wake-up message. On a Client it also starts the
    /// threads and joins the local lines.
    [[nodiscard]] virtual LocalState observe(Time now) = 0;
    [[nodiscard]] virtual std::string make_token() = 0;
    /// Makes the hold. If it throws, the grant is given back.
    virtual void accept(Grant grant, Time now) = 0;

    /// Whether few enough requests of this urgency are in flight. If so, this one counts among them
    /// until it is asked about another urgency; and if not, the call is woken when there are.
    [[nodiscard]] virtual bool may_send(Urgency /*urgency*/) { return true; }
    /// Arranges for the server's wake-ups.
    virtual void subscribe() {}
    /// Makes a hold of what another caller has passed on, if one has. With `last`, the call is
    /// about to act by itself, and so takes no offer later.
    [[nodiscard]] virtual bool take_local_handover(Time /*now*/, bool /*last*/) { return false; }
    virtual void note_refusal(const Refusal& /*refusal*/, Time /*sent*/) noexcept {}
    virtual void note_fault() noexcept {}
    /// Sends `release` in the background, from then on.
    virtual void clean_up(const Request& /*release*/, Time /*from*/) {}
};

} // namespace redlock::detail
