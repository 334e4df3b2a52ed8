#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/kind.hpp>
#include <redlock/detail/protocol/slots.hpp>
#include <redlock/detail/text.hpp>
#include <redlock/options.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// What a lock's requests go to, as far as that changes its decisions.
enum class Topology {
    context, ///< The caller's own connection, which cannot be made again after a fault.
    master,  ///< A Client with one master for each key.
    quorum,  ///< A Client with independent servers that vote.
};

inline constexpr const char* no_queue_on_a_quorum =
    "Waiting::queue cannot use a quorum, whose servers could each put the waiters in a different "
    "order";

inline void require_argument(bool holds, const char* message) {
    if (!holds) {
        throw std::invalid_argument{concat({"redlock: ", message})};
    }
}

/// A ttl in whole milliseconds, rounded up.
inline Millis checked_ttl(Duration ttl) {
    require_argument(ttl >= Millis{1} && ttl <= std::chrono::years{1},
                     "a ttl must be from 1 ms to a year");
    return std::chrono::ceil<Millis>(ttl);
}

/// One lock's checked settings. They refer to no Client and to none of the user's code, so the I/O
/// thread may keep them and may be the last to let go of them.
struct LockConfig {
    /// Throws `std::invalid_argument` for what is out of range or cannot work on `where`.
    LockConfig(std::string lock_key, Kind lock_kind, const Options& options, Topology where)
        : key{std::move(lock_key)}, kind{std::move(lock_kind)}, owner{options.owner},
          ttl{checked_ttl(to_duration(options.ttl))}, max_hold{to_duration(options.max_hold)},
          io_timeout{to_duration(options.io_timeout)}, min_hold{options.min_hold},
          local_handover{to_duration(options.local_handover)}, replicas{options.replicas},
          topology{where}, renew{options.renew}, background_release{options.background_release &&
                                                                    where != Topology::context},
          fenced{options.fenced && !kind.counted()}, queued{options.waiting == Waiting::automatic
                                                                ? where == Topology::master
                                                                : options.waiting ==
                                                                      Waiting::queue} {
        require_argument(io_timeout > Duration::zero(), "io_timeout must be at least 1 ms");
        require_argument(max_hold > Duration::zero(), "max_hold must be at least 1 ms");
        require_argument(replicas >= 0, "replicas must not be negative");
        require_argument(min_hold >= Millis::zero() && min_hold <= std::chrono::years{1},
                         "min_hold must be from zero to a year");
        require_argument(options.local_handover >= Millis::zero(),
                         "local_handover must not be negative");
        require_argument(owner.size() <= 1024, "the owner is longer than 1,024 bytes");
        require_argument(!key.empty(), "the key is empty");
        require_argument(key.size() <= std::size_t{16} << 20U, "the key is longer than 16 MiB");
        require_argument(!queued || topology != Topology::quorum, no_queue_on_a_quorum);
        require_argument(!kind.counted() || topology != Topology::quorum,
                         "a Semaphore cannot use a quorum, whose servers could each admit a "
                         "different set of holders");
        queue_key = key + companion_suffix(key, "queue");
        // A writer that polls needs no more than its barrier to get a turn.
        joins_if_passed_over =
            !queued && (kind.reads() || (options.waiting == Waiting::automatic &&
                                         topology == Topology::context && !kind.bars_readers));
        if (local_handover > Duration::zero() && min_hold == Millis::zero() && !fenced &&
            topology != Topology::context && !kind.shared()) {
            handover_line = concat({ttl_text(),
                                    queued              ? "q"
                                    : kind.bars_readers ? "w"
                                                        : "x",
                                    std::to_string(replicas), " ", std::to_string(owner.size()),
                                    " ", owner, key});
        }
    }

    [[nodiscard]] bool hands_over_locally() const noexcept { return !handover_line.empty(); }

    /// False for the plain recipe, which touches nothing but the key.
    [[nodiscard]] bool serves_queue() const noexcept { return queued || kind.shared(); }

    /// When a request that starts at `start` is abandoned.
    [[nodiscard]] Time io_deadline(Time start) const noexcept { return after(start, io_timeout); }

    [[nodiscard]] std::string ttl_text() const { return std::to_string(ttl.count()); }

    /// How long a grant makes the key last.
    [[nodiscard]] Millis expiry() const noexcept { return std::max(ttl, min_hold); }
    [[nodiscard]] std::string expiry_text() const { return std::to_string(expiry().count()); }

    std::string key;
    std::string queue_key;
    std::string handover_line; ///< Equal for locks that can pass a hold to each other; or empty.
    Kind kind;
    std::string owner;
    Millis ttl;
    Duration max_hold;
    Duration io_timeout;
    Millis min_hold;
    Duration local_handover;
    int replicas;
    Topology topology;
    bool renew;
    bool background_release;
    bool fenced;
    bool queued;                       ///< Its waiters join the queue, and do not poll.
    bool joins_if_passed_over = false; ///< Its waiters poll, until others keep going first.
};

} // namespace redlock::detail
