#pragma once

#include <redlock/detail/os/clock.hpp>

#include <atomic>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// The releases that a Client has begun and whose callers have gone on without the answer. A later
/// request for such a key is sent behind the release, and a refusal of it does not mean "busy".
class PendingReleases {
    using Entries = std::multiset<std::pair<std::string_view, Time>>;

public:
    /// One release, for as long as this exists. `key` must outlive it.
    class Entry {
    public:
        Entry(PendingReleases& owner, std::string_view key, Time began) : owner_{owner} {
            const std::lock_guard lock{owner_.mutex_};
            place_ = owner_.entries_.emplace(key, began);
            ++owner_.size_;
        }

        Entry(const Entry&) = delete;
        Entry& operator=(const Entry&) = delete;

        ~Entry() {
            const std::lock_guard lock{owner_.mutex_};
            owner_.entries_.erase(place_);
            --owner_.size_;
        }

    private:
        PendingReleases& owner_;
        Entries::iterator place_;
    };

    /// Whether a release of `key` that had begun by then is unfinished.
    [[nodiscard]] bool any(std::string_view key, Time begun_by = never) noexcept {
        if (size_ == 0) {
            return false;
        }
        const std::lock_guard lock{mutex_};
        const auto oldest = entries_.lower_bound({key, Time{}});
        return oldest != entries_.end() && *oldest <= std::pair{key, begun_by};
    }

private:
    std::mutex mutex_;
    Entries entries_;
    std::atomic<std::size_t> size_{0};
};

} // namespace redlock::detail
