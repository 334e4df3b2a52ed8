// A plugin, built with -fvisibility=hidden, that does what plugin_test.cpp asks of it.

#include <redlock/client.hpp>
#include <redlock/mutex.hpp>

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>

extern "C" [[gnu::visibility("default")]] void lock_once(const char* url) {
    (void)redlock::Mutex{redlock::Client{url}, "k"}.try_acquire();
}

/// Waits for a loss, and then destroys everything.
extern "C" [[gnu::visibility("default")]] void wait_for_a_loss(const char* url) {
    using namespace std::chrono_literals;
    const redlock::Guard guard =
        redlock::Mutex{redlock::Client{url}, "k", {.ttl = 300ms, .renew = false}}.acquire();
    std::atomic<bool> told = false;
    std::optional<std::stop_callback<std::function<void()>>> callback;
    callback.emplace(guard.lost_token(), [&] {
        std::atomic<bool>& flag = told;
        callback.reset(); // So nothing of ours waits for this thread, which is slow to move on.
        flag = true;
        std::this_thread::sleep_for(20ms);
    });
    while (!told) {
        std::this_thread::yield();
    }
}
