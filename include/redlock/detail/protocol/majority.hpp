#pragma once

#include <redlock/detail/protocol/request.hpp>

#include <cstddef>

namespace redlock::detail {

constexpr std::size_t majority_of(std::size_t servers) noexcept { return servers / 2 + 1; }

/// The answers so far of `total` configured servers.
struct Votes {
    std::size_t total = 0;
    std::size_t yes = 0;
    std::size_t no = 0;
    std::size_t failed = 0;
};

enum class Verdict {
    open,    ///< Wait for more.
    leaning, ///< There is an answer (no, or a survey's), but more votes could improve it.
    yes,
    no,
    failed,
};

constexpr Verdict judge(Votes votes, VoteRule vote_rule) noexcept {
    const std::size_t needed = majority_of(votes.total);
    const std::size_t spare = votes.total - needed;
    const std::size_t answered = votes.yes + votes.no;
    const std::size_t out = votes.total - answered - votes.failed;
    if (vote_rule != VoteRule::survey && votes.yes >= needed) {
        return Verdict::yes;
    }
    if (vote_rule != VoteRule::survey && votes.no > spare) {
        return Verdict::no;
    }
    if (vote_rule == VoteRule::majority) {
        return votes.yes + out >= needed || votes.no + out > spare ? Verdict::open
                                                                   : Verdict::failed;
    }
    if (answered < needed) {
        return votes.failed > spare ? Verdict::failed : Verdict::open;
    }
    return vote_rule == VoteRule::contest && votes.yes + out < needed ? Verdict::no
                                                                      : Verdict::leaning;
}

} // namespace redlock::detail
