#pragma once

#include <redlock/detail/protocol/check_in.hpp>
#include <redlock/detail/protocol/early_claim.hpp>
#include <redlock/detail/protocol/release.hpp>
#include <redlock/detail/protocol/validity.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace redlock::detail {

/// What one acquire has, or may have, on the server: a key under its token, a place in the queue,
/// or a barrier. The acquire asks it which request is safe next, and what to clean up.
class Footprint {
public:
    enum class Token {
        none,   ///< The next attempt needs a new token.
        unused, ///< The server has nothing under the token.
        in_use, ///< The server may have a key or a place in the queue under it.
        spent,  ///< A release was sent for it. That may have been lost, and must be repeated.
    };

    enum class Role {
        poller,  ///< Its attempts leave nothing behind when they are refused.
        queued,  ///< Its attempts are check-ins, which keep its place in the queue.
        barrier, ///< It polls, and its entry in the queue holds back the readers behind it.
        listed,  ///< It polls for a shared hold, and its entry in the queue gets reservations.
    };

    /// What the result of an attempt means.
    enum class Answer { granted, too_late, refused, failed };

    explicit Footprint(const LockConfig& config) noexcept : config_{config} {}

    [[nodiscard]] Token token_state() const noexcept { return token_state_; }
    [[nodiscard]] Role role() const noexcept { return role_; }
    [[nodiscard]] const std::string& token() const noexcept { return token_; }

    void use_token(std::string token) noexcept {
        token_ = std::move(token);
        token_state_ = Token::unused;
    }

    /// With a `ticket` of zero it joins at the end.
    void join_queue(std::int64_t ticket) noexcept {
        role_ = Role::queued;
        ticket_ = ticket;
    }

    /// Whether an exclusive poller has yet to find out that it is allowed to use the queue.
    [[nodiscard]] bool asks_to_join() const noexcept {
        return !config_.queued && role_ == Role::queued && token_state_ == Token::unused;
    }

    /// The server has refused it the queue, perhaps half way through the script.
    void go_back_to_polling() noexcept {
        role_ = Role::poller;
        spend_token();
    }

    /// Gives a poller the entry that suits its kind of lock. Writers and readers may be on a
    /// quorum, which takes a new token for each attempt, so their entries have names of their own.
    void enter_as_poller() {
        if (config_.kind.bars_readers || config_.kind.shared()) {
            poller_name_ = (config_.kind.shared() ? "poller " : "writer ") + token_;
            role_ = config_.kind.shared() ? Role::listed : Role::barrier;
        } else {
            join_queue(0);
        }
    }

    /// Whether the plain SET will do. It would be refused by our own key, if an attempt that got
    /// no answer has set that.
    [[nodiscard]] bool is_plain() const noexcept {
        return role_ == Role::poller && token_state_ == Token::unused && !config_.kind.shared();
    }

    /// If it is `early`, a release may answer this check-in by granting the key.
    [[nodiscard]] Request check_in(std::string_view wake_address, Millis due_in,
                                   bool early = false) {
        const std::string ticket = std::to_string(ticket_);
        if (wake_address.empty() || !EarlyClaim::possible(config_)) {
            early_.drop();
            return check_in_request(config_, token_, {name(), ticket, wake_address, due_in});
        }
        return check_in_request(config_, token_,
                                {name(), ticket,
                                 early_.next_address(config_, token_, wake_address, early), due_in,
                                 early ? EarlyClaim::window(config_) : Millis::zero()});
    }

    void note_proof(std::string_view proof) noexcept { early_.note_proof(proof); }

    /// Whether a release has answered the latest check-in by granting the key.
    [[nodiscard]] bool granted_by_release() const noexcept { return early_.granted(); }

    /// Removes what the server has under the token, and leaves a poller's entry standing. On a
    /// context it removes that too, since nothing can be sent after an unanswered request's undo.
    [[nodiscard]] Request undo() const {
        const bool leaves = role_ == Role::queued || config_.topology == Topology::context;
        return removal(leaves ? name() : "");
    }

    /// Its `undo` is about to be sent.
    void spend_token() noexcept {
        token_state_ = Token::spent;
        early_.drop();
    }

    /// The acquire has been cut short, perhaps with an attempt in flight.
    void assume_in_use() noexcept {
        token_state_ = token_state_ == Token::unused ? Token::in_use : token_state_;
    }

    /// The server has confirmed the `undo` of a spent token.
    void note_undone() noexcept { token_state_ = Token::none; }

    /// Removes everything. It is needed only if it has `left_anything`.
    [[nodiscard]] Request withdrawal() const { return removal(name()); }

    [[nodiscard]] bool left_anything() const noexcept {
        return token_state_ == Token::in_use || token_state_ == Token::spent ||
               !poller_name_.empty();
    }

    /// Takes in the result of an attempt. A token is never used again after a release was sent
    /// for it, since that release could still arrive and end the new hold.
    Answer note_result(const Result& result, Time now) {
        // An undo may end what a release has granted. And no WAIT covers a grant, so one from a
        // master that is in doubt has to be confirmed by a check-in.
        if (result.yes || result.fault || result.undone || result.master_in_doubt) {
            early_.drop();
        }
        if (result.yes) {
            const bool in_time = now < valid_until(result.sent, config_.ttl);
            token_state_ = in_time ? Token::in_use : Token::spent;
            return in_time ? Answer::granted : Answer::too_late;
        }
        if (result.fault) {
            token_state_ = result.undone   ? Token::spent
                           : result.unsure ? Token::in_use
                                           : token_state_;
            return Answer::failed;
        }
        token_state_ = result.undone           ? Token::none
                       : role_ == Role::queued ? Token::in_use
                                               : Token::unused;
        if (const Refusal refusal{result.reply}; role_ == Role::queued && refusal.ticket > 0) {
            ticket_ = refusal.ticket;
        }
        return Answer::refused;
    }

private:
    /// A downgrade that fails must leave what remains of its writer's `min_hold`.
    [[nodiscard]] Request removal(std::string_view waiter) const {
        return config_.kind.from_writer && config_.min_hold > Millis::zero()
                   ? linger_request(config_, token_, config_.min_hold)
                   : release_request(config_, token_, waiter);
    }

    /// What its entry in the queue is called; empty if it has none.
    [[nodiscard]] std::string_view name() const noexcept {
        return role_ == Role::queued ? token_ : poller_name_;
    }

    const LockConfig& config_;
    std::string token_;
    std::string poller_name_;
    EarlyClaim early_;
    std::int64_t ticket_ = 0;
    Token token_state_ = Token::none;
    Role role_ = Role::poller;
};

} // namespace redlock::detail
