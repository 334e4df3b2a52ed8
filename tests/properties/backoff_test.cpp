#include "properties/generators.hpp"

#include <redlock/backoff.hpp>

#include <algorithm>
#include <cmath>

namespace properties {

using std::chrono::milliseconds;

RC_GTEST_PROP(Backoff, APauseIsInTheUpperHalfOfItsDoubledStep, ()) {
    const redlock::ExponentialBackoff policy{milliseconds{magnitude(62)},
                                             milliseconds{magnitude(62)}};
    const auto attempt = static_cast<int>(1 + magnitude(30));
    const long double step = std::min<long double>(
        std::ldexp(static_cast<long double>(policy.initial.count()), std::min(attempt - 1, 100)),
        static_cast<long double>(policy.max_delay.count()));
    const auto pause = static_cast<long double>(policy.delay(attempt).count());
    RC_ASSERT(pause <= step);
    RC_ASSERT(pause >= step / 2);
}

RC_GTEST_PROP(Backoff, NoSettingGivesANegativePauseOrOneOverTheLimit,
              (std::int64_t initial, std::int64_t limit, int attempt)) {
    const auto pause =
        redlock::ExponentialBackoff{milliseconds{initial}, milliseconds{limit}}.delay(attempt);
    RC_ASSERT(pause.count() >= 0);
    RC_ASSERT(pause.count() <= std::max<std::int64_t>(limit, 0));
}

RC_GTEST_PROP(Backoff, BothPoliciesGiveUpAtEitherBoundAndNotBefore, ()) {
    const milliseconds wait{1 + magnitude(40)};
    const auto attempts = static_cast<int>(2 + magnitude(30));
    const auto check = [&](const auto& policy) {
        RC_ASSERT_FALSE(policy.gives_up(attempts - 1, wait - milliseconds{1}));
        RC_ASSERT(policy.gives_up(attempts, milliseconds{0}));
        RC_ASSERT(policy.gives_up(1, wait));
    };
    check(redlock::ExponentialBackoff{.max_wait = wait, .max_attempts = attempts});
    check(redlock::FixedBackoff{.max_wait = wait, .max_attempts = attempts});
}

} // namespace properties
