#pragma once

#include <redlock/detail/os/clock.hpp>
#include <redlock/detail/protocol/command.hpp>
#include <redlock/detail/protocol/fault.hpp>
#include <redlock/detail/protocol/script.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace redlock::detail {

/// How a quorum turns its servers' answers into one. A single server ignores it.
enum class VoteRule {
    majority, ///< Yes or no, once a majority settles it.
    contest,  ///< As `majority`, but a split vote is a no, and anything short of yes is undone.
    survey,   ///< Every answer that comes in good time; at least a majority.
};

using OnDissent = std::function<void(std::size_t server)>;

/// One command or script about one lock.
struct Request {
    /// The lane of requests that only keep a place or poll, so that nothing waits behind them.
    static constexpr int routine_lane = -1;

    const Script* script = nullptr; ///< If null, `words` is a whole command.
    /// How many keys it names. They are a script's first words, or follow a command's name.
    std::size_t keys = 0;
    Command words{};
    bool companion_optional = false; ///< The script also works without the keys after its first.
    bool repeatable = true;          ///< Taking effect twice does no harm.
    VoteRule vote_rule = VoteRule::majority;
    int replicas = 0;               ///< How many must acknowledge a yes.
    bool replicas_optional = false; ///< A server that refuses to count them is taken at its word.
    bool grants = false;            ///< On a yes, its sender acts as the holder.
    /// Requests of one lane share the I/O thread's connection to a server, and so stay in order.
    int lane = 0;
    /// At most one request, which is written behind this one if this one goes unanswered.
    std::vector<Request> undo{};
    /// At most one script, which is written right behind this one, so that it costs no round trip.
    /// It must check for itself what this one has done. Its failure is not this request's.
    std::vector<Request> follow_up{};

    /// On a quorum: the only server to ask, by its place in the list.
    std::optional<std::size_t> server{};
    /// On a quorum: is told of each server that says no where the majority says yes, even if that
    /// answer comes after the result.
    OnDissent on_dissent{};

    /// The key that decides where it goes; empty if it has none.
    [[nodiscard]] std::string_view key() const noexcept {
        return keys == 0 ? std::string_view{} : words[script != nullptr ? 0 : 1];
    }

    /// WAIT blocks its connection, so each number of replicas is a lane of its own.
    [[nodiscard]] int lane_taken() const noexcept { return replicas > 0 ? replicas : lane; }

    /// Takes the last companion key from it, and from its undo, which must work wherever it does.
    void drop_companion() noexcept {
        if (keys > 1) {
            words.erase(--keys);
        }
        for (Request& other : undo) {
            other.drop_companion();
        }
    }
};

/// Whether a reply is OK, a positive number, or an array that starts with one.
inline bool is_yes(const Reply& reply) noexcept {
    return reply.number > 0 || reply[0].number > 0 || reply.text == "OK";
}

struct Result {
    Fault fault{};
    Reply reply{};
    /// The reply `is_yes`.
    bool yes = false;
    /// There is a fault, but the request may have taken effect.
    bool unsure = false;
    /// The request's `undo` was sent.
    bool undone = false;
    /// The caller was stopped, and did not wait for the reply.
    bool abandoned = false;
    /// The number that the follow-up replied with; zero if it has failed.
    std::int64_t follow_up = 0;

    /// No later than when the request left.
    Time sent{};
    /// On a quorum, in place of `reply`: the replies that count, and the size of a majority.
    std::vector<Reply> replies{};
    std::size_t majority = 1;
    /// The master may have been replaced, so a yes would have needed its replicas' word too.
    bool master_in_doubt = false;
};

/// The replies of a quorum's servers, or the one reply of any other deployment.
inline std::span<const Reply> replies_in(const Result& result) noexcept {
    return result.replies.empty() ? std::span{&result.reply, 1} : std::span{result.replies};
}

/// One try at a request. An operation fills in the first two fields, and its driver the last.
struct Exchange {
    Request request{};
    Time deadline = never;
    Result result{};
};

} // namespace redlock::detail
