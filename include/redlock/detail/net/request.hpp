#pragma once

#include <redlock/detail/base/clock.hpp>
#include <redlock/detail/net/fault.hpp>
#include <redlock/detail/net/resp.hpp>
#include <redlock/detail/net/script.hpp>

#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock::detail {

/// How a quorum turns its servers' answers into one. A single server ignores it.
enum class Tally {
    majority, ///< Yes or no, once a majority settles it.
    contest,  ///< As `majority`, but a split vote is a no, and anything short of yes is undone.
    survey,   ///< Every answer that comes in good time; at least a majority.
};

/// One operation on one lock. It only views its words, which must outlive it.
struct Request {
    std::string_view key{};         ///< Decides where it goes.
    const Script* script = nullptr; ///< If null, `words` is a whole command.
    std::size_t keys = 0;           ///< How many of a script's `words` are keys.
    Command words{};
    bool companion_optional = false; ///< The script also works without its second key.
    bool repeatable = true;          ///< Taking effect twice does no harm.
    Tally tally = Tally::majority;
    int replicas = 0;        ///< How many must acknowledge a yes.
    Request* undo = nullptr; ///< Written behind this request if it goes unanswered.
};

/// Leaves a request with only the lock's key, and its undo too, which must work wherever it does.
inline void drop_companion(Request& request) noexcept {
    for (Request* part = &request; part != nullptr; part = part->undo) {
        if (part->keys == 2) {
            part->words.erase(1);
            part->keys = 1;
        }
    }
}

struct Result {
    Fault fault{};
    Reply reply{};
    /// The reply was OK, a positive number, or an array that starts with one.
    bool yes = false;
    /// There is a fault, but the request may have taken effect.
    bool unsure = false;
    /// The request's `undo` was sent.
    bool undone = false;
    /// No later than when the request left.
    Time sent{};
    /// On a quorum, in place of `reply`: the replies that count, and the size of a majority.
    std::vector<Reply> replies{};
    std::size_t majority = 1;

    /// The replies of a quorum and of a single server in one form.
    std::vector<Reply> take_replies() {
        if (replies.empty()) {
            replies.push_back(std::move(reply));
        }
        return std::move(replies);
    }
};

/// Receives a result, once, and never from inside the call that was given it.
using Done = std::function<void(Result&&)>;

} // namespace redlock::detail
