#pragma once

#include <redlock/detail/os/random.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/runtime/driver/loop_driver.hpp>
#include <redlock/detail/runtime/wait/loan.hpp>
#include <redlock/detail/runtime/wait/subscription.hpp>
#include <redlock/detail/runtime/watch/tracker.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// Keeps a Client subscribed to one channel for each key that it waits for, and wakes the waiter
/// that a message names. It is only a shortcut: a waiter that hears nothing still checks in.
/// Its `Tracker` subscribes to the servers' own reports of changes to keys.
///
/// The I/O thread reads the messages. But while they keep coming for one key, and the Client waits
/// for no other, the first waiter reads them if it is a blocked caller: see `Loan`.
template <class = void> class Subscriber final : private Pipeline::Inbox {
public:
    Subscriber(LoopDriver<>& driver, Router& router) : driver_{driver}, router_{router} {
        append_random<8>(role_);
    }

    /// `key` must outlive the subscription. A waiter that `listens` calls `listen` at each sleep.
    [[nodiscard]] std::unique_ptr<Subscription> subscribe(const std::string& key, Waker& waker,
                                                          bool listens) {
        return std::make_unique<Member>(*this, key, waker, listens);
    }

    [[nodiscard]] Tracker<>& tracker() noexcept { return tracker_; }

    /// Does what is due, on the I/O thread. Returns when to call it again.
    Time poll(EventLoop<>& loop, Time now) {
        const Time tracking = tracker_.poll(loop, now);
        const std::lock_guard not_being_read{loan_.mutex};
        const std::lock_guard lock{mutex_};
        if (loan_.active()) {
            if (now < loan_ends()) {
                return std::min(tracking, loan_ends());
            }
            loan_.end(loop);
            if (now >= busy_until_ && !busy_->waiters.empty()) {
                busy_->first().listens = false; // It may be held up, so it has to come back first.
            }
        }
        if (connection_failed_.exchange(false)) {
            drop_failed_subscriptions(now);
        }
        for (int count = 0; count < jobs_per_turn && first_due(reviews_) <= now; ++count) {
            review(static_cast<Channel&>(*reviews_.begin()->second), loop, now);
        }
        const bool in_use = !channels_.empty() || tracker_.in_use();
        if (in_use && now >= next_ping_) {
            next_ping_ = now + ping_every;
            loop.ping_subscriptions(now + reply_within);
        }
        if (now < loan_ends()) {
            loan_.begin(loop, busy_->node);
            if (loan_.active() && !busy_->waiters.empty()) {
                busy_->first().waker.wake();
            }
        }
        return std::min({tracking, first_due(reviews_), in_use ? next_ping_ : never,
                         loan_.active() ? busy_until_ : never});
    }

private:
    /// A channel outlasts its last waiter by this much, so that a busy key subscribes only once.
    static constexpr Millis keep_for{400};
    static constexpr Millis ping_every{5'000};
    static constexpr Millis reply_within{2'000};
    /// A loan outlasts the latest message by this much. That bounds how long a message can wait for
    /// a first waiter that is busy with something else.
    static constexpr Millis lend_for{100};

    class Member;

    struct Channel final : Job {
        enum class State { unsubscribed, subscribing, plain, shard };

        [[nodiscard]] Member& first() const noexcept { return *waiters.begin()->second; }

        std::string name;
        std::map<std::int64_t, Member*> waiters; ///< By the number that is published for each.
        Node wanted;                             ///< The key's master, once a waiter has asked.
        Node node;                               ///< Where it is subscribed, or about to be.
        std::weak_ptr<Connection> connection;
        Timetable::iterator entry;
        Time dialled{}; ///< When that connection was made.
        Time used{};    ///< When its last waiter left.
        Time retry{};   ///< After a refusal or a failure, it is not subscribed again before then.
        State state = State::unsubscribed;
    };
    using State = typename Channel::State;

    class Member final : public Subscription {
    public:
        Member(Subscriber& owner, const std::string& key, Waker& its_waker, bool it_listens)
            : waker{its_waker}, listens{it_listens}, owner_{owner}, key_{key} {
            const std::string name = key + companion_suffix(key, owner.role_);
            const std::lock_guard lock{owner_.mutex_};
            channel_ = &owner_.channel_named(name);
            channel_->waiters.emplace(number_ = ++owner_.last_number_, this);
            ++owner_.members_;
            owner_.recall_loan_if_due();
        }

        ~Member() override {
            const std::lock_guard not_being_woken{owner_.waking_};
            std::unique_lock lock{owner_.mutex_};
            const bool was_reading = reads();
            channel_->waiters.erase(number_);
            --owner_.members_;
            owner_.recall_loan_if_due();
            if (channel_->waiters.empty()) {
                channel_->used = Clock::now();
                owner_.review_by(*channel_, channel_->used + keep_for);
            } else if (Member& next = channel_->first(); was_reading) {
                lock.unlock();
                next.waker.wake();
            }
        }

        void listen(Signal& signal, Time until) noexcept override {
            std::unique_lock lock{owner_.mutex_};
            listens = true;
            if (reads()) {
                lock.unlock();
                owner_.loan_.read(signal, until);
            }
        }

        [[nodiscard]] std::string wake_address(bool subscribe) override {
            const Node home = owner_.router_.home(key_);
            const std::lock_guard lock{owner_.mutex_};
            Channel& channel = *channel_;
            if (home && subscribe && (!channel.wanted || channel.wanted->name != home->name)) {
                channel.wanted = home;
                channel.retry = {};
                owner_.review_by(channel, Clock::now());
            }
            if (!home || channel.state < State::plain || channel.node->name != home->name) {
                return {};
            }
            if (channel.node->state.outdated(channel.dialled)) {
                owner_.driver_.notify(); // The I/O thread's next turn replaces the connection.
                return {};
            }
            return (channel.state == State::shard ? 's' : 'p') + std::to_string(number_) +
                   channel.name.substr(key_.size());
        }

        [[nodiscard]] std::optional<std::string> take_message() noexcept override {
            const std::lock_guard lock{owner_.mutex_};
            return std::exchange(message, std::nullopt);
        }

        Waker& waker;
        // The subscriber's mutex guards these two.
        bool listens;
        std::optional<std::string> message;

    private:
        [[nodiscard]] bool reads() const noexcept {
            return owner_.loan_.active() && channel_ == owner_.busy_ && &channel_->first() == this;
        }

        Subscriber& owner_;
        const std::string& key_;
        Channel* channel_ = nullptr;
        std::int64_t number_ = 0;
    };

    /// Until when the busy channel's connection is best read by its first waiter. Whatever else is
    /// done about subscriptions is done by the I/O thread, with all of their connections.
    [[nodiscard]] Time loan_ends() const noexcept {
        const bool suits = busy_ != nullptr && busy_->state >= State::plain &&
                           busy_->waiters.size() == members_ &&
                           (members_ == 0 || busy_->first().listens) && !busy_->node->gone &&
                           !busy_->node->state.outdated(busy_->dialled) && !connection_failed_ &&
                           !driver_.stopped();
        return suits ? std::min({busy_until_, first_due(reviews_), next_ping_}) : Time{};
    }

    void recall_loan_if_due() noexcept {
        if (loan_.active() && loan_ends() == Time{}) {
            driver_.notify();
        }
    }

    Channel& channel_named(const std::string& name) {
        if (const auto found = channels_.find(name); found != channels_.end()) {
            return *found->second;
        }
        const auto channel = std::make_shared<Channel>();
        channel->name = name;
        channel->entry = reviews_.emplace(Clock::now() + keep_for, channel);
        channels_.emplace(channel->name, channel.get());
        return *channel;
    }

    void review_by(Channel& channel, Time when) noexcept {
        if (when < channel.entry->first) {
            const bool first = when < first_due(reviews_);
            reschedule(reviews_, channel.entry, when);
            if (first) {
                driver_.notify();
            }
        }
    }

    /// Brings one channel's subscription in line with what its waiters want.
    void review(Channel& channel, EventLoop<>& loop, Time now) {
        const Time expiry = channel.waiters.empty() ? channel.used + keep_for : never;
        if (channel.state >= State::plain &&
            (now >= expiry || channel.node->name != channel.wanted->name)) {
            send(channel, channel.state == State::shard ? "sunsubscribe" : "unsubscribe");
            channel.state = State::unsubscribed;
        }
        if (channel.state == State::unsubscribed && now >= expiry) {
            busy_ = busy_ == &channel ? nullptr : busy_;
            channels_.erase(channel.name);
            reviews_.erase(channel.entry);
            return;
        }
        if (channel.state == State::unsubscribed && channel.wanted && channel.wanted->gone) {
            channel.wanted = nullptr; // The next check-in names the key's new master.
        }
        channel.retry = std::max(channel.retry, paused_until_);
        if (channel.state == State::unsubscribed && channel.wanted && now >= channel.retry) {
            const std::shared_ptr<Connection>& connection = loop.subscribed_to(channel.wanted);
            connection->pipeline().deliver_to(*this);
            channel.connection = connection;
            channel.dialled = connection->pipeline().made_at();
            channel.node = channel.wanted;
            channel.state = State::subscribing;
            const bool shard = !channel.node->config.commands->lacks(OptionalCommand::spublish);
            send(channel, shard ? "ssubscribe" : "subscribe");
        }
        const bool retries = channel.state == State::unsubscribed && channel.wanted;
        reschedule(reviews_, channel.entry,
                   channel.state == State::subscribing ? never
                   : retries                           ? std::min(expiry, channel.retry)
                                                       : expiry);
    }

    void send(const Channel& channel, std::string_view verb) {
        if (const std::shared_ptr<Connection> connection = channel.connection.lock()) {
            Pipeline& pipeline = connection->pipeline();
            Command command{verb, channel.name};
            if (verb.ends_with("publish")) {
                command.add("0");
            }
            pipeline.send(
                command, Clock::now() + reply_within,
                [this, &pipeline, verb, name = channel.name](Reply&& reply, const Fault& fault) {
                    fault ? on_no_reply(pipeline, fault) : on_reply(pipeline, verb, name, reply);
                });
        }
    }

    void on_no_reply(Pipeline& pipeline, const Fault& fault) {
        if (const Time now = Clock::now();
            fault.cause == Cause::broken && pipeline.open() && now >= paused_until_) {
            paused_until_ = now + pause_after_hang_ups(++hang_ups_);
        }
        pipeline.fail(fault);
    }

    void on_reply(Pipeline& pipeline, std::string_view verb, const std::string& name,
                  const Reply& reply) {
        hang_ups_ = 0;
        const bool refused = reply.type == Reply::Type::error;
        const bool probe = verb.ends_with("publish");
        if (!refused && (probe ? reply.type != Reply::Type::number
                               : reply[0].text != verb || reply[1].text != name)) {
            // A slot has moved, and the server has unsubscribed us unasked. We start afresh.
            pipeline.fail({Cause::broken, "a subscription was ended"});
        } else if (!contains(verb, "unsubscribe")) {
            const std::lock_guard lock{mutex_};
            advance(*channels_.at(name), verb, refused ? cause_of(reply.text) : Cause::none);
        }
    }

    /// Takes the next step of a subscription, after the server has answered `verb`. A server may
    /// have the command to subscribe but not the one to publish, and a waiter that believed in that
    /// channel would never be woken. So the first subscription of each kind also tries to publish.
    void advance(Channel& channel, std::string_view verb, Cause refusal) {
        const bool shard = verb == "spublish" || verb == "ssubscribe";
        const OptionalCommand publish =
            shard ? OptionalCommand::spublish : OptionalCommand::publish;
        KnownCommands& commands = *channel.node->config.commands;
        if (verb.ends_with("publish")) {
            // A subscribed connection may not publish, and is told so only if it otherwise could.
            refusal = refusal == Cause::other ? Cause::none : refusal;
            if (refusal == Cause::none || refusal == Cause::unknown_command) {
                commands.note(publish, refusal == Cause::none);
            }
            if (refusal != Cause::none) {
                send(channel, shard ? "sunsubscribe" : "unsubscribe");
            }
        } else if (refusal == Cause::none && !commands.has(publish)) {
            send(channel, shard ? "spublish" : "publish");
            return;
        }
        if (refusal == Cause::none) {
            settle(channel, shard ? State::shard : State::plain, {});
        } else if (shard && refusal != Cause::redirect) {
            send(channel, "subscribe"); // Shard channels need Redis 7, and an ACL's leave.
        } else {
            const bool lasting = refusal == Cause::forbidden || refusal == Cause::unknown_command;
            settle(channel, State::unsubscribed, Clock::now() + Millis{lasting ? 30'000 : 500});
        }
    }

    /// The waiters are woken if their wake address has come or gone.
    void settle(Channel& channel, State state, Time retry) noexcept {
        if ((std::exchange(channel.state, state) >= State::plain) != (state >= State::plain)) {
            for (const auto& [number, waiter] : channel.waiters) {
                waiter->waker.wake();
            }
        }
        channel.retry = retry;
        review_by(channel, Clock::now());
    }

    bool on_message(const Reply& message) override {
        if (message[0].text != "smessage" && message[0].text != "message") {
            return false;
        }
        const WakeMessage wake{message[2].text};
        const std::lock_guard waking{waking_};
        std::unique_lock lock{mutex_};
        if (const auto channel = channels_.find(message[1].text); channel != channels_.end()) {
            const auto found = channel->second->waiters.find(wake.waiter);
            if (found != channel->second->waiters.end()) {
                Member& waiter = *found->second;
                if (!waiter.message || !wake.proof.empty()) {
                    waiter.message = wake.proof;
                }
                if (waiter.listens && (!loan_.active() || channel->second == busy_)) {
                    busy_ = channel->second;
                    busy_until_ = Clock::now() + lend_for;
                }
                lock.unlock(); // The first thing that the waiter does is to ask for its address.
                waiter.waker.wake();
            }
        }
        return true;
    }

    void on_failure() noexcept override {
        connection_failed_ = true;
        driver_.notify(); // The connection may be on loan.
    }

    void drop_failed_subscriptions(Time now) noexcept {
        for (const auto& [name, channel] : channels_) {
            const std::shared_ptr<Connection> connection = channel->connection.lock();
            if (channel->state != State::unsubscribed &&
                (!connection || connection->pipeline().fault())) {
                settle(*channel, State::unsubscribed,
                       now + Millis{channel->state == State::subscribing ? 250 : 0});
            }
        }
    }

    LoopDriver<>& driver_;
    Router& router_;
    std::string role_ = "wake:"; ///< With random digits, so that the channels are this Client's.

    Loan<> loan_;       ///< Its mutex is taken first. It begins and ends under `mutex_` too.
    std::mutex waking_; ///< Keeps a waiter from leaving while it is woken. Taken before `mutex_`.
    std::mutex mutex_;
    Timetable reviews_; ///< Owns the channels.
    std::map<std::string_view, Channel*> channels_;
    std::int64_t last_number_ = 0;
    std::size_t members_ = 0;
    Channel* busy_ = nullptr; ///< Where a waiter that listens last had a message.
    Time busy_until_{};
    Time next_ping_{};
    std::atomic<bool> connection_failed_{false};

    // These belong to the I/O thread.
    Tracker<> tracker_{router_};
    int hang_ups_ = 0; ///< How many connections in a row were closed in place of a reply.
    Time paused_until_{};
};

} // namespace redlock::detail
