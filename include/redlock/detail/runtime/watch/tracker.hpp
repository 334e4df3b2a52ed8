#pragma once

#include <redlock/detail/os/share.hpp>
#include <redlock/detail/os/signal.hpp>
#include <redlock/detail/protocol/majority.hpp>
#include <redlock/detail/protocol/prober.hpp>
#include <redlock/detail/route/router.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Has servers report changes to keys, through their client tracking, whoever makes the change. It
/// belongs to the I/O thread.
///
/// In RESP2 that takes two connections to a server. One subscribes to the reports, and can then
/// send nothing else. The other names the first in CLIENT TRACKING, and reads each key that is to
/// be tracked. They carry nothing else, because a proxy may hang up at either command.
template <class = void> class Tracker {
    struct Server;

    /// One request to track one key, until its server reports a change or is disconnected.
    struct Registration {
        enum class State { sent, accepted, refused };

        const Server* server;
        State state = State::sent;
    };

public:
    /// One party's interest in one key. It is woken whenever its `status` may have changed.
    class Key {
    public:
        /// It touches the tracker only from its first `status` on, so any thread may make it.
        Key(Tracker& tracker, const LockConfig& config, Waker& waker) noexcept
            : tracker_{tracker}, config_{config}, waker_{waker} {}
        Key(const Key&) = delete;
        Key& operator=(const Key&) = delete;
        ~Key() {
            if (entry_) {
                tracker_.keys_.erase(*entry_);
            }
        }

        /// Also follows the key to the servers that have it now, and has them connected to.
        [[nodiscard]] Tracking status() {
            entry_ = entry_ ? entry_ : tracker_.keys_.emplace(config_.key, this);
            find_servers();
            Tracking tracking{.lapsed = interrupted_, .keys = tracker_.keys_.size()};
            std::size_t accepted = 0;
            for (Server* const server : servers_) {
                want(*server);
                if (const Registration* const registration = registration_at(*server)) {
                    tracking.pending |= registration->state == Registration::State::sent;
                    accepted += registration->state == Registration::State::accepted ? 1U : 0U;
                } else {
                    tracking.lapsed |= server->state == Server::State::ready;
                }
            }
            // A change of a quorum's holder is a change on some server of every majority.
            tracking.active = accepted >= majority_of(servers_.size());
            return tracking;
        }

        /// Asks each of the key's servers that is not tracking it to do so.
        void arm(Time now) {
            interrupted_ = false;
            std::erase_if(registrations_, [](const auto& registration) {
                return registration->state == Registration::State::refused;
            });
            for (Server* const server : servers_) {
                if (server->state == Server::State::ready && registration_at(*server) == nullptr) {
                    register_at(*server, now);
                }
            }
        }

    private:
        friend class Tracker;

        void find_servers() {
            servers_.clear();
            if (config_.topology == Topology::quorum) {
                for (const Node& node : tracker_.router_.inventory().masters) {
                    servers_.push_back(&tracker_.server_at(node));
                }
            } else if (const Node home = tracker_.router_.home(config_.key)) {
                servers_.push_back(&tracker_.server_at(home));
            }
            std::erase_if(registrations_, [this](const auto& registration) {
                return !is_on(*registration->server);
            });
        }

        [[nodiscard]] bool is_on(const Server& server) const noexcept {
            return std::find(servers_.begin(), servers_.end(), &server) != servers_.end();
        }

        [[nodiscard]] const Registration* registration_at(const Server& server) const noexcept {
            for (const auto& registration : registrations_) {
                if (registration->server == &server) {
                    return registration.get();
                }
            }
            return nullptr;
        }

        /// A refusal, such as a redirect, stands until the next probe, and does not hasten that.
        void register_at(Server& server, Time now) {
            const auto registration = share<Registration>(Registration{&server});
            registrations_.reserve(registrations_.size() + 1);
            if (const std::shared_ptr<Connection> reader = server.reader.lock()) {
                reader->pipeline().send(
                    {"PTTL", config_.key}, now + reply_within,
                    [this, weak = std::weak_ptr{registration}](Reply&& reply, const Fault&) {
                        if (const auto answered = weak.lock()) {
                            answered->state = reply.type == Reply::Type::number
                                                  ? Registration::State::accepted
                                                  : Registration::State::refused;
                            waker_.wake();
                        }
                    });
            }
            registrations_.push_back(registration);
        }

        /// A report can overtake the answer to the request, which came on the other connection. So
        /// a registration ends whatever its state.
        void lapse_at(const Server& server) noexcept {
            if (std::erase_if(registrations_, [&](const auto& registration) {
                    return registration->server == &server;
                }) > 0) {
                interrupted_ = true;
                waker_.wake();
            }
        }

        Tracker& tracker_;
        const LockConfig& config_;
        Waker& waker_;
        std::optional<typename std::multimap<std::string_view, Key*>::iterator> entry_;
        std::vector<Server*> servers_;
        std::vector<std::shared_ptr<Registration>> registrations_;
        bool interrupted_ = false; ///< A registration has ended since the last `arm`.
    };

    explicit Tracker(Router& router) noexcept : router_{router} {}

    [[nodiscard]] bool in_use() const noexcept { return !keys_.empty(); }

    /// Makes the connections that keys want, and clears away those that have failed. Returns when
    /// to call it again.
    Time poll(EventLoop<>& loop, Time now) {
        std::erase_if(servers_, [this](const auto& entry) {
            const Server& server = entry.second;
            return server.node->gone && server.state <= Server::State::wanted &&
                   std::none_of(keys_.begin(), keys_.end(),
                                [&](const auto& key) { return key.second->is_on(server); });
        });
        Time next = never;
        for (auto& [name, server] : servers_) {
            if (server.state == Server::State::failed) {
                disconnect(server, now);
            } else if (server.state == Server::State::wanted && now < server.retry) {
                next = std::min(next, server.retry);
            } else if (server.state == Server::State::wanted && in_use() && !server.node->gone) {
                connect(server, loop, now);
            }
        }
        return next;
    }

private:
    static constexpr Millis reply_within{2'000};
    static constexpr Millis pause_after_refusal{30'000};

    struct Server final : Pipeline::Inbox {
        enum class State { unconnected, wanted, connecting, ready, failed };

        explicit Server(Tracker& its_tracker) noexcept : tracker{its_tracker} {}

        bool on_message(const Reply& message) override {
            if (message[0].text != "message") {
                return false;
            }
            tracker.on_report(*this, message[2]);
            return true;
        }

        void on_failure() noexcept override {
            state = state >= State::connecting ? State::failed : state;
        }

        Tracker& tracker;
        Node node;
        std::weak_ptr<Connection> listener;
        std::weak_ptr<Connection> reader;
        State state = State::unconnected;
        Time ready_at = never;
        Time retry{};         ///< It is not connected to again before then.
        int failures = 0;     ///< How many tries in a row have failed, or have not lasted a second.
        bool reached = false; ///< The latest try got as far as an open connection.
    };

    Server& server_at(const Node& node) {
        Server& server = servers_.try_emplace(node->name, *this).first->second;
        server.node = node;
        return server;
    }

    static void want(Server& server) noexcept {
        if (server.state == Server::State::unconnected &&
            !server.node->config.commands->lacks(OptionalCommand::tracking)) {
            server.state = Server::State::wanted;
        }
    }

    void connect(Server& server, EventLoop<>& loop, Time now) {
        server.listener = loop.subscribed_to(server.node, EventLoop<>::Feed::invalidations);
        server.state = Server::State::connecting;
        ask(server, server.listener, {"CLIENT", "ID"}, now,
            [this, &server, &loop](const Reply& id) {
                ask(server, server.listener, {"SUBSCRIBE", invalidation_channel}, Clock::now(),
                    [this, &server, &loop, number = id.number](const Reply&) {
                        start_tracking(server, loop, number);
                    });
            });
    }

    void start_tracking(Server& server, EventLoop<>& loop, std::int64_t listener) {
        server.reader = loop.subscribed_to(server.node, EventLoop<>::Feed::tracked_reads);
        ask(server, server.reader,
            {"CLIENT", "TRACKING", "on", "REDIRECT", std::to_string(listener)}, Clock::now(),
            [this, &server](const Reply&) {
                server.state = Server::State::ready;
                server.ready_at = Clock::now();
                server.node->config.commands->note(OptionalCommand::tracking, true);
                for (const auto& [name, key] : keys_) {
                    if (key->is_on(server)) {
                        key->waker_.wake();
                    }
                }
            });
    }

    /// One step of the set-up. `then` gets its reply, unless the step or a connection has failed.
    static void ask(Server& server, const std::weak_ptr<Connection>& connection,
                    const Command& command, Time now, std::function<void(const Reply&)> then) {
        Pipeline& pipeline = connection.lock()->pipeline();
        pipeline.deliver_to(server);
        pipeline.send(
            command, after(now, server.node->config.connect_timeout),
            [&server, &pipeline, then = std::move(then)](Reply&& reply, const Fault& fault) {
                server.reached = server.reached || pipeline.open();
                if (fault) {
                    pipeline.fail(fault);
                } else if (reply.type == Reply::Type::error) {
                    pipeline.fail(note_refusal(server, read_error(reply.text).fault));
                } else if (server.state == Server::State::connecting) {
                    then(reply);
                }
            });
    }

    /// Returns the fault to close the connection with, which `on_connection` will hear of.
    static Fault note_refusal(Server& server, const Fault& refusal) {
        if (refusal.cause == Cause::unknown_command || refusal.cause == Cause::unsupported) {
            server.node->config.commands->note(OptionalCommand::tracking, false);
        } else if (!refusal.transient()) {
            server.retry = Clock::now() + pause_after_refusal;
        }
        return {refusal.cause, "client tracking was refused: " + refusal.text};
    }

    void disconnect(Server& server, Time now) {
        for (const auto& connection : {server.listener.lock(), server.reader.lock()}) {
            if (connection) {
                connection->pipeline().fail({Cause::broken, "client tracking has ended"});
            }
        }
        const bool served = std::exchange(server.ready_at, never) < now - Millis{1'000};
        server.failures = served ? 0 : std::min(server.failures + 1, 100);
        const bool hangs_up =
            server.reached && !server.node->config.commands->has(OptionalCommand::tracking);
        const Millis pause = hangs_up ? pause_after_hang_ups(server.failures)
                                      : doubled(Millis{25}, server.failures, Millis{1'000});
        server.retry = std::max(server.retry, served ? now : now + pause);
        server.reached = false;
        server.state = Server::State::unconnected;
        on_report(server, {});
    }

    /// A report is a list of keys. One that is nil, as after FLUSHALL, is about all of them.
    void on_report(const Server& server, const Reply& names) noexcept {
        if (names.type == Reply::Type::nil) {
            for (const auto& [name, key] : keys_) {
                key->lapse_at(server);
            }
        }
        for (const Reply& name : names.items) {
            for (auto [key, end] = keys_.equal_range(name.text); key != end; ++key) {
                key->second->lapse_at(server);
            }
        }
    }

    Router& router_;
    std::map<std::string, Server> servers_; ///< By name. Their connections point to them.
    std::multimap<std::string_view, Key*> keys_;
};

} // namespace redlock::detail
