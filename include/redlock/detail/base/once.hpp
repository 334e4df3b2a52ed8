#pragma once

#include <atomic>
#include <memory>

namespace redlock::detail {

/// A static value that is made on first use. A function's own static would have a guard, which a
/// fork can catch locked; and it would be destroyed at exit, before guards with static storage.
template <class T> class __attribute__((visibility("default"))) Once {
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

    T& get() {
        return get([] { return T{}; });
    }

private:
    std::atomic<T*> value_{nullptr};
};

} // namespace redlock::detail
