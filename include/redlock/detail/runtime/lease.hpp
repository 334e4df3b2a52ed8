#pragma once

#include <redlock/detail/protocol/renew.hpp>
#include <redlock/detail/runtime/timetable.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

class HoldEvents;

/// A hold's token and how long it can be trusted. This is all that the I/O thread sees of a hold:
/// it keeps neither the Client nor any of the user's code alive. Safe for any number of threads.
class Lease final : public Job {
public:
    Lease(std::shared_ptr<const LockConfig> settings, std::string its_token, Time sent) noexcept
        : config{std::move(settings)}, token{std::move(its_token)}, began{sent},
          validity{valid_until(sent, config->ttl)} {}

    /// The server says that the hold is not ours.
    void note_taken() noexcept {
        taken = validity.valid() || taken;
        validity.lose();
    }

    /// Takes in what a renewal has found, if it has found anything yet.
    void note_renewal(RenewMachine& renewal) noexcept {
        if (renewal.state() == RenewMachine::State::renewed) {
            validity.prolong(renewal.valid_until());
        } else if (renewal.state() == RenewMachine::State::taken) {
            note_taken();
        }
    }

    /// Announces the loss. It is defined with `HoldEvents`.
    inline void call_back() noexcept override;

    const std::shared_ptr<const LockConfig> config;
    const std::string token;
    const Time began;
    Validity validity;
    std::atomic<bool> taken{false};   ///< It was lost to a deletion or a rival, and not to time.
    bool observed = false;            ///< Somebody listens for its events.
    std::weak_ptr<HoldEvents> events; ///< Only callback threads lock this.

    // These two belong to the renewer, under its mutex.
    std::optional<Timetable::iterator> entry;
    Time renew_at = never;
};

} // namespace redlock::detail
