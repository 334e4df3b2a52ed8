#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/text.hpp>
#include <redlock/error.hpp>
#include <redlock/options.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// The user's callbacks for a lock's events: its own and its Client's. It has no reference to the
/// Client, so a callback thread that is using it never becomes the Client's last owner.
class Observer {
public:
    using Callback = std::function<void(const Event&)>;

    Observer(Callback own, std::shared_ptr<const Callback> clients) noexcept
        : own_{std::move(own)}, clients_{std::move(clients)} {}

    [[nodiscard]] bool has_own() const noexcept { return own_ != nullptr; }

    /// `cause` becomes the event's message.
    void emit(Event event, const std::string& key, std::string_view cause,
              bool to_own = true) const noexcept {
        for (const Callback* const callback : {to_own ? &own_ : nullptr, clients_.get()}) {
            try {
                if (callback != nullptr && *callback) {
                    event.key = key;
                    event.message = cause;
                    (*callback)(event);
                }
            } catch (...) {
                // An observer's failure must not decide the fate of a lock.
            }
        }
    }

private:
    Callback own_;
    std::shared_ptr<const Callback> clients_;
};

/// One kind of lock on one key of one backend. The public lock object and its holds share it.
struct LockState {
    LockState(std::shared_ptr<Backend> servers, std::string key, Kind kind, Options options)
        : backend{std::move(servers)} {
        options.waiting =
            options.waiting == Waiting::automatic ? backend->waiting : options.waiting;
        config = std::make_shared<const LockConfig>(std::move(key), std::move(kind), options,
                                                    backend->topology);
        if (options.on_event || backend->on_event) {
            observer = share<const Observer>(std::move(options.on_event), backend->on_event);
        }
    }

    /// `other` with another kind of hold and another `min_hold`, which need no other settings.
    LockState(const LockState& other, Kind kind, Millis min_hold)
        : backend{other.backend}, observer{other.observer} {
        LockConfig changed = *other.config;
        changed.kind = std::move(kind);
        changed.min_hold = min_hold;
        config = std::make_shared<const LockConfig>(std::move(changed));
    }

    [[nodiscard]] Error error(Errc code, const std::string& cause) const {
        return {code, concat({"redlock: ", in_quotes(config->key), ": ", cause})};
    }

    [[nodiscard]] Error error(const Fault& fault) const { return error(fault.code(), fault.text); }

    /// A cause that no server reported, in words that still name the server.
    [[nodiscard]] std::string local_cause(std::string_view cause) const {
        return concat({backend->describe(config->key), ": ", cause});
    }

    const std::shared_ptr<Backend> backend;
    std::shared_ptr<const LockConfig> config;
    std::shared_ptr<const Observer> observer; ///< Null if nobody listens.
    /// When a release of this lock last granted the key to a waiter, or reserved it for one.
    std::atomic<Time> handed_over{Time{}};
};

} // namespace redlock::detail
