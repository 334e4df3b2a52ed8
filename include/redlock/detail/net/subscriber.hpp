#pragma once

#include <redlock/detail/base/signal.hpp>
#include <redlock/detail/net/lane.hpp>

#include <atomic>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Keeps one connection to each server subscribed to the channels that waiters need, and wakes the
/// waiter that a message names. It is only a shortcut: a waiter that it fails still checks in.
class Subscriber {
public:
    enum class Hearing { none, plain, shard };

    /// Registers a waiter. `signal` rings for a message with the returned number, and whenever the
    /// subscription comes or goes.
    std::int64_t join(const std::string& name, Signal& signal) {
        const std::lock_guard lock{mutex_};
        channels_[name].waiters.emplace(++last_number_, &signal);
        return last_number_;
    }

    void leave(const std::string& name, std::int64_t number) noexcept {
        const std::lock_guard no_ring{ringing_};
        const std::lock_guard lock{mutex_};
        const auto found = channels_.find(name);
        Channel& channel = found->second;
        channel.waiters.erase(number);
        channel.used = Clock::now();
        if (channel.waiters.empty() && !channel.wanted) {
            channels_.erase(found);
        }
    }

    /// How the channel is heard on `node` right now. With `subscribe`, it is to be from now on.
    Hearing hearing(const std::string& name, const Node& node, bool subscribe) {
        const std::lock_guard lock{mutex_};
        Channel& channel = channels_.at(name);
        if (subscribe && (!channel.wanted || channel.wanted->name != node->name)) {
            channel.wanted = node;
            channel.retry = {};
            review_now();
        }
        return channel.node && channel.node->name == node->name ? channel.hearing : Hearing::none;
    }

    void run() {
        while (!stopping_) {
            if (stale_.exchange(false) || Clock::now() >= next_review_) {
                review();
            }
            lane_.pump(next_review_, &doorbell_);
            drop_failed_lines();
        }
    }

