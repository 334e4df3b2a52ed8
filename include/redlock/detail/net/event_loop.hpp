#pragma once

#include <redlock/detail/net/dial.hpp>
#include <redlock/detail/os/share.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace redlock::detail {

/// One thread's connections to any number of servers, each made when it is first needed, and the
/// polling of them. A blocking caller borrows one for a request; the I/O thread has its own.
template <class = void> class EventLoop {
public:
    /// With no `observer`, its connections are no part of a Client's events or statistics.
    explicit EventLoop(Pipeline::Users users, ConnectionObserver* observer = nullptr) noexcept
        : users_{users}, observer_{observer} {}

    /// The connection to `node` that should carry `request`. Where many callers share the loop,
    /// each lane has a connection of its own.
    const std::shared_ptr<Connection>& to(const Node& node, const Request& request) {
        return connect(node, users_ == Pipeline::Users::many ? request.lane_taken() : 0, users_,
                       request.repeatable);
    }

    /// What a connection that carries no requests is kept for.
    enum class Feed {
        wake_ups,      ///< The waiters' channels.
        invalidations, ///< The reports of client tracking.
        tracked_reads, ///< The reads that ask for those reports.
    };

    /// The connection to `node` that is kept for one part of the Client's subscriptions.
    const std::shared_ptr<Connection>& subscribed_to(const Node& node, Feed feed = Feed::wake_ups) {
        return connect(node, subscriptions - static_cast<int>(feed), Pipeline::Users::one);
    }

    /// Gives up the connection for the wake-ups of `node` until it is taken back. Null unless that
    /// is open and owes no reply, so that its borrower has nothing to do but read messages.
    [[nodiscard]] std::shared_ptr<Connection> lend_wake_ups(const Node& node) {
        std::shared_ptr<Connection>& connection = link_to(node, subscriptions).connection;
        const bool quiet = connection && connection->pipeline().open() &&
                           connection->pipeline().idle() && !connection->pipeline().closing();
        return quiet ? std::move(connection) : nullptr;
    }

    void take_back_wake_ups(const Node& node, const std::shared_ptr<Connection>& connection) {
        link_to(node, subscriptions).connection = connection;
    }

    /// Keeps the connections for subscriptions alive, and so finds those that have died silently.
    void ping_subscriptions(Time deadline) {
        for (const Link& link : links_) {
            if (link.purpose <= subscriptions && link.connection) {
                link.connection->pipeline().send({"PING"}, deadline, nullptr);
            }
        }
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

    /// Runs `action` from `dispatch`, once `when` has come.
    void at(Time when, std::function<void()> action) { timers_.emplace(when, std::move(action)); }

    /// Work that is waiting for this loop to find out where servers are.
    [[nodiscard]] std::vector<std::function<void(const Fault&)>>& parked() noexcept {
        return parked_;
    }

    /// The first half of a turn: writes, and waits for a connection, `until` or `interrupt`.
    void wait(Time until, const PollEvent* interrupt = nullptr) {
        polled_.clear();
        active_ = retired_;
        for (const Link& link : links_) {
            if (link.connection) {
                active_.push_back(link.connection);
            }
        }
        for (const auto& connection : active_) {
            connection->pipeline().flush();
            polled_.push_back(connection->pipeline().interest());
            until = std::min(until, connection->pipeline().deadline());
        }
        if (interrupt != nullptr) {
            polled_.push_back({interrupt->descriptor(), poll_in, 0});
        }
        poll_until(polled_.data(), polled_.size(),
                   timers_.empty() ? until : std::min(until, timers_.begin()->first));
        if (interrupt != nullptr && polled_.back().revents != 0) {
            interrupt->reset();
        }
    }

    /// The second half of a turn: reads, and runs the handlers and timers that are due.
    void dispatch() {
        for (std::size_t index = 0; index < active_.size(); ++index) {
            active_[index]->pipeline().service(polled_[index].revents != 0);
        }
        while (!timers_.empty() && timers_.begin()->first <= Clock::now()) {
            timers_.extract(timers_.begin()).mapped()();
        }
        for (Link& link : links_) {
            retire_if_unfit(link);
            if (users_ == Pipeline::Users::many && link.connection &&
                link.connection->pipeline().idle()) {
                leave(link); // If it is a caller's, which was taken for want of another.
            }
        }
        drop_gone_servers();
        std::erase_if(retired_,
                      [](const auto& connection) { return connection->pipeline().idle(); });
        active_.clear();
    }

    /// A whole turn for a blocking caller, who usually waits for just one connection.
    void turn(Duration at_most) {
        const Time until = Clock::now() + at_most;
        std::shared_ptr<Connection> only;
        std::size_t busy = retired_.size() + timers_.size();
        for (const Link& link : links_) {
            if (link.connection && !link.connection->pipeline().idle()) {
                only = link.connection;
                ++busy;
            }
        }
        if (only && busy == 1) {
            only->pipeline().turn(until);
        } else {
            wait(until);
            dispatch();
        }
    }

    /// Takes back the connections that were left idle, and reads what has come on them meanwhile.
    void catch_up() {
        const Time now = Clock::now();
        for (Link& link : links_) {
            if (!link.connection && link.slot) {
                link.connection = link.node->idle.take_back(*link.slot, now);
            }
            catch_up(link, now);
        }
    }

    /// Ends the current borrower's interest in whatever is still under way.
    void forget() {
        timers_.clear();
        parked_.clear();
        for (Link& link : links_) {
            if (link.connection) {
                link.connection->pipeline().flush();
                link.connection->forget();
            }
            retire_if_unfit(link);
            leave(link);
        }
        drop_gone_servers();
        retired_.clear();
    }

    /// Reads the replies that open connections still owe, for as long as `has_time()`. It comes
    /// before they are closed, because a server that cannot write a reply drops the requests behind
    /// it.
    template <class HasTime> void await_replies(HasTime has_time) noexcept try {
        const auto owes = [](const Link& link) {
            return link.connection && link.connection->pipeline().open() &&
                   !link.connection->pipeline().idle();
        };
        while (has_time() && std::any_of(links_.begin(), links_.end(), owes)) {
            wait(Clock::now() + Millis{1});
            dispatch();
        }
    } catch (...) {
        close_all(out_of_memory());
    }

    /// Fails every connection, and drops the work that waits for a timer or for a survey.
    void close_all(const Fault& fault) noexcept {
        timers_.clear();
        parked_.clear();
        retired_.clear();
        fail_connections(fault);
    }

    /// Their requests hear of it in the next turn.
    void fail_connections(const Fault& fault) noexcept {
        for (const std::shared_ptr<Connection>& connection : retired_) {
            connection->pipeline().fail(fault);
        }
        for (const Link& link : links_) {
            if (link.connection) {
                link.connection->pipeline().fail(fault);
            }
        }
    }

    /// Closes the connections to every other server. Call it after `forget`.
    void keep_only(const Node& node) {
        std::erase_if(links_, [&](const Link& link) { return link.node->name != node->name; });
    }

private:
    static constexpr Millis long_idle{3'000};
    static constexpr int subscriptions = -2; ///< The first `Feed`. The others count down from it.

    struct Link {
        Node node;
        int purpose; ///< A `Feed`, or the lane of its requests.
        std::shared_ptr<Connection> connection{};
        bool was_open = false; ///< An earlier connection was made, and then lost.
        std::shared_ptr<IdleConnections<>::Slot> slot{};
        Duration grace{};
        Time asked{};
        Time heard{};
        Time caught_up{};

        [[nodiscard]] Time heard_at() const noexcept {
            return connection ? std::max(heard, connection->pipeline().heard_at()) : heard;
        }
    };

    Link& link_to(const Node& node, int purpose) {
        const auto found = std::find_if(links_.begin(), links_.end(), [&](const Link& link) {
            return link.purpose == purpose &&
                   (link.node == node || (link.node->name == node->name && !link.node->gone));
        });
        return found != links_.end() ? *found : links_.emplace_back(Link{node, purpose});
    }

    /// The connection for that purpose, replaced if it has failed. With `may_retry`, its next
    /// request is better off failing early than waiting on a dead connection.
    const std::shared_ptr<Connection>& connect(const Node& node, int purpose, Pipeline::Users users,
                                               bool may_retry = false) {
        Link& link = link_to(node, purpose);
        if (link.asked <= link.heard_at() &&
            (!link.connection || link.connection->pipeline().idle())) {
            link.asked = Clock::now();
        }
        retire_if_unfit(link);
        if (!link.connection && purpose > subscriptions &&
            link.node->state.refuses_connections(Clock::now())) {
            if (const Link* const other = working_link_to(link.node)) {
                return other->connection;
            }
            take_idle_connection(link);
        }
        if (!link.connection) {
            link.connection = dial(link.node, users, observer_, link.was_open);
            link.connection->pipeline().allow_grace(link.grace);
        } else if (const Pipeline& pipeline = link.connection->pipeline();
                   may_retry && pipeline.idle() && pipeline.open() &&
                   link.asked - link.heard_at() > long_idle) {
            // This runs once the request has been added, and has given the pipeline its deadline.
            at({}, [this, suspect = Suspect{link.node, link.connection, pipeline.heard_at()}] {
                if (const auto connection = suspect.silent()) {
                    const Time now = Clock::now();
                    const Duration patience = std::min<Duration>(
                        (connection->pipeline().deadline() - now) / 4, Millis{1'000});
                    at(now + patience, [this, suspect, patience] { test(suspect, patience / 4); });
                }
            });
        }
        return link.connection;
    }

    /// A connection that has been idle for so long that a firewall may have dropped it silently.
    struct Suspect {
        Node node;
        std::weak_ptr<Connection> connection;
        Time heard;

        /// The connection, if it owes a reply and has said nothing since it was idle.
        [[nodiscard]] std::shared_ptr<Connection> silent() const noexcept {
            const std::shared_ptr<Connection> kept = connection.lock();
            return kept && !kept->pipeline().idle() && kept->pipeline().heard_at() == heard
                       ? kept
                       : nullptr;
        }
    };

    /// A new connection tells a dead connection from a slow server. If that gets an answer and the
    /// suspect has none `margin` later, its requests time out early, each with its undo behind it,
    /// and their callers have time left to try again.
    void test(const Suspect& suspect, Duration margin) {
        if (!suspect.silent()) {
            return;
        }
        const auto ping = share<const Request>(Request{.words = {"PING"}});
        Connection& fresh = *retired_.emplace_back(dial(suspect.node, Pipeline::Users::one));
        fresh.ask(*ping, {after(Clock::now(), suspect.node->config.connect_timeout)},
                  [this, ping, &fresh, suspect, margin](Result&&) {
                      if (EndpointReport<>::of(fresh).answered()) {
                          at(Clock::now() + margin, [suspect] {
                              if (const auto connection = suspect.silent()) {
                                  connection->pipeline().fail(
                                      {Cause::timed_out, "an idle connection has gone silent"});
                              }
                          });
                      }
                  });
    }

    /// What was dialled after its server had gone is not outdated, so it ends here.
    void drop_gone_servers() {
        std::erase_if(links_, [](const Link& link) {
            const bool unused =
                link.node->gone && (!link.connection || link.connection->pipeline().idle());
            if (unused && link.connection) {
                link.connection->pipeline().fail(
                    {Cause::broken, "the server has left the deployment"});
            }
            return unused;
        });
    }

    /// While a server refuses new connections, one that is open for another purpose has to do.
    [[nodiscard]] const Link* working_link_to(const Node& node) const noexcept {
        for (const Link& link : links_) {
            if (link.node == node && link.connection &&
                EndpointReport<>::of(*link.connection).answered() &&
                !link.connection->pipeline().closing()) {
                return &link;
            }
        }
        return nullptr;
    }

    /// Failing that, so has one that another event loop has left.
    void take_idle_connection(Link& link) {
        for (const Time now = Clock::now();
             !link.connection && link.node->state.refuses_connections(now);) {
            link.connection = link.node->idle.take_any(now, users_ == Pipeline::Users::many);
            if (!link.connection) {
                return;
            }
            catch_up(link, now);
            retire_if_unfit(link);
        }
    }

    /// Leaves a caller's connection where other event loops can find it.
    void leave(Link& link) const {
        if (!link.connection || link.connection->pipeline().users() != Pipeline::Users::one) {
            return;
        }
        const bool answered = EndpointReport<>::of(*link.connection).answered();
        if (answered || users_ == Pipeline::Users::one) {
            link.slot = link.slot ? link.slot : link.node->idle.make_slot();
            link.heard = link.heard_at();
            link.node->idle.leave(*link.slot, std::move(link.connection), answered);
        }
    }

    /// No request's fate is to depend on a connection that was closed while nobody was reading it.
    static void catch_up(Link& link, Time now) {
        if (link.connection &&
            std::max(link.connection->pipeline().heard_at(), link.caught_up) < now - Millis{1}) {
            link.caught_up = now;
            Pipeline& pipeline = link.connection->pipeline();
            // The end of a connection may be behind replies that nobody waited for.
            for (Time heard = never; heard != pipeline.heard_at() && !pipeline.fault();) {
                heard = pipeline.heard_at();
                pipeline.service(true);
            }
        }
    }

    /// Gives up a connection that has failed, or that may lead to another server than a new one
    /// would. A caller's is kept until it has had its replies, so that no release overtakes them.
    void retire_if_unfit(Link& link) {
        if (!link.connection) {
            return;
        }
        Pipeline& pipeline = link.connection->pipeline();
        if (link.node->state.outdated(pipeline.made_at()) &&
            (users_ == Pipeline::Users::many || pipeline.idle())) {
            pipeline.drain();
        }
        if (pipeline.closing()) {
            retire(link);
        }
    }

    void retire(Link& link) {
        const Pipeline& pipeline = link.connection->pipeline();
        link.heard = link.heard_at();
        link.was_open = link.was_open || pipeline.open();
        // A proxy may hang up on every subscription, which says nothing about other connections.
        if (link.purpose > subscriptions) {
            EndpointReport<>::of(*link.connection).on_close();
        }
        // A server works through every handshake, even an abandoned one. Clients that gave each
        // only as long as the last would keep a slow server from ever catching up. The first reply
        // can take twice as long again as the handshake.
        link.grace = 4 * pipeline.time_connecting();
        if (!pipeline.idle()) {
            retired_.push_back(link.connection); // Its requests have yet to end.
        }
        link.connection.reset();
    }

    Pipeline::Users users_;
    ConnectionObserver* observer_;
    std::vector<Link> links_;
    std::vector<std::shared_ptr<Connection>> retired_;
    std::vector<std::shared_ptr<Connection>> active_;
    std::vector<Polled> polled_;
    std::multimap<Time, std::function<void()>> timers_;
    std::vector<std::function<void(const Fault&)>> parked_;
};

} // namespace redlock::detail
