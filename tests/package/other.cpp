#include "other.hpp"

#include <redlock/mutex.hpp>

void lock_elsewhere(redisContext* context) {
    redlock::Mutex mutex{context, "k", redlock::FixedBackoff{.max_attempts = 2}};
    const std::lock_guard lock{mutex};
}
