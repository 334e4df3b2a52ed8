#pragma once

#include <dlfcn.h>

/// The C library's own function, which this program's function of that name hides.
#define REAL(name)                                                                                 \
    ([] {                                                                                          \
        static decltype(&::name) function = nullptr;                                               \
        if (function == nullptr) {                                                                 \
            function = reinterpret_cast<decltype(&::name)>(::dlsym(RTLD_NEXT, #name));             \
        }                                                                                          \
        return function;                                                                           \
    }())
