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
