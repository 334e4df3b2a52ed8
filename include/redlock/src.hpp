#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

// The library's function bodies, for a program that defines REDLOCK_SEPARATE_COMPILATION in every
// source file. Exactly one of them includes this header. The CMake target redlock::compiled does
// both.

#include <redlock/detail/impl/acquire_all.ipp>
#include <redlock/detail/impl/async.ipp>
#include <redlock/detail/impl/client.ipp>
#include <redlock/detail/impl/fake.ipp>
#include <redlock/detail/impl/guard.ipp>
#include <redlock/detail/impl/lock.ipp>
#include <redlock/detail/impl/url.ipp>

#ifndef REDLOCK_SEPARATE_COMPILATION
#error "<redlock/src.hpp> needs REDLOCK_SEPARATE_COMPILATION to be defined in every source file"
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
