#pragma once

#include <redlock/detail/os/compiler.hpp>

// Each public header is empty without REDLOCK_HAS_CXX20, so that this is the only error.
#if REDLOCK_LANGUAGE >= 202002L
#define REDLOCK_HAS_CXX20
#else
#error "redlock needs C++20: compile with -std=c++20 or later (MSVC: /std:c++20)"
#endif

// REDLOCK_DECL marks a function that is defined in an .ipp file. By default the public headers
// include those files. With REDLOCK_SEPARATE_COMPILATION only <redlock/src.hpp> does, and they are
// exported, so that one shared library can have them on behalf of the whole program.
#ifdef REDLOCK_SEPARATE_COMPILATION
#define REDLOCK_DECL REDLOCK_EXPORT
#else
#define REDLOCK_DECL inline
#endif

// REDLOCK_LAZY_DECL and REDLOCK_LAZY mark the declaration and the definition of such a function
// that brings much code with it. By default it is a template, so that only its callers compile it.
#ifdef REDLOCK_SEPARATE_COMPILATION
#define REDLOCK_LAZY_DECL REDLOCK_EXPORT
#define REDLOCK_LAZY
#else
#define REDLOCK_LAZY_DECL template <class = void>
#define REDLOCK_LAZY template <class>
#endif
