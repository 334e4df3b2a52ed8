// A plugin that waits for a loss and then destroys everything, as plugin_test.cpp asks it to.

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <chrono>
#include <thread>

extern "C" void wait_for_a_loss(const char* url) {
    using namespace std::chrono_literals;
    const redlock::Guard guard =
        redlock::Mutex{redlock::Client{url}, "k", {.ttl = 300ms, .renew = false}}.acquire();
    const std::stop_token lost = guard.lost_token();
    // The callback thread is still in here when this thread moves on.
    auto linger = [] { std::this_thread::sleep_for(20ms); };
    const std::stop_callback lingering{lost, linger};
    while (!lost.stop_requested()) {
        std::this_thread::yield();
    }
}
