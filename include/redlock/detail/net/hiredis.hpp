#pragma once

// A source tree of hiredis, and the pkg-config files of some releases, offer only <hiredis.h>. That
// name comes first because it is never there by default, while the other may be the system's copy.
#if __has_include(<hiredis.h>)
#include <hiredis.h>
#else
#include <hiredis/hiredis.h>
#endif
