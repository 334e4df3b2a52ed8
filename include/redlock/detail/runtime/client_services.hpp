#pragma once

#include <redlock/detail/protocol/request.hpp>
#include <redlock/detail/runtime/counted.hpp>
#include <redlock/detail/runtime/hold/pending_releases.hpp>
#include <redlock/stats.hpp>
#include <redlock/watch.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

namespace redlock::detail {

class Lease;
struct LockState;
struct LockConfig;

/// The figures behind `Client::stats()`. Times are in nanoseconds.
struct Counters {
    std::atomic<std::size_t> held{0};
    std::atomic<std::size_t> waiting{0};
    std::atomic<std::uint64_t> holds{0};
    std::atomic<std::uint64_t> gave_up{0};
    std::atomic<std::uint64_t> failed{0};
    std::atomic<std::uint64_t> losses{0};
    std::atomic<Duration::rep> wait_time{0};
    std::atomic<Duration::rep> hold_time{0};
};

/// What a Client does for its locks in one process, and a context lacks. `ClientRuntime` implements
/// it. It is an interface so that a program which uses only a context compiles none of that.
class ClientServices {
public:
    /// Renews the lease if its settings say so, and announces its loss, until it is dropped.
    virtual void keep(const std::shared_ptr<Lease>& lease) = 0;
    virtual void drop(Lease& lease) noexcept = 0;

    /// Has the lease's key tracked once the hold is a second old, so that a deletion is noticed.
    virtual void track(Lease& lease) noexcept = 0;

    /// Sends a hold's release, and tells the Client's observer how it went. Without `valid_until`,
    /// which is for how long the hold was valid, it only cleans up, and tells nobody.
    virtual void release_in_background(const std::shared_ptr<Lease>& lease, Request release,
                                       std::optional<Time> valid_until) = 0;

    /// Tells the Client's other callers that a release has had its answer.
    virtual void note_release(const LockConfig& config) = 0;

    /// As the methods of `LocalHandover`. With `report`, the Client's observer is told of success.
    virtual bool pass_on(Lease& lease, Time until, bool report) noexcept = 0;
    virtual void end_run(const Lease& lease) noexcept = 0;

    /// Starts to tell `callback` who holds the key of `lock`.
    [[nodiscard]] virtual std::unique_ptr<ActiveWatch>
    watch(const std::shared_ptr<LockState>& lock, std::unique_ptr<HolderCallback> callback) = 0;

    [[nodiscard]] virtual bool is_cluster() = 0;
    [[nodiscard]] virtual Stats stats() const noexcept = 0;
    virtual void shut_down(Duration grace) = 0;

    Counters counters;
    std::stop_source shutdown;
    PendingReleases releases;
    /// The calls that are under way, first releases in the background included, apart from the
    /// acquires in `Counters::waiting`. A shutdown lets them end.
    std::atomic<std::size_t> calls{0};

protected:
    ~ClientServices() = default;
};

/// Makes a shutdown wait for a call, if it is on a Client.
inline Counted count_call(ClientServices* client) noexcept {
    return Counted{client != nullptr ? &client->calls : nullptr};
}

inline bool is_shut_down(const ClientServices* client) noexcept {
    return client != nullptr && client->shutdown.stop_requested();
}

inline constexpr const char* shut_down_text = "the Client has been shut down";

} // namespace redlock::detail
