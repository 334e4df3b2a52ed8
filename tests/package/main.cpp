#include "other.hpp"

#include <redlock/redlock.hpp>
#ifdef WITH_TLS
#include <redlock/tls.hpp>
#endif

#include <cstdio>
#include <string>

int main(int /*argc*/, char** argv) {
#ifdef WITH_TLS
    (void)redlock::tls();
#endif
    try {
        const redlock::Client absent{"unix:///dev/null/absent?db=1",
                                     {.connect_timeout = std::chrono::milliseconds{50}}};
    } catch (const redlock::Error& error) {
        std::puts(error.code() == redlock::Errc::unreachable ? "absent" : "another code");
    }
    redlock::Mutex mutex{redlock::Client{std::string{"redis://127.0.0.1:"} + argv[1]}, "k"};
#ifdef MISUSE
    if (mutex.try_acquire()) {
    }
#endif
    const std::lock_guard lock{mutex};
    try {
        lock_elsewhere(redisConnect("127.0.0.1", std::stoi(argv[1])));
    } catch (const redlock::Error& error) {
        std::puts(error.code() == redlock::Errc::timeout ? "excluded" : "another code");
    }
}
