#pragma once

#include <string>

namespace redlock::detail {

/// All that a kind of lock tells the shared mechanisms about itself.
struct Kind {
    std::string mode;          ///< What the scripts call it.
    bool bars_readers = false; ///< Even while it polls, it holds back readers that come after it.
    int permits = 1;           ///< How many of a semaphore's permits one hold takes.
    bool from_writer = false;  ///< The hold that this reader adopts is a writer's.

    static Kind exclusive() { return {"x"}; }
    static Kind writer() { return {"x", true}; }
    static Kind reader() { return {"r"}; }
    static Kind former_writer() { return {.mode = "r", .from_writer = true}; }
    static Kind permit(int limit, int count = 1) {
        return {.mode = 's' + std::to_string(limit), .permits = count};
    }

    /// Its holders share a sorted set, where others have a string to themselves.
    [[nodiscard]] bool shared() const noexcept { return mode.front() != 'x'; }
    [[nodiscard]] bool reads() const noexcept { return mode.front() == 'r'; }
    [[nodiscard]] bool counted() const noexcept { return mode.front() == 's'; }
    /// It needs more room than those it competes with, so they would pass a poller for ever.
    [[nodiscard]] bool needs_entry() const noexcept { return bars_readers || permits > 1; }
};

} // namespace redlock::detail
