#pragma once

// MSVC leaves __cplusplus at 199711 unless it is given /Zc:__cplusplus.
#ifdef _MSVC_LANG
#define REDLOCK_LANGUAGE _MSVC_LANG
#else
#define REDLOCK_LANGUAGE __cplusplus
#endif

// REDLOCK_EXPORT marks what shared libraries must have in common even under -fvisibility=hidden.
// Windows never merges the symbols of two DLLs, so there it means nothing.
#ifdef _WIN32
#define REDLOCK_EXPORT
#else
#define REDLOCK_EXPORT __attribute__((visibility("default")))
#endif

// REDLOCK_COROUTINE marks each coroutine. Before version 15, Clang cannot assemble an inline one
// under -fsanitize=function, which is a part of -fsanitize=undefined.
#if defined(__clang__) && __clang_major__ < 15
#define REDLOCK_COROUTINE __attribute__((no_sanitize("function")))
#else
#define REDLOCK_COROUTINE
#endif
