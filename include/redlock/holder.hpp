#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace redlock {

/// What occupied a key when `holder()` looked. It may have changed since.
struct Holder {
    enum class Kind {
        exclusive, ///< A string: a mutex or a writer, of this library or any other.
        shared,    ///< Readers of a `SharedMutex`.
        permits,   ///< Permits of a `Semaphore`.
        other,     ///< Not a lock: a list, a hash or other data under the lock's name.
    };

    /// One hold of the key.
    struct Entry {
        std::string token{};                            ///< What `revoke` takes.
        std::string owner{};                            ///< As `Holder::owner`.
        std::optional<std::chrono::milliseconds> ttl{}; ///< Until it ends. Empty if it never does.
        std::size_t permits = 1; ///< How many of a semaphore's permits it has; otherwise 1.
        std::optional<std::chrono::milliseconds> age{}; ///< As `Holder::age`.
    };

    /// The holder's token; among several, the one that lasts longest. Empty for `Kind::other`.
    std::string token{};
    /// Time until the key expires. Empty if it never does.
    std::optional<std::chrono::milliseconds> ttl{};
    /// Waiters in the queue. Pollers are not seen, nor more than 1,024 callers of one Client.
    std::size_t waiters = 0;
    Kind kind = Kind::exclusive;
    /// How many readers or permits are out; otherwise 1.
    std::size_t count = 1;
    /// The `Options::owner` at the end of `token`. Empty if the token is another library's.
    std::string owner{};
    /// The key is being kept for the waiter `owner`, whose turn has come but who has not taken it.
    bool reserved = false;
    /// The owners of the first hundred waiters, in order.
    std::vector<std::string> waiting{};
    /// For `Kind::permits`, the limit that they were taken with; otherwise 0. A `Semaphore` with
    /// another limit waits until all of them are back.
    std::size_t limit = 0;

    /// Time since the hold began; among several, since the oldest did. It is known from the hold's
    /// first renewal or `extend`, so it is empty for a young hold, for one that is never renewed,
    /// and for those of earlier releases and of other libraries.
    std::optional<std::chrono::milliseconds> age{};

    /// Each hold, up to a thousand, with those that end soonest first. A reservation is not one.
    std::vector<Entry> holders{};
};

/// One lock that `Client::list` found.
struct ListedLock {
    std::string key{};
    Holder holder{};
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
