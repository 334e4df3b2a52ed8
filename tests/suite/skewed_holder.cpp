// Run with a false wall clock: takes the last of two permits, leaves it, and prints the time.

#include <redlock/semaphore.hpp>

#include <ctime>
#include <iostream>

int main(int count, char** arguments) {
    if (count != 2) {
        return 2;
    }
    redisContext* const context = ::redisConnectUnix(arguments[1]);
    redlock::Semaphore permits{context, "k", 2, {.ttl = std::chrono::seconds{2}}};
    const bool got_one = !permits.try_acquire().detach().empty();
    const bool got_two = !permits.try_acquire().detach().empty();
    ::redisFree(context);
    std::cout << std::time(nullptr) << '\n';
    return got_one && !got_two ? 0 : 1;
}
