#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

// The library's function bodies, for a program that defines REDLOCK_SEPARATE_COMPILATION in every
// source file. Exactly one of them includes this header. The CMake target redlock::compiled does
// both.

#include <redlock/detail/fake/fake.ipp>
#include <redlock/detail/runtime/acquire_all.ipp>
#include <redlock/detail/runtime/async.ipp>
#include <redlock/detail/runtime/client.ipp>
#include <redlock/detail/runtime/guard.ipp>
#include <redlock/detail/runtime/lock.ipp>
#include <redlock/detail/runtime/url.ipp>

#ifndef REDLOCK_SEPARATE_COMPILATION
#error "<redlock/src.hpp> needs REDLOCK_SEPARATE_COMPILATION to be defined in every source file"
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
