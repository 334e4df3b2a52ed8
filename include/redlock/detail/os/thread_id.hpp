#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace redlock::detail {

/// Names a running thread, and may be reused once that has ended. The default value names none.
using ThreadId = std::thread::id;

/// Clang 14 takes the id for a constant even across a `co_await`, so it cannot see this call.
inline ThreadId this_thread_id() noexcept {
    ThreadId (*volatile const read)() = [] { return std::this_thread::get_id(); };
    return read();
}

/// A number for the calling thread that, unlike its `ThreadId`, no later thread will have.
inline std::uint64_t unique_thread_id() noexcept {
    static std::atomic<std::uint64_t> last{0};
    thread_local const std::uint64_t id = ++last;
    return id;
}

} // namespace redlock::detail
