#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace redlock::detail {

/// Adds one to a count, unless that is null, for as long as it exists.
class Counted {
public:
    explicit Counted(std::atomic<std::size_t>* count) noexcept : count_{count} {
        if (count_ != nullptr) {
            ++*count_;
        }
    }

    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;
    ~Counted() { end(); }

    void end() noexcept {
        if (count_ != nullptr) {
            --*std::exchange(count_, nullptr);
        }
    }

private:
    std::atomic<std::size_t>* count_;
};

} // namespace redlock::detail
