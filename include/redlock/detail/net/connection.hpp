#pragma once

#include <redlock/detail/net/known_commands.hpp>
#include <redlock/detail/net/pipeline.hpp>
#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/os/share.hpp>
#include <redlock/detail/protocol/request.hpp>

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Receives a result, once, and never from inside the call that was given it.
using Done = std::function<void(Result&&)>;

/// How to send one request.
struct Delivery {
    Time deadline = never;
    bool asking = false;    ///< It follows an ASK redirect.
    bool full_text = false; ///< Nobody may be there to resend it, so it must not meet NOSCRIPT.
};

/// A script that does nothing, to find out whether a server runs scripts.
inline Request script_probe() {
    static constinit ScriptSource source{"return 1"};
    return {.script = source.script(), .vote_rule = VoteRule::survey};
}

/// Carries requests to one server: scripts by digest once the server has their text, WAIT after a
/// write that needs replicas, and the undo behind a request that goes unanswered.
class Connection {
public:
    Connection(std::unique_ptr<Stream> stream, std::string name, Time connect_by,
               Pipeline::Users users, std::shared_ptr<KnownCommands> commands)
        : pipeline_{std::move(stream), connect_by, users}, name_{std::move(name)},
          commands_{std::move(commands)} {}

    [[nodiscard]] Pipeline& pipeline() noexcept { return pipeline_; }

    /// Tells the server behind two addresses apart from two servers. Empty unless it was asked.
    [[nodiscard]] const std::string& identity() const noexcept { return identity_; }
    void identify(std::string identity) { identity_ = std::move(identity); }

    /// `request` must live until `done` has run or the connection has been told to `forget`.
    void ask(const Request& request, Delivery how, Done done) {
        if (commands_->lacks(OptionalCommand::eval) && request.script == nullptr &&
            !request.undo.empty()) {
            ask_in_a_script(request, how, std::move(done));
            return;
        }
        const Time asked = Clock::now();
        const bool all_as_text = how.full_text;
        how.full_text = how.full_text || !may_send_digest(request.script);
        const Followed followed =
            request.follow_up.empty() ? nullptr : share<std::optional<Answered>>();
        send(request, how,
             [this, &request, how, asked, followed,
              done = std::move(done)](Reply&& reply, const Fault& fault) mutable {
                 Result result = interpret(std::move(reply), fault, &request);
                 result.sent = pipeline_.open() ? std::max(asked, pipeline_.opened_at()) : asked;
                 if (!followed) {
                     conclude(request, how, std::move(result), std::move(done));
                 } else {
                     followed->emplace(Answered{std::move(result), std::move(done), request, how});
                 }
             });
        if (followed) {
            send_follow_up(request, {how.deadline, how.asking, all_as_text}, followed);
        }
    }

    void forget() noexcept {
        pipeline_.forget();
        unconfirmed_.clear();
        confirmed_by_.reset();
    }

private:
    /// A request that has had its reply, and waits for one more.
    struct Answered {
        Result result;
        Done done;
        const Request& request;
        Delivery how;
    };
    /// Where a request waits for the reply to its follow-up.
    using Followed = std::shared_ptr<std::optional<Answered>>;

    /// A lock that is taken where scripts are disabled could not be released, so a script runs the
    /// command until one has worked. They may have been enabled since they were last refused.
    void ask_in_a_script(const Request& request, Delivery how, Done&& done) {
        static constinit ScriptSource source{
            "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"};
        const auto scripted = share<Request>(request);
        scripted->script = source.script();
        scripted->words = {request.key(), request.words[0]};
        for (std::size_t index = 2; index < request.words.size(); ++index) {
            scripted->words.add(request.words[index]);
        }
        how.full_text = true;
        ask(*scripted, how,
            [scripted, done = std::move(done)](Result&& result) { done(std::move(result)); });
    }

    /// The two have one deadline, so their handlers run one after the other.
    void send_follow_up(const Request& request, Delivery how, const Followed& followed) {
        const Request& follow_up = request.follow_up.front();
        how.full_text = how.full_text || !may_send_digest(follow_up.script);
        send(follow_up, how,
             [this, followed, script = follow_up.script](Reply&& reply, const Fault&) {
                 if (reply.type == Reply::Type::error) {
                     std::erase(scripts_, script); // The server may have lost its text.
                 }
                 Answered& first = followed->value();
                 first.result.follow_up = reply.number;
                 conclude(first.request, first.how, std::move(first.result), std::move(first.done));
             });
    }

    /// False the first time that it is asked about a script, whose text is then sent.
    bool may_send_digest(const Script* script) {
        if (script == nullptr) {
            return false;
        }
        if (std::find(scripts_.begin(), scripts_.end(), script) == scripts_.end()) {
            scripts_.push_back(script);
            return false;
        }
        return !commands_->lacks(OptionalCommand::evalsha);
    }

