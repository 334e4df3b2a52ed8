#pragma once

#include <string>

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
    [[nodiscard]] bool reads() const noexcept { return mode.front() == 'r'; }
    [[nodiscard]] bool counted() const noexcept { return mode.front() == 's'; }
};

} // namespace redlock::detail
