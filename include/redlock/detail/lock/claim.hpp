#pragma once

#include <redlock/detail/lock/hold_requests.hpp>
#include <redlock/detail/lock/lock.hpp>
#include <redlock/detail/lock/take_requests.hpp>
#include <redlock/detail/lock/token.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// What one acquire has, or may have, on the server. It chooses each request, and sees to it that
/// nothing is left behind.
class Claim {
public:
    /// What one attempt came to.
    struct Step {
        Fault fault{};
        bool granted = false;
        bool late = false; ///< It was granted, but the reply came after the lease had run out.
        Time sent{};
        Time again = never;    ///< When to try again at the latest.
        bool must_poll = true; ///< Nobody will wake us, so also try at the policy's pace.
    };

    /// With `adopted`, it takes over that token's hold instead of a free lock.
    Claim(const Lock& lock, Signal& signal, std::optional<std::string_view> adopted)
        : lock_{lock}, terms_{lock.terms()}, signal_{signal}, adopted_{adopted} {}

    /// One attempt. With `will_wait`, a failure may leave us in the queue.
    Step attempt(bool will_wait, Time woke, Time deadline) {
        if (Fault fault = clear_burnt(deadline)) {
            return {.fault = std::move(fault)};
        }
        if (token_.empty()) {
            token_ = make_token(terms_.serves_queue(), lock_.options().owner);
        }
        if (will_wait && terms_.queued && (refused_ || lock_.just_handed_over(woke))) {
            joins_ = true;
            listener_ =
                listener_ ? std::move(listener_) : lock_.topology().listen(terms_.key, signal_);
        } else if (will_wait && refused_ && terms_.kind.bars_readers && barrier_.empty()) {
            barrier_ = "writer " + token_; // Unlike a quorum's token, it lasts for the whole wait.
        }
        const std::string bell = listener_ ? listener_->bell(refused_) : std::string{};
        Request undo = release_request(terms_, token_, joins_ ? token_ : std::string_view{});
        Request request = choose(bell);
        request.tally = Tally::contest;
        request.replicas = lock_.options().replicas;
        request.undo = &undo;
        if (narrow_ || request.keys < 2) {
            drop_companion(request);
        }
        const std::size_t keys = request.keys;
        Result result = lock_.call(request, deadline);
        if (result.undone && request.keys < keys && !narrow_ && lock_.topology().is_quorum()) {
            // The round has been taken back, so its one-key form needs a new token.
            narrow_ = true;
            burnt_ = std::exchange(token_, {});
            return attempt(will_wait, woke, deadline);
        }
        return digest(result, will_wait, woke, !bell.empty());
    }

    /// After a grant, the token that holds. `withdraw` would release it.
    [[nodiscard]] const std::string& token() const noexcept { return token_; }

    /// Removes whatever the server may have of ours. What cannot be done by `deadline` is left to
    /// the keeper, if there is one, and otherwise to expiry.
    void withdraw(Time deadline) {
        const bool burnt = !burnt_.empty();
        if (!burnt && !exposed_ && barrier_.empty()) {
            return;
        }
        // Between a quorum's rounds the token is empty, which could match a foreign value.
        const std::string token = burnt ? burnt_ : token_.empty() ? barrier_ : token_;
        const std::string waiter = joins_ ? token : barrier_;
        burnt_.clear();
        barrier_.clear();
        exposed_ = false;
        // A server that has just been silent would only use up the rest of the caller's time.
        const bool told = !silent_ && !release(token, waiter, deadline).passing();
        if (!told && lock_.keeper() != nullptr) {
            lock_.keeper()->sweep(lock_, token, waiter);
        }
    }

private:
    /// Just under the second that a reservation lasts, in case its message is lost.
    static constexpr Millis check_in_every{900};
    static constexpr Millis check_in_without_bell_every{400};
    /// Behind a holder that renews a short ttl, looking at every expiry would be polling.
    static constexpr Millis between_expiry_checks{600};

