#pragma once

#include <atomic>
#include <cstddef>

namespace redlock::detail {

/// Adds one to a count for as long as it exists.
class Counted {
public:
    explicit Counted(std::atomic<std::size_t>& count) noexcept : count_{count} { ++count_; }
    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;
    ~Counted() { --count_; }

private:
    std::atomic<std::size_t>& count_;
};

} // namespace redlock::detail
