#pragma once

#include <redlock/detail/os/once_flag.hpp>

#include <atomic>
#include <memory>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace redlock::detail {

/// Remembers which process made an object.
class ForkStamp {
public:
    /// True in a child forked after the stamp was made.
    [[nodiscard]] bool inherited() const noexcept {
        return forks_->load(std::memory_order_relaxed) != born_;
    }

private:
    static const std::atomic<unsigned>* fork_count() noexcept {
        static std::atomic<unsigned> count{0};
#ifndef _WIN32 // Windows has no fork, so there the count stays at 0.
        static constinit OnceFlag once;
        once.run([] { ::pthread_atfork(nullptr, nullptr, [] { ++count; }); });
#endif
        return &count;
    }

    // A pointer, because each shared library may have a count of its own.
    const std::atomic<unsigned>* forks_ = fork_count();
    unsigned born_ = forks_->load(std::memory_order_relaxed);
};

/// One `T` for each process, made on first use. A child never touches or destroys its parent's:
/// the mutexes in it may be locked, its threads are gone, and its sockets are the parent's.
template <class T> class PerProcess {
public:
    PerProcess() = default;
    PerProcess(const PerProcess&) = delete;
    PerProcess& operator=(const PerProcess&) = delete;

    ~PerProcess() {
        Slot* const slot = slot_.load();
        if (slot != nullptr && slot->stamp.inherited()) {
            abandon(slot);
        } else {
            delete slot;
        }
    }

    template <class... Args> T& get(const Args&... args) {
        Slot* seen = slot_.load(std::memory_order_acquire);
        if (seen != nullptr && !seen->stamp.inherited()) {
            return seen->value;
        }
        std::unique_ptr<Slot> made{new Slot{{}, nullptr, T{args...}}};
        if (!slot_.compare_exchange_strong(seen, made.get())) {
            return seen->value;
        }
        if (seen != nullptr) {
            abandon(seen);
        }
        return made.release()->value;
    }

    /// This process's `T`, if it has made one.
    [[nodiscard]] T* find() const noexcept {
        Slot* const slot = slot_.load(std::memory_order_acquire);
        return slot != nullptr && !slot->stamp.inherited() ? &slot->value : nullptr;
    }

private:
    struct Slot {
        ForkStamp stamp;
        Slot* next_abandoned;
        T value;
    };

    /// Keeps the slot reachable, so that leak checkers stay quiet.
    static void abandon(Slot* slot) noexcept {
        static std::atomic<Slot*> abandoned{nullptr};
        slot->next_abandoned = abandoned.exchange(slot);
    }

    std::atomic<Slot*> slot_{nullptr};
};

} // namespace redlock::detail