    void stop() noexcept {
        stopping_ = true;
        doorbell_.ring();
    }

private:
    /// A channel outlasts its last waiter by this much, so that a busy key subscribes only once.
    static constexpr Millis linger{400};
    static constexpr Millis review_every{100};
    static constexpr Millis ping_every{5'000};
    static constexpr Millis reply_within{2'000};

    struct Channel {
        std::map<std::int64_t, Signal*> waiters;
        Node wanted;
        Node node; ///< Where it is subscribed, or about to be.
        Hearing hearing = Hearing::none;
        bool asking = false;
        Time used{};
        Time retry{};
    };

    struct Line {
        std::shared_ptr<Connection> connection;
        Time pinged;
    };

    struct Order {
        Node node;
        std::string channel;
        const char* verb;
    };

    void review_now() noexcept {
        stale_ = true;
        doorbell_.ring();
    }

    /// Brings the subscriptions in line with what is wanted. Dialling may block, so it is done
    /// without the mutex.
    void review() {
        const Time now = Clock::now();
        for (const Order& order : plan(now)) {
            send(order);
        }
        for (auto& [server, line] : lines_) {
            if (next_review_ != never && now - line.pinged > ping_every) {
                line.pinged = now;
                line.connection->wire().send({"PING"}, now + reply_within, nullptr);
            }
        }
    }

    std::vector<Order> plan(Time now) {
        std::vector<Order> orders;
        const std::lock_guard lock{mutex_};
        for (auto entry = channels_.begin(); entry != channels_.end();) {
            Channel& channel = entry->second;
            const bool unused = channel.waiters.empty() && now - channel.used > linger;
            if (channel.hearing != Hearing::none &&
                (unused || channel.node->name != channel.wanted->name)) {
                const bool shard = std::exchange(channel.hearing, Hearing::none) == Hearing::shard;
                orders.push_back({std::exchange(channel.node, nullptr), entry->first,
                                  shard ? "sunsubscribe" : "unsubscribe"});
            }
            if (!unused && channel.wanted && !channel.node && now >= channel.retry) {
                channel.node = channel.wanted;
                channel.asking = true;
                orders.push_back({channel.node, entry->first, "ssubscribe"});
            }
            entry = unused && !channel.asking ? channels_.erase(entry) : std::next(entry);
        }
        next_review_ = channels_.empty() ? never : now + review_every;
        return orders;
    }

    void send(const Order& order) {
        auto line = lines_.find(order.node->name);
        if (line == lines_.end()) {
            line = lines_.emplace(order.node->name, Line{lane_.to(order.node), Clock::now()}).first;
            line->second.connection->wire().on_message(
                [this](const Reply& reply) { return wake(reply); });
        }
        Wire& wire = line->second.connection->wire();
        wire.send({order.verb, order.channel}, Clock::now() + reply_within,
                  [this, &wire, order](Reply&& reply, const Fault& fault) {
                      if (fault) {
                          wire.fail(fault);
                      } else {
                          answered(wire, order, reply);
                      }
                  });
    }

    void answered(Wire& wire, const Order& order, const Reply& reply) {
        const std::string_view verb = order.verb;
        const bool refused = reply.type == Reply::Type::error;
        if (!refused && (reply[0].text != verb || reply[1].text != order.channel)) {
            // A slot has moved and the server unsubscribed us unasked. Start afresh.
            wire.fail({Cause::broken, "a subscription was ended"});
        } else if (verb == "ssubscribe" && refused && classify(reply.text) != Cause::redirect) {
            send({order.node, order.channel, "subscribe"}); // Before Redis 7, or by an ACL.
        } else if (!contains(verb, "unsubscribe")) {
            const Hearing hearing = verb == "ssubscribe" ? Hearing::shard : Hearing::plain;
            const std::lock_guard lock{mutex_};
            settle(channels_.at(order.channel), refused ? Hearing::none : hearing,
                   classify(reply.text) == Cause::forbidden ? Millis{30'000} : Millis{500});
        }
    }

    static void settle(Channel& channel, Hearing hearing, Millis retry_in) {
        channel.asking = false;
        if (hearing == Hearing::none) {
            channel.node = nullptr;
            channel.retry = Clock::now() + retry_in;
        }
        if (std::exchange(channel.hearing, hearing) != hearing) {
            for (const auto& [number, signal] : channel.waiters) {
                signal->ring();
            }
        }
    }

    bool wake(const Reply& message) {
        if (message[0].text != "smessage" && message[0].text != "message") {
            return false;
        }
        const auto number =
            parse_number(message[2].text, 1, std::numeric_limits<std::int64_t>::max());
        const std::lock_guard ring{ringing_};
        std::unique_lock lock{mutex_};
        if (const auto channel = channels_.find(message[1].text); channel != channels_.end()) {
            const auto waiter = channel->second.waiters.find(number.value_or(0));
            if (waiter != channel->second.waiters.end()) {
                Signal& signal = *waiter->second;
                lock.unlock(); // The first thing that the waiter does is to ask for `hearing`.
                signal.ring();
            }
        }
        return true;
    }

    void drop_failed_lines() {
        std::erase_if(lines_, [this](const auto& line) {
            if (!line.second.connection->wire().fault()) {
                return false;
            }
            const std::lock_guard lock{mutex_};
            for (auto& [name, channel] : channels_) {
                if (channel.node && channel.node->name == line.first) {
                    settle(channel, Hearing::none, Millis{channel.asking ? 250 : 0});
                }
            }
            return true;
        });
    }

    std::mutex ringing_; ///< Keeps a waiter from leaving while it is rung. Taken before `mutex_`.
    std::mutex mutex_;
    std::map<std::string, Channel> channels_;
    std::int64_t last_number_ = 0;

    Doorbell doorbell_;
    std::atomic<bool> stale_{false};
    std::atomic<bool> stopping_{false};

    // The rest belongs to the thread.
    Lane lane_;
    std::map<std::string, Line> lines_;
    Time next_review_ = never;
};

} // namespace redlock::detail
