#pragma once

#include <redlock/detail/net/dial.hpp>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include <sys/eventfd.h>
#include <unistd.h>

namespace redlock::detail {

/// Lets another thread cut a `Lane::pump` short.
class Doorbell {
public:
    Doorbell() {
        if (descriptor_ < 0) {
            throw std::system_error{errno, std::generic_category(), "redlock: eventfd"};
        }
    }
    Doorbell(const Doorbell&) = delete;
    Doorbell& operator=(const Doorbell&) = delete;
    ~Doorbell() { ::close(descriptor_); }

    void ring() const noexcept { ::eventfd_write(descriptor_, 1); }

private:
    friend class Lane;
    int descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
};

/// One thread's way to any number of servers: a connection to each, made when needed, and an event
/// loop over them. A caller borrows a lane for one request; a background thread keeps its own.
class Lane {
public:
    /// `crowded`: it will carry many requests at once.
    explicit Lane(bool crowded = false) noexcept : crowded_{crowded} {}

    /// The connection to `node`, replaced if it has failed. WAIT blocks its connection, so on a
    /// crowded lane each number of `replicas` has its own.
    const std::shared_ptr<Connection>& to(const Node& node, int replicas = 0) {
        Link& link = find(node, crowded_ ? replicas : 0);
        if (link.asked <= link.heard_at() && (!link.connection || link.connection->wire().idle())) {
            link.asked = Clock::now();
        }
        if (link.connection && link.connection->wire().spent()) {
            retire(link);
        }
        if (!link.connection) {
            link.connection = dial(*node, link.failed_dials);
            link.connection->wire().allow(link.patience);
            if (crowded_) {
                link.connection->wire().share();
            }
        }
        return link.connection;
    }

    /// Since when `node`, which owes an answer, has said nothing, over however many connections.
    [[nodiscard]] Time silent_since(const Node& node) const {
        Time since{};
        for (const Link& link : links_) {
            if (link.node->name == node->name) {
                since = std::max({since, link.asked, link.heard_at()});
            }
        }
        return since;
    }

    /// Runs `action` from `pump`, once `when` has come.
    void at(Time when, std::function<void()> action) { timers_.emplace(when, std::move(action)); }

    /// Work that is waiting for this lane to find out where servers are.
    [[nodiscard]] std::vector<std::function<void(const Fault&)>>& parked() noexcept {
        return parked_;
    }

    /// One turn of the loop: writes, waits for something to happen, and runs what is due.
    void pump(Time until, const Doorbell* doorbell = nullptr) {
        polled_.clear();
        active_ = retired_;
        for (const Link& link : links_) {
            if (link.connection) {
                active_.push_back(link.connection);
            }
        }
        for (const auto& connection : active_) {
            connection->wire().flush();
            polled_.push_back(connection->wire().interest());
            until = std::min(until, connection->wire().deadline());
        }
        if (doorbell != nullptr) {
            polled_.push_back({doorbell->descriptor_, POLLIN, 0});
        }
        await(polled_.data(), polled_.size(),
              timers_.empty() ? until : std::min(until, timers_.begin()->first));
        if (eventfd_t rings = 0; doorbell != nullptr && polled_.back().revents != 0) {
            ::eventfd_read(doorbell->descriptor_, &rings);
        }
        dispatch();
    }

    /// `pump` for a borrower, who usually waits for just one connection.
    void turn() {
        std::shared_ptr<Connection> only;
        std::size_t busy = retired_.size() + timers_.size();
        for (const Link& link : links_) {
            if (link.connection && !link.connection->wire().idle()) {
                only = link.connection;
                ++busy;
            }
        }
        if (only && busy == 1) {
            only->wire().turn();
        } else {
            pump(never);
        }
    }

    /// Reads what came while nobody had the lane, so that no request's fate depends on a connection
    /// that was closed while idle.
    void catch_up() {
        const Time now = Clock::now();
        for (Link& link : links_) {
            if (link.connection && std::max(link.heard_at(), link.caught_up) < now - Millis{1}) {
                link.caught_up = now;
                Wire& wire = link.connection->wire();
                // The end of a connection may be behind replies that nobody waited for.
                for (Time heard = never; heard != wire.heard_at() && !wire.fault();) {
                    heard = wire.heard_at();
                    wire.service(true);
                }
            }
        }
    }

    /// Ends the current borrower's interest in whatever is still under way.
    void forget() {
        timers_.clear();
        parked_.clear();
        retired_.clear();
        for (const Link& link : links_) {
            if (link.connection) {
                link.connection->wire().flush();
                link.connection->forget();
            }
        }
    }

    /// Closes the connections to every other server. Call it after `forget`.
    void keep_only(const Node& node) {
        std::erase_if(links_, [&](const Link& link) { return link.node->name != node->name; });
    }

private:
    struct Link {
        Node node;
        int track;
        std::shared_ptr<Connection> connection{};
        std::size_t failed_dials = 0;
        Span patience{};
        Time asked{};
        Time heard{};
        Time caught_up{};

        [[nodiscard]] Time heard_at() const noexcept {
            return connection ? std::max(heard, connection->wire().heard_at()) : heard;
        }
    };

    Link& find(const Node& node, int track) {
        for (Link& link : links_) {
            if (link.track == track && (link.node == node || link.node->name == node->name)) {
                return link;
            }
        }
        return links_.emplace_back(Link{node, track});
    }

    void retire(Link& link) {
        const Wire& wire = link.connection->wire();
        link.heard = link.heard_at();
        link.failed_dials += wire.ready() ? 0U : 1U;
        // A server works through every handshake, even an abandoned one. Clients that gave each
        // only as long as the last would keep a slow server from ever catching up. The first reply
        // can take twice as long again as the handshake.
        link.patience = 4 * wire.time_connecting();
        if (!wire.idle()) {
            retired_.push_back(link.connection); // Its requests have yet to end.
        }
        link.connection.reset();
    }

    void dispatch() {
        for (std::size_t index = 0; index < active_.size(); ++index) {
            active_[index]->wire().service(polled_[index].revents != 0);
        }
        while (!timers_.empty() && timers_.begin()->first <= Clock::now()) {
            timers_.extract(timers_.begin()).mapped()();
        }
        for (Link& link : links_) {
            if (link.connection && link.connection->wire().spent()) {
                retire(link);
            }
        }
        std::erase_if(retired_, [](const auto& connection) { return connection->wire().idle(); });
        active_.clear();
    }

    bool crowded_;
    std::vector<Link> links_;
    std::vector<std::shared_ptr<Connection>> retired_;
    std::vector<std::shared_ptr<Connection>> active_;
    std::vector<pollfd> polled_;
    std::multimap<Time, std::function<void()>> timers_;
    std::vector<std::function<void(const Fault&)>> parked_;
};

} // namespace redlock::detail
