#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/runtime/watch/watch_events.hpp>
#include <redlock/detail/runtime/watch/watches.hpp>

#include <memory>
#include <utility>

namespace redlock::detail {

/// What a `Watch` points to. It is split as a hold is: `Watches` has all that the I/O thread runs,
/// `WatchEvents` has the user's code, and only this object keeps the Client alive.
template <class = void> class HolderWatch final : public ActiveWatch {
public:
    HolderWatch(const LockState& lock, Watches<>& watches, std::shared_ptr<WatchEvents<>> events)
        : client_{lock.backend}, watches_{watches}, config_{lock.config}, events_{
                                                                              std::move(events)} {
        watches_.add(config_, events_);
    }

    ~HolderWatch() override {
        if (!stamp_.inherited()) { // A forked child's mutexes may be locked for ever.
            events_->close();
            watches_.remove(*config_, events_);
        }
    }

private:
    const std::shared_ptr<Backend> client_;
    Watches<>& watches_;
    const std::shared_ptr<const LockConfig> config_;
    const std::shared_ptr<WatchEvents<>> events_;
    const ForkStamp stamp_;
};

} // namespace redlock::detail