    Request choose(const std::string& bell) const {
        if (adopted_) {
            return adopt_request(terms_, token_, lock_.ttl_text(), *adopted_);
        }
        // SET would be refused by our own key, if a request that got no answer has set it.
        if (!joins_ && barrier_.empty() && !exposed_ && !terms_.kind.shared()) {
            return set_request(terms_, token_, lock_.ttl_text());
        }
        return check_in_request(terms_, token_, lock_.ttl_text(),
                                {joins_ ? token_ : barrier_, ticket_, bell});
    }

    Step digest(Result& result, bool will_wait, Time woke, bool has_bell) {
        silent_ = result.fault.cause == Cause::silence;
        if (result.yes && Clock::now() < valid_until(result.sent, lock_.options().ttl)) {
            exposed_ = true;
            return {.granted = true, .sent = result.sent};
        }
        if (result.yes || (result.undone && result.fault)) {
            burnt_ = std::exchange(token_, {});
            exposed_ = false;
            return {.fault = std::move(result.fault), .late = result.yes, .again = woke};
        }
        if (result.fault) {
            exposed_ = exposed_ || result.unsure;
            return {.fault = std::move(result.fault)};
        }
        exposed_ = joins_;
        if (result.undone) {
            token_.clear();
        }
        const bool first_refusal = !std::exchange(refused_, true);
        if (joins_) {
            if (first_refusal && !has_bell && listener_ && !listener_->bell(true).empty()) {
                signal_.ring(); // It was subscribed just now, before anyone could ring for it.
            }
            return advice(result.reply, woke, has_bell);
        }
        if (will_wait && first_refusal && (terms_.queued || terms_.kind.bars_readers)) {
            return {.again = woke};
        }
        return {.again = barrier_.empty() ? never : woke + check_in_without_bell_every};
    }

    Step advice(const Reply& reply, Time woke, bool has_bell) {
        if (reply[1].number > 0) {
            ticket_ = std::to_string(reply[1].number);
        }
        const bool must_poll = !has_bell || reply[3].number != 0;
        Time again = woke + (has_bell ? check_in_every : check_in_without_bell_every);
        if (reply[2].number >= 0) {
            const Millis ends_in = std::min(Millis{reply[2].number + 1}, check_in_every);
            const Time soonest = woke >= expiry_check_ ? woke + between_expiry_checks : woke;
            expiry_check_ = std::max(Clock::now() + ends_in, soonest);
            again = std::min(again, expiry_check_);
        }
        return {.again = again, .must_poll = must_poll};
    }

    /// A token is burnt once a release has been sent for it. That release may have been lost, so it
    /// is repeated before the next token is tried: our own key must not keep us out.
    Fault clear_burnt(Time deadline) {
        Fault fault;
        if (!burnt_.empty()) {
            fault = release(burnt_, joins_ ? burnt_ : std::string_view{}, deadline);
        }
        if (!fault) {
            burnt_.clear();
        }
        return fault;
    }

    Fault release(std::string_view token, std::string_view waiter, Time deadline) {
        Request request = release_request(terms_, token, waiter);
        request.tally = Tally::survey;
        Result result = lock_.call(request, deadline);
        silent_ = result.fault.cause == Cause::silence;
        return std::move(result.fault);
    }

    const Lock& lock_;
    const Terms& terms_;
    Signal& signal_;
    std::optional<std::string_view> adopted_;
    std::unique_ptr<Listener> listener_;
    std::string token_;
    std::string burnt_;
    std::string barrier_;
    std::string ticket_ = "0";
    Time expiry_check_ = never;
    bool refused_ = false; ///< The lock has been found busy.
    bool joins_ = false;   ///< Attempts are check-ins, under the name of the token.
    bool exposed_ = false; ///< The server may have something under `token_`.
    bool narrow_ = false;  ///< A quorum has refused the companion key.
    bool silent_ = false;
};

} // namespace redlock::detail
