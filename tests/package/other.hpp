#pragma once

#include <hiredis/hiredis.h>

/// Throws if the key "k" is busy.
__attribute__((visibility("default"))) void lock_elsewhere(redisContext* context);
