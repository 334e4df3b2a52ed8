// <windows.h> defines macros with ordinary lower-case names. Each public header hides them by
// including this first, and gives them back by including pop_macros.hpp last. The pairs nest, so
// neither file has an include guard. No header of Windows may be included in between, because
// those need the macros.
#ifdef _WIN32
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("near")
#pragma push_macro("far")
#pragma push_macro("small")
#pragma push_macro("interface")
#undef min
#undef max
#undef near
#undef far
#undef small
#undef interface
#endif

// Before version 15, Clang cannot assemble an inline coroutine under -fsanitize=function, which is
// a part of -fsanitize=undefined.
#if defined(__clang__) && __clang_major__ < 15
#pragma clang attribute push(__attribute__((no_sanitize("function"))), apply_to = function)
void redlock_uses_the_attribute(); // Clang warns of a region that has no function.
#endif