    void send(const Request& request, Delivery how, Pipeline::Handler handler) {
        if (how.asking) {
            pipeline_.send({"ASKING"}, how.deadline, nullptr);
        }
        if (request.script == nullptr) {
            pipeline_.send(request.words, how.deadline, std::move(handler));
            return;
        }
        const std::string keys = std::to_string(request.keys);
        const std::array<std::string_view, 3> head{
            how.full_text ? "EVAL" : "EVALSHA",
            how.full_text ? request.script->text : request.script->digest, keys};
        pipeline_.send(request.words, how.deadline, std::move(handler), head);
    }

    /// `request` is null for a command that the connection has added.
    [[nodiscard]] Result interpret(Reply&& reply, const Fault& fault,
                                   const Request* request = nullptr) {
        Result result;
        if (fault) {
            result.fault = {fault.cause, fault.text};
            result.unsure = pipeline_.open();
        } else if (reply.type == Reply::Type::error) {
            const bool scripted = request != nullptr && request->script != nullptr;
            ServerError error =
                read_error(reply.text, scripted ? request->script->text : std::string_view{});
            result.fault = std::move(error.fault);
            result.unsure = error.may_have_run;
        } else if (reply.type == Reply::Type::text && reply.text == "QUEUED") {
            result.fault = {Cause::other, "the context is inside MULTI"};
            result.unsure = true;
        } else {
            result.yes = is_yes(reply);
        }
        if (ConnectionListener* const listener = pipeline_.listener();
            listener != nullptr && fault) {
            listener->on_no_reply(result.fault);
        } else if (listener != nullptr) {
            // Only an acquire has an undo, and a replica refuses every acquire.
            listener->on_reply(result.fault, request != nullptr && !request->undo.empty());
        }
        if (result.fault) {
            result.fault.text = concat({name_, ": ", result.fault.text});
        }
        result.reply = std::move(reply);
        return result;
    }

    void conclude(const Request& request, Delivery how, Result&& result, Done&& done) {
        const Cause cause = result.fault.cause;
        if (request.script != nullptr &&
            (cause == Cause::unknown_command || (how.full_text && !result.fault))) {
            commands_->note(how.full_text ? OptionalCommand::eval : OptionalCommand::evalsha,
                            !result.fault);
        }
        if ((cause == Cause::no_script || cause == Cause::unknown_command) && !how.full_text) {
            how.full_text = true;
            ask(request, how, std::move(done));
        } else if (result.yes && request.replicas > 0) {
            unconfirmed_.push_back({std::move(result), std::move(done), request, how});
            if (!confirmed_by_ || how.deadline < *confirmed_by_) {
                confirm();
            }
        } else {
            undo_if_unanswered(request, how, result);
            done(std::move(result));
        }
    }

    /// On any other connection the undo could overtake the request.
    void undo_if_unanswered(const Request& request, Delivery how, Result& result) {
        const Cause cause = result.fault.cause;
        if ((cause == Cause::timed_out || cause == Cause::proxy) && result.unsure &&
            !request.undo.empty()) {
            how.full_text = true;
            send(request.undo.front(), how, nullptr);
            result.undone = true;
        }
    }

    /// WAIT covers every earlier write of its own connection, so one serves a whole batch. The next
    /// batch gathers meanwhile, unless one of its writes has less time left than that WAIT.
    void confirm() {
        int replicas = 0;
        Time deadline = never;
        for (const Answered& write : unconfirmed_) {
            replicas = std::max(replicas, write.request.replicas);
            deadline = std::min(deadline, write.how.deadline);
        }
        // A third of the time: WAIT can overrun by 100 ms, and the grant must then be taken back.
        const Millis patience = std::max(to_millis((deadline - Clock::now()) / 3), Millis{1});
        const auto batch = share<std::list<Answered>>();
        pipeline_.send({"WAIT", std::to_string(replicas), std::to_string(patience.count())},
                       deadline, [this, batch](Reply&& reply, const Fault& fault) {
                           if (fault) {
                               batch->splice(batch->end(), unconfirmed_);
                           }
                           settle(*batch, interpret(std::move(reply), fault));
                       });
        batch->swap(unconfirmed_);
        confirmed_by_ = deadline;
    }

    void settle(std::list<Answered>& batch, const Result& count) {
        for (Answered& write : batch) {
            const bool excused =
                write.request.replicas_optional && (count.fault.cause == Cause::forbidden ||
                                                    count.fault.cause == Cause::unknown_command);
            if (!excused && (count.fault || count.reply.number < write.request.replicas)) {
                const Fault too_few{
                    Cause::not_replicated,
                    concat({name_, ": ", std::to_string(count.reply.number), " of ",
                            std::to_string(write.request.replicas), " replicas acknowledged"})};
                write.result = {.fault = count.fault ? count.fault : too_few, .unsure = true};
                undo_if_unanswered(write.request, write.how, write.result);
            }
            write.done(std::move(write.result));
        }
        confirmed_by_.reset();
        if (!unconfirmed_.empty()) {
            confirm();
        }
    }

    Pipeline pipeline_;
    std::string name_;
    std::shared_ptr<KnownCommands> commands_;
    std::string identity_;
    std::vector<const Script*> scripts_;
    std::list<Answered> unconfirmed_;  ///< No WAIT has been sent for it yet.
    std::optional<Time> confirmed_by_; ///< The deadline of the latest WAIT, while it is under way.
};

} // namespace redlock::detail
