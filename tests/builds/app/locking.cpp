// A program may include hiredis itself, by its usual name, before the library does.
#ifndef ONLY_REDLOCK
#include <hiredis/hiredis.h>
#endif

#include <redlock/mutex.hpp>
#ifdef WITH_CLIENT // It takes longer to compile.
#include <redlock/client.hpp>
#endif

#include <cstdio>
#include <exception>
#include <string>

namespace {

template <class Connect> bool excludes(const char* way, Connect connect) try {
    const redlock::Guard first = redlock::Mutex{connect(), way}.try_acquire();
    const redlock::Guard second = redlock::Mutex{connect(), way}.try_acquire();
    return first && !second;
} catch (const std::exception& error) {
    std::printf("%s: %s\n", way, error.what());
    return false;
}

} // namespace

bool take_locks(const char* port) {
    std::printf("hiredis %d.%d, %s\n", HIREDIS_MAJOR, HIREDIS_MINOR,
                __cplusplus > 202002L ? "C++23" : "C++20");
    bool locked = excludes("context", [&] { return redisConnect("127.0.0.1", std::stoi(port)); });
#ifdef WITH_CLIENT
    locked &= excludes("client",
                       [&] { return redlock::Client{std::string{"redis://127.0.0.1:"} + port}; });
#endif
    return locked;
}
