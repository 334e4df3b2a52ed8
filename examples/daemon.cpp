// A daemon of which only one may run. It takes the lock while its starter can still be told of a
// rival, and keeps it across daemon(), which forks. SIGTERM ends it.
//
//     daemon redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <system_error>

#include <unistd.h>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    redlock::Mutex only_one{client, "example:daemon", {.ttl = 5s}};
    redlock::Guard guard = only_one.try_acquire();
    if (!guard) {
        std::cerr << "it is running already\n";
        return 1;
    }

    // A guard does not work in a forked child, but its token does. The key stays all the while.
    const std::string token = guard.detach();
    if (::daemon(0, 1) != 0) { // A real one would close its output too, and keep a log.
        throw std::system_error{errno, std::generic_category(), "daemon"};
    }
    sigset_t stop;
    ::sigemptyset(&stop);
    ::sigaddset(&stop, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    guard = only_one.adopt(token); // It is empty if the key has expired meanwhile.

    std::cout << ::getpid() << " is the daemon" << std::endl;
    for (const timespec pause{0, 100'000'000}; guard.valid();) {
        // One piece of the daemon's work goes here.
        if (::sigtimedwait(&stop, nullptr, &pause) == SIGTERM) {
            std::cout << "it was told to stop" << std::endl;
            return 0;
        }
    }
    std::cout << "it has lost the lock" << std::endl;
    return 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
