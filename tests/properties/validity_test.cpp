#include "properties/generators.hpp"

#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/protocol/validity.hpp>

#include <vector>

namespace properties {

using namespace redlock::detail;

RC_GTEST_PROP(Validity, EndsBeforeTheKeyCanOnAServerWhoseClockRunsAHundredthFast, ()) {
    const Time sent{Duration{magnitude(61)}};
    const Duration ttl = Millis{1 + magnitude(34)};
    const Duration trusted = valid_until(sent, ttl) - sent;
    RC_ASSERT(trusted + trusted / 100 < ttl);
    RC_ASSERT(trusted >= ttl / 100 * 94);
}

RC_GTEST_PROP(Validity, ARenewalIsDueAtAboutAThirdAndLeavesTimeForAnother, ()) {
    const Time sent{Duration{magnitude(61)}};
    const Duration ttl = Millis{1 + magnitude(34)};
    const Duration wait = renewal_due(sent, ttl) - sent;
    RC_ASSERT(wait > ttl / 4);
    RC_ASSERT(wait <= ttl / 3);
    RC_ASSERT(sent + 2 * wait < valid_until(sent, ttl));
}

RC_GTEST_PROP(Validity, NoWaitOverflowsADeadline, (std::int64_t count, double seconds)) {
    const Time now{Duration{magnitude(61)}};
    RC_ASSERT(after(now, to_duration(std::chrono::hours{count})) >= now);
    RC_ASSERT(after(now, to_duration(std::chrono::duration<double>{seconds})) >= now);
    RC_ASSERT(to_duration(Duration{count}).count() == std::max<std::int64_t>(count, 0));
}

RC_GTEST_PROP(Validity, NothingShortensAHoldAndNothingRevivesOne, (const std::vector<int>& steps)) {
    const Time soon = Clock::now() + std::chrono::hours{1};
    Validity validity{soon};
    Time expected = soon;
    for (const int step : steps) {
        if (step % 16 == 1 || step % 16 == -1) {
            step > 0 ? validity.lose() : void(validity.close());
            expected = {};
        } else {
            const Time wanted = soon + Duration{step};
            RC_ASSERT(validity.prolong(wanted) == (expected != Time{}));
            expected = expected == Time{} ? expected : std::max(expected, wanted);
        }
        RC_ASSERT(validity.until() == expected);
    }
}

} // namespace properties
