#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/client.hpp>

#include <memory>
#include <string_view>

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

private:
    std::shared_ptr<detail::FakeServer> server_;
};

} // namespace redlock::testing

#ifndef REDLOCK_SEPARATE_COMPILATION
#include <redlock/detail/fake/fake.ipp>
#endif

#include <redlock/detail/os/pop_macros.hpp>
#endif
