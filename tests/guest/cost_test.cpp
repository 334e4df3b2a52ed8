// What one lock and unlock of a free key asks of the allocator, of mutexes and of the kernel. These
// counts do not depend on the machine. The linker sends the library's calls through the wrappers.

#include "suite/common.hpp"

#include <cstdlib>
#include <new>

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

namespace {

struct Costs {
    long allocations = 0;
    long mutex_locks = 0;
    long clock_reads = 0;
    long system_calls = 0;
};

thread_local Costs costs;

} // namespace

void* operator new(std::size_t size) {
    ++costs.allocations;
    void* const memory = std::malloc(size);
    return memory != nullptr ? memory : throw std::bad_alloc{};
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
    std::free(memory);
}

// NOLINTBEGIN(bugprone-*, readability-identifier-naming): the linker chooses these names.
#define COUNT(counter, result, name, parameters, arguments)                                        \
    extern "C" result __real_##name parameters;                                                    \
    extern "C" result __wrap_##name parameters {                                                   \
        ++costs.counter;                                                                           \
        return __real_##name arguments;                                                            \
    }

COUNT(mutex_locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNT(clock_reads, int, clock_gettime, (clockid_t clock, timespec* time), (clock, time))
COUNT(system_calls, int, getentropy, (void* bytes, size_t size), (bytes, size))
COUNT(system_calls, int, poll, (pollfd * polled, nfds_t count, int wait), (polled, count, wait))
COUNT(system_calls, ssize_t, send, (int to, const void* bytes, size_t size, int flags),
      (to, bytes, size, flags))
COUNT(system_calls, ssize_t, recv, (int from, void* bytes, size_t size, int flags),
      (from, bytes, size, flags))
// NOLINTEND(bugprone-*, readability-identifier-naming)

namespace suite {

class Cost : public OneServer {
protected:
    /// The least of many cycles, since a slow reply takes another read.
    static Costs of_a_cycle(Mutex<>& mutex) {
        Costs least{1'000, 1'000, 1'000, 1'000};
        for (int cycle = 0; cycle < 200; ++cycle) {
            costs = {};
            mutex.lock();
            mutex.unlock();
            least = {std::min(least.allocations, costs.allocations),
                     std::min(least.mutex_locks, costs.mutex_locks),
                     std::min(least.clock_reads, costs.clock_reads),
                     std::min(least.system_calls, costs.system_calls)};
        }
        return least;
    }
};

TEST_F(Cost, OfAFreeLockOnAContext) {
    const Context context = redis.context();
    Mutex mutex{context.get(), "k"};
    const Costs cycle = of_a_cycle(mutex);
    EXPECT_LE(cycle.allocations, 18);
    EXPECT_LE(cycle.mutex_locks, 12);
    EXPECT_LE(cycle.clock_reads, 14);
    EXPECT_EQ(cycle.system_calls, 7); // The token, and a write, a poll and a read for each request.
}

TEST_F(Cost, OfAFreeLockOnAClient) {
    Mutex mutex{Client{redis.url()}, "k"};
    const Costs cycle = of_a_cycle(mutex);
    EXPECT_LE(cycle.allocations, 23);
    EXPECT_LE(cycle.mutex_locks, 34);
    EXPECT_LE(cycle.clock_reads, 22);
    EXPECT_EQ(cycle.system_calls, 5); // The token, and a write and a read for each request.
}

} // namespace suite
