#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/forever.hpp>

#include <chrono>
#include <functional>
#include <string>
#include <system_error>

namespace redlock {

/// How a call waits for a busy lock. `poll`, like another library's lock, cannot get in while a
/// queue never drains. So on a busy key that has such users, make all of them poll.
enum class Waiting {
    automatic, ///< As `ClientOptions::waiting` says; else `queue`, but `poll` on a quorum. A
               ///< context polls, and joins a queue that is passing it over.
    poll,      ///< Try again at the retry policy's pace. No order among processes.
    queue,     ///< First come, first served. Refused on a quorum.
};

/// Something that happened to a lock, for logs and metrics.
struct Event {
    enum class Kind {
        acquired, ///< A hold began.
        gave_up,  ///< A call ended without the lock: it was busy, timed out or was cancelled.
        renewed,  ///< A renewal or an `extend` succeeded.
        lost,     ///< The hold ended without a release. At most once for each hold.
        released, ///< The hold was released, passed on locally or downgraded.
        error,    ///< A request failed. A hold goes on for as long as it is `valid()`.
    };

    Kind kind = Kind::acquired;
    std::string key{};
    std::chrono::milliseconds waited{};   ///< How long the acquire took.
    std::chrono::milliseconds held{};     ///< How long the hold has lasted.
    int attempts = 0;                     ///< As the retry policy counts them.
    std::error_code error{};              ///< Usually an `Errc`, for `gave_up`, `lost` and `error`.
    std::string message{};                ///< The cause in words, for `lost` and `error`.
    std::chrono::nanoseconds wait_time{}; ///< `waited`, before it was rounded down.
    std::chrono::nanoseconds hold_time{}; ///< `held`, before it was rounded down.
};

/// The settings of one lock. A value out of range throws `std::invalid_argument`.
struct Options {
    /// How long the key outlives a holder that has died. From 1 ms to a year.
    std::chrono::milliseconds ttl{30'000};
    /// Renew in the background at about a third of the ttl. Only a Client does.
    bool renew = true;
    /// Renewal stops once a hold is this old, so the hold is lost within one more ttl.
    std::chrono::milliseconds max_hold = forever;
    Waiting waiting = Waiting::automatic;
    /// How many replicas must acknowledge each grant, renewal and fence. To stay available after a
    /// failover, each master needs one replica more than this.
    int replicas = 0;
    /// The longest wait for one answer, and the bound of a single-shot call.
    std::chrono::milliseconds io_timeout{2'000};
    /// Ends the token, to tell operators who holds the lock. At most 1,024 bytes; empty: host:pid.
    std::string owner{};
    /// Called with no library lock held, on the calling thread or one of the Client's, so perhaps
    /// on two at once. It may release or destroy anything. What it throws is dropped.
    std::function<void(const Event&)> on_event{};
    /// The key stays until the hold is this old, even if it is released sooner or its holder dies.
    /// So of several hosts that start a job at about the same time, only one runs it. At most a
    /// year. It turns `local_handover` off.
    std::chrono::milliseconds min_hold{0};
    /// On a Client, a release of an exclusive hold passes it to the Client's next waiting caller
    /// with no request, until the Client has had the key for this long. Those callers need this
    /// option too, and equal `ttl`, `waiting`, `replicas` and `owner`. They go ahead of other
    /// processes' waiters, and their holds share one token. Zero turns it off.
    std::chrono::milliseconds local_handover{0};

    /// On a Client, `unlock()` and a guard's destructor do not wait for the server. Only the
    /// Client's `on_event` hears how such a release went, and `Guard::release()` still waits. The
    /// end of the Client, and that of the process, wait for it for up to one `io_timeout`.
    bool background_release = false;

    /// The fence is drawn with the lock, so `Guard::fence()` sends nothing. That takes no round
    /// trip of its own for a free lock, except on a quorum. An acquire that cannot draw it fails.
    /// It turns `local_handover` off, and a Semaphore ignores it.
    bool fenced = false;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
