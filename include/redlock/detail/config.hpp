#pragma once

// Each public header is empty without REDLOCK_HAS_CXX20, so that this is the only error.
#if __cplusplus >= 202002L
#define REDLOCK_HAS_CXX20
#else
#error "redlock needs C++20: compile with -std=c++20 or later"
#endif

// REDLOCK_DECL marks a function that is defined in an .ipp file. By default the public headers
// include those files. With REDLOCK_SEPARATE_COMPILATION only <redlock/src.hpp> does.
#ifdef REDLOCK_SEPARATE_COMPILATION
#define REDLOCK_DECL __attribute__((visibility("default")))
#else
#define REDLOCK_DECL inline
#endif
