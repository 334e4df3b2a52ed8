// Preloaded into real servers, which read their wall clock with gettimeofday.

#include "sim/redis/agreement/clock.hpp"

#include <cstdlib>

#include <sys/time.h>

extern "C" int gettimeofday(timeval* time, void* /*zone*/) noexcept {
    using agreement::SharedClock;
    static const SharedClock& clock = SharedClock::in_file(std::getenv(SharedClock::variable));
    const std::int64_t now = clock.now();
    *time = {now / 1'000'000, now % 1'000'000};
    return 0;
}
