// job URL: a header-only program that includes all of <windows.h> first, and so the old
// <winsock.h>. It takes the lock "k", draws a fence, and leaves the release until after `main`.

#include "../macros.hpp"

#include <redlock/redlock.hpp>
#include <redlock/testing.hpp>

#if !defined(min) || !defined(max) || !defined(ERROR) || !defined(near) || !defined(far) ||        \
    !defined(small) || !defined(interface)
#error "The library must leave the program's macros as they were."
#endif

namespace {
redlock::Guard guard;
} // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        return 2;
    }
    redlock::Mutex mutex{redlock::Client{argv[1]}, "k", {.ttl = std::chrono::minutes{10}}};
    guard = mutex.try_acquire_for(std::chrono::seconds{60});
    return guard.valid() && guard.fence() > 0 ? 0 : 1;
}
