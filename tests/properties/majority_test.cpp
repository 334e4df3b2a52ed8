#include "properties/generators.hpp"

#include <redlock/detail/protocol/majority.hpp>

namespace properties {

using namespace redlock::detail;

RC_GTEST_PROP(Majority, OnlyMoreThanHalfSayYesAndAllAnswersSettleAVote, ()) {
    const auto draw = [](std::size_t most) {
        return static_cast<std::size_t>(between(0, static_cast<std::int64_t>(most)));
    };
    Votes votes{1 + draw(8)};
    votes.yes = draw(votes.total);
    votes.no = draw(votes.total - votes.yes);
    votes.failed = draw(votes.total - votes.yes - votes.no);
    for (const VoteRule vote_rule : {VoteRule::majority, VoteRule::contest}) {
        const Verdict verdict = judge(votes, vote_rule);
        RC_ASSERT((verdict == Verdict::yes) == (2 * votes.yes > votes.total));
        if (verdict == Verdict::no || verdict == Verdict::failed) {
            RC_ASSERT(2 * (votes.total - votes.no - votes.failed) <= votes.total);
        }
        if (votes.yes + votes.no + votes.failed == votes.total) {
            RC_ASSERT(verdict != Verdict::open);
        }
    }
}

} // namespace properties
