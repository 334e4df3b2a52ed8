#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/client.hpp>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace redlock::detail {
class FakeServer;
} // namespace redlock::detail

namespace redlock::testing {

/// Stands in for a server in your unit tests. Its Clients are real ones, with real locks, guards,
/// threads and time, but their requests are answered in this process. No URL can select it.
///
/// Each `Fake` has keys of its own. It is a cheap handle: copies share everything, and its Clients
/// keep it alive. Safe for any number of threads. It has no client tracking, so a `watch` notices a
/// change within about a second.
class Fake {
public:
    REDLOCK_DECL Fake();

    // Moving copies, so that no Fake is ever empty.
    Fake(const Fake&) = default;
    Fake& operator=(const Fake&) = default;
    ~Fake() = default;

    /// A new Client, which stands for one process. It ignores the options that say how to connect,
    /// and is made even while the Fake is unreachable.
    [[nodiscard]] REDLOCK_DECL Client client(const ClientOptions& options = {}) const;

    /// Takes `key` from everyone who holds it, as a failover might, and lets the next waiter in.
    /// On return their guards are not valid, their lost tokens have stopped, and their `lost`
    /// events have been sent. Those callbacks run on the calling thread.
    REDLOCK_DECL void lose(std::string_view key) const;

    /// While it is unreachable every request fails, so calls end with `Errc::unreachable` when
    /// their time is up, and a hold is lost when its ttl runs out. Keys go on expiring.
    REDLOCK_DECL void set_reachable(bool reachable) const noexcept;

    /// The same for one Client alone, as if its process had died or been partitioned, until
    /// `reconnect`. A Client of anything else throws `std::invalid_argument`.
    REDLOCK_DECL void cut_off(const Client& client) const;
    REDLOCK_DECL void reconnect(const Client& client) const;

    /// Returns at once, as if that long had passed for every hold and key. A hold that could have
    /// been renewed goes on, until its `max_hold`. One whose ttl has run out is lost, and has been
    /// told as by `lose`. Keys and `min_hold` expire, waiters that are cut off lose their places,
    /// and the next waiter is let in. The time limits of calls that are waiting do not move.
    template <class Rep, class Period>
    void advance(std::chrono::duration<Rep, Period> duration) const {
        advance_by(detail::to_duration(duration));
    }

    /// Every command that `Guard::write` has run, in order. The Fake only records them.
    [[nodiscard]] REDLOCK_DECL std::vector<std::vector<std::string>> writes() const;

private:
    REDLOCK_DECL void advance_by(detail::Duration span) const;
    std::shared_ptr<detail::FakeServer> server_;
};

} // namespace redlock::testing

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/impl/fake.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
