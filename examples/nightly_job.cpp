// A job that every host starts and one runs. It outlives its ttl, and stops if it loses the lock.
// Start two; or, while it runs, `redis-cli del example:nightly`.
//
//     nightly_job redis://localhost:6379

#include <redlock/redlock.hpp>

#include <iostream>
#include <thread>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    redlock::Mutex nightly{client, "example:nightly", {.ttl = 2s}};
    const redlock::Guard guard = nightly.try_acquire();
    if (!guard) {
        std::cout << "another host is writing the report\n";
        return 0;
    }

    // Five seconds of work under a ttl of two: the Client renews it.
    const std::stop_token lost = guard.lost_token();
    for (int page = 1; page <= 20; ++page) {
        if (lost.stop_requested()) {
            std::cout << "lost the lock; stopping before page " << page << '\n';
            return 1;
        }
        std::cout << "page " << page << std::endl;
        std::this_thread::sleep_for(250ms);
    }
    std::cout << "the report is complete\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
