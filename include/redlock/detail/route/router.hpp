#pragma once

#include <redlock/detail/net/event_loop.hpp>
#include <redlock/detail/net/pool.hpp>
#include <redlock/detail/route/inventory.hpp>

#include <string_view>

namespace redlock::detail {

/// A Client's knowledge of one deployment. Its methods start work on an event loop and never wait,
/// so blocking callers and the I/O thread share them. Safe for any number of threads.
class Router {
public:
    Router() = default;
    Router(const Router&) = delete;
    Router& operator=(const Router&) = delete;
    virtual ~Router() = default;

    /// `request` must live as long as `done` does.
    virtual void send(EventLoop<>& loop, const Request& request, Time deadline, Done done) = 0;

    [[nodiscard]] virtual PoolChoice pool_for(std::string_view key) = 0;

    /// The one server that has `key`, as far as is known; null if there is none.
    [[nodiscard]] virtual Node home(std::string_view key) = 0;

    [[nodiscard]] virtual Inventory inventory() = 0;

    using Surveyed = std::function<void(const Fault&)>;

    /// Brings the inventory up to date, and then calls `then` with why it could not, if so.
    virtual void refresh(EventLoop<>& /*loop*/, Time /*deadline*/, const Surveyed& then) {
        then({});
    }

    /// Call it before the first request.
    void report_to(ConnectionObserver& observer) noexcept { observer_ = &observer; }

protected:
    void report_new_master(const Node& before, const Node& after) const {
        if (observer_ != nullptr && before && before->name != after->name) {
            observer_->on_connection(ConnectionEvent::Kind::master_changed, after->name,
                                     "it replaces " + before->name);
        }
    }

private:
    ConnectionObserver* observer_ = nullptr;
};

} // namespace redlock::detail
