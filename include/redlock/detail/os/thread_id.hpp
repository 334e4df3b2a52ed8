#pragma once

#include <atomic>
#include <cstdint>

namespace redlock::detail {

/// A number for the calling thread that, unlike its `pthread_t`, no later thread will have.
inline std::uint64_t unique_thread_id() noexcept {
    static std::atomic<std::uint64_t> last{0};
    thread_local const std::uint64_t id = ++last;
    return id;
}

} // namespace redlock::detail
