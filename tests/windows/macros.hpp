// The macros of <windows.h>, as a program has them that MSVC compiles.
#pragma once

#include <version> // The first header of libstdc++ removes min and max.

#include <windows.h>

// MinGW's headers leave these out of C++.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define small char
