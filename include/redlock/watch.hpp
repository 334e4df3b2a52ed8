#pragma once

#include <redlock/detail/config.hpp>
#ifdef REDLOCK_HAS_CXX20
#include <redlock/detail/os/push_macros.hpp>

#include <redlock/holder.hpp>

#include <memory>
#include <optional>
#include <utility>

namespace redlock {

namespace detail {

/// The user's callback, whatever its type.
class HolderCallback {
public:
    virtual ~HolderCallback() = default;
    virtual void call(const std::optional<Holder>& holder) = 0;
};

template <class Callback> class HolderCallbackOf final : public HolderCallback {
public:
    explicit HolderCallbackOf(Callback&& callback) : callback_{std::move(callback)} {}
    void call(const std::optional<Holder>& holder) override { (void)callback_(holder); }

private:
    Callback callback_;
};

/// What a `Watch` owns. Its destructor ends the watch.
class ActiveWatch {
public:
    virtual ~ActiveWatch() = default;
};

} // namespace detail

/// Keeps the callback of `Mutex::watch` informed, until it is destroyed or assigned to. It keeps
/// its Client alive, and may outlive the lock object.
///
/// The destructor does no I/O. It waits for a call of the callback that is under way on another
/// thread, and no call starts after it. So, as with `std::stop_callback`, do not destroy a watch
/// while holding something that its callback waits for. The callback may destroy its own watch.
/// In a forked child a watch is inert.
class [[nodiscard]] Watch {
public:
    Watch() noexcept = default;

    /// For the library's own use.
    explicit Watch(std::unique_ptr<detail::ActiveWatch> active) noexcept
        : active_{std::move(active)} {}

private:
    std::unique_ptr<detail::ActiveWatch> active_;
};

} // namespace redlock

#include <redlock/detail/os/pop_macros.hpp>
#endif
