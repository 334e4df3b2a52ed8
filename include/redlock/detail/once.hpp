#pragma once

#include <redlock/detail/os/once_flag.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <new>

namespace redlock::detail {

/// A static value that is made on first use. A function's own static would have a guard, which a
/// fork can catch locked; and it would be destroyed at exit, before guards with static storage.
template <class T> class Once {
public:
    /// Threads that race here each call `make`, and all but one of the values are dropped.
    template <class Make> T& get(Make make) {
        T* seen = value_.load(std::memory_order_acquire);
        if (seen == nullptr) {
            std::unique_ptr<T> made{new T(make())};
            seen = value_.compare_exchange_strong(seen, made.get()) ? made.release() : seen;
        }
        return *seen;
    }

private:
    std::atomic<T*> value_{nullptr};
};

/// The same for one default-constructed `T`, without allocating, so that it cannot fail.
template <class T> T& immortal() noexcept {
    alignas(T) static std::array<std::byte, sizeof(T)> storage;
    static constinit OnceFlag once;
    once.run([] { new (storage.data()) T{}; });
    return *std::launder(reinterpret_cast<T*>(storage.data()));
}

} // namespace redlock::detail
