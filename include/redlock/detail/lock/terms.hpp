#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/topology/slots.hpp>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// All that a kind of lock tells the shared mechanisms about itself.
struct Kind {
    std::string mode;          ///< What the scripts call it.
    bool bars_readers = false; ///< Even while it polls, it holds back readers that come after it.

    static Kind exclusive() { return {"x"}; }
    static Kind writer() { return {"x", true}; }
    static Kind reader() { return {"r"}; }
    static Kind permit(int limit) { return {'s' + std::to_string(limit)}; }

    /// Its holders share a sorted set, where others have a string to themselves.
    [[nodiscard]] bool shared() const noexcept { return mode.front() != 'x'; }
    [[nodiscard]] bool counted() const noexcept { return mode.front() == 's'; }
};

/// What requests about one lock are made of. It refers to no Client, so background work can hold
/// it without keeping one alive.
struct Terms {
    Terms(std::string lock_key, Kind lock_kind, bool waits_in_queue)
        : key{std::move(lock_key)}, queue_key{key + companion_suffix(key, "queue")},
          kind{std::move(lock_kind)}, queued{waits_in_queue} {}

    std::string key;
    std::string queue_key;
    Kind kind;
    bool queued;

    /// False for the plain recipe, which touches nothing but the key.
    [[nodiscard]] bool serves_queue() const noexcept { return queued || kind.shared(); }
};

inline constexpr std::size_t max_key_bytes = std::size_t{16} << 20U;

inline std::string checked_key(std::string key) {
    if (key.empty()) {
        throw std::invalid_argument{"redlock: the key is empty"};
    }
    if (key.size() > max_key_bytes) {
        throw std::invalid_argument{"redlock: the key is longer than 16 MiB"};
    }
    return key;
}

/// A ttl in whole milliseconds, rounded up.
inline Millis checked_ttl(Span ttl) {
    if (ttl < Millis{1} || ttl > std::chrono::years{1}) {
        throw std::invalid_argument{"redlock: a ttl must be from 1 ms to a year"};
    }
    return std::chrono::ceil<Millis>(ttl);
}

/// Until when a hold is trusted, if its request left at `sent`. One hundredth of the ttl allows for
/// clocks that run at different rates; a twentieth, up to 50 ms, for announcing the loss in time.
constexpr Time valid_until(Time sent, Span ttl) noexcept {
    return sent + ttl - ttl / 100 - std::min<Span>(ttl / 20, Millis{50});
}

/// When to renew next. Times are rounded down to a grid, so that renewals go out in batches.
constexpr Time renewal_due(Time sent, Span ttl) noexcept {
    const Time due = sent + ttl / 3;
    return due - due.time_since_epoch() % std::min<Span>(ttl / 32, Millis{20});
}

} // namespace redlock::detail
