#pragma once

#include <redlock/detail/protocol/majority.hpp>
#include <redlock/detail/route/fan_out.hpp>
#include <redlock/detail/route/router.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// One request put to every server of a quorum.
template <class = void> class Vote final : public FanOut<> {
public:
    Vote(EventLoop<>& loop, const std::vector<Node>& nodes, const Request& request, Time deadline,
         Done done)
        : FanOut<>{loop, nodes}, request_{request}, deadline_{deadline}, done_{std::move(done)} {}

    void begin() {
        // A contest keeps some of its time for taking a partial grant back.
        const Duration reserve =
            request_.vote_rule == VoteRule::contest ? budget() / 8 : Duration::zero();
        start(request_, deadline_ - reserve);
    }

private:
    [[nodiscard]] Duration budget() const noexcept {
        return std::min<Duration>(deadline_ - started_, Millis{2'000});
    }

    /// An earlier branch that leads to the same server, whatever its address.
    const Branch* same_server_as(const Branch& branch) {
        for (const Branch* other = branches().data(); other != &branch; ++other) {
            if (!branch.identity.empty() && other->identity == branch.identity) {
                return other;
            }
        }
        return nullptr;
    }

    Votes count() {
        Votes votes{branches().size()};
        for (const Branch& branch : branches()) {
            if (branch.result && (branch.result->fault || same_server_as(branch) != nullptr)) {
                ++votes.failed;
            } else if (branch.result) {
                ++(branch.result->yes ? votes.yes : votes.no);
            }
        }
        return votes;
    }

    /// When the newest connection that is still being made was begun; zero if there is none.
    Time last_dial() {
        Time last{};
        for (const Branch& branch : branches()) {
            if (const auto connection = branch.result ? nullptr : branch.connection.lock()) {
                last = connection->pipeline().open()
                           ? last
                           : std::max(last, connection->pipeline().made_at());
            }
        }
        return last;
    }

    /// A branch that has timed out has sent the undo. That must not meet a hold, since a slow
    /// server could run it after the hold has been restored and counted there.
    bool undo_in_flight() {
        return std::any_of(branches().begin(), branches().end(), [](const Branch& branch) {
            return branch.result && branch.result->undone &&
                   branch.result->fault.cause == Cause::timed_out;
        });
    }

    void consider() override {
        const Verdict verdict = judge(count(), request_.vote_rule);
        if (verdict == Verdict::leaning) {
            close_within(budget() / 8);
        } else if (verdict == Verdict::yes) {
            // A hold on a bare majority survives no failure, so a connection that is still being
            // made gets the few round trips that it needs.
            close_at(last_dial() +
                     std::min(Millis{50} + 4 * (Clock::now() - started_), budget() / 8));
        } else if (verdict != Verdict::open) {
            close();
        }
    }

    void conclude() override {
        const Votes votes = count();
        Verdict verdict = judge(votes, request_.vote_rule);
        if (verdict == Verdict::yes && undo_in_flight()) {
            verdict = Verdict::failed;
        }
        const bool survey = request_.vote_rule == VoteRule::survey;
        outcome_ = {.yes = verdict == Verdict::yes || (survey && votes.yes > 0),
                    .sent = never,
                    .majority = majority_of(votes.total)};
        std::size_t followed_up = 0;
        for (Branch& branch : branches()) {
            if (const Branch* const first = same_server_as(branch)) {
                branch.result->fault = {Cause::duplicate, branch.node->name +
                                                              " is the same server as " +
                                                              first->node->name};
                if (request_.key().empty()) { // The Client's first probe.
                    outcome_.fault = branch.result->fault;
                }
            }
            if (branch.result && !branch.result->fault && (survey || branch.result->yes)) {
                outcome_.sent = std::min(outcome_.sent, branch.result->sent);
                outcome_.replies.push_back(branch.result->reply);
                followed_up += branch.result->follow_up > 0 ? 1U : 0U;
                outcome_.follow_up = std::max(outcome_.follow_up, branch.result->follow_up);
            } else if (branch.result && !branch.result->fault && verdict != Verdict::yes) {
                outcome_.reply = branch.result->reply; // A refusal says who is in the way.
            }
        }
        outcome_.follow_up = followed_up >= outcome_.majority ? outcome_.follow_up : 0;
        if (!outcome_.fault && (verdict == Verdict::failed || verdict == Verdict::open)) {
            fail(votes);
        }
        if (!outcome_.yes && !request_.undo.empty()) {
            take_back(votes);
        }
        carried_ = verdict == Verdict::yes;
        if (outcome_.yes) {
            request_.undo.clear(); // For the reason that `undo_in_flight` gives.
        }
        for (const Branch& branch : branches()) {
            if (branch.result) {
                report_dissent(branch, *branch.result);
            }
        }
        finish();
    }

    void hear_late(const Branch& branch, const Result& result) override {
        report_dissent(branch, result);
    }

    void report_dissent(const Branch& branch, const Result& result) {
        if (carried_ && !result.fault && !result.yes && request_.on_dissent) {
            request_.on_dissent(static_cast<std::size_t>(&branch - branches().data()));
        }
    }

    void fail(Votes votes) {
        // Waiting cannot help if the lasting refusals alone deny a majority.
        std::size_t refusals = 0;
        Cause refusal = Cause::none;
        Cause passing = Cause::broken; // Unless some server is there, and is not ready.
        for (const Branch& branch : branches()) {
            if (!branch.result ||
                (branch.result->fault.transient() && branch.result->fault.cause != Cause::broken)) {
                passing = Cause::unready;
            }
            if (branch.result && branch.result->fault && !branch.result->fault.transient()) {
                ++refusals;
                refusal = branch.result->fault.cause;
            }
        }
        const bool hopeless = refusals > votes.total - outcome_.majority;
        outcome_.fault = {hopeless ? refusal : passing, "no majority of " +
                                                            std::to_string(votes.total) +
                                                            " servers (" + all_faults().text + ')'};
        outcome_.yes = false;
        outcome_.unsure = true;
    }

    /// Undoes the request wherever it may have worked, behind it on the same connections. Only the
    /// servers that have shown that they answer are waited for.
    void take_back(Votes votes) {
        outcome_.undone = true;
        may_have_key_ = votes.total - votes.no;
        const Delivery how{.deadline = deadline_, .full_text = true};
        for (const Branch& branch : branches()) {
            if (!branch.result) {
                // The connection is gone only if the event loop has dropped it for lack of memory.
                if (const std::shared_ptr<Connection> connection = branch.connection.lock()) {
                    connection->ask(request_.undo.front(), how,
                                    [self = shared_from_this()](Result&&) {});
                }
            } else if (branch.result->yes || branch.result->fault.cause == Cause::not_replicated) {
                ++unfinished_;
                loop()
                    .to(branch.node, request_)
                    ->ask(request_.undo.front(), how,
                          [this, self = shared_from_this()](Result&& result) {
                              hear_undo(std::move(result));
                          });
            }
        }
    }

    void hear_undo(Result&& result) {
        if (result.fault) {
            undo_fault_ = std::move(result.fault);
        } else {
            --may_have_key_;
        }
        finish();
    }

    void finish() {
        if (--unfinished_ == 0) {
            // A key on a minority blocks nobody. One on a majority does, so the vote then counts as
            // failed, which makes the acquire repeat the undo.
            if (!outcome_.fault && may_have_key_ >= outcome_.majority) {
                outcome_.fault = std::move(undo_fault_);
                outcome_.unsure = true;
            }
            done_(std::move(outcome_));
        }
    }

    Request request_;
    Time started_ = Clock::now();
    Time deadline_;
    Done done_;
    Result outcome_;
    Fault undo_fault_;
    std::size_t may_have_key_ = 0; ///< Servers that have neither refused nor confirmed the undo.
    int unfinished_ = 1;
    bool carried_ = false; ///< A majority has said yes.
};

/// Redlock: independent servers, of which a majority decides.
template <class = void> class Quorum final : public Router {
public:
    explicit Quorum(std::vector<Node> nodes) noexcept : nodes_{std::move(nodes)} {}

    void send(EventLoop<>& loop, const Request& request, Time deadline, Done done) override {
        if (request.server) {
            loop.to(nodes_.at(*request.server), request)->ask(request, {deadline}, std::move(done));
        } else {
            std::make_shared<Vote<>>(loop, nodes_, request, deadline, std::move(done))->begin();
        }
    }

    /// A vote does not wait for slow servers, so only the I/O thread, which goes on reading their
    /// answers, can keep a lock's requests in order. A probe has no key, and starts no thread.
    [[nodiscard]] PoolChoice pool_for(std::string_view key) override {
        return key.empty() ? PoolChoice{.number = 1} : PoolChoice{.size = 0};
    }

    [[nodiscard]] Node home(std::string_view /*key*/) override { return nullptr; }

    [[nodiscard]] Inventory inventory() override { return {Inventory::Layout::quorum, nodes_}; }

private:
    std::vector<Node> nodes_;
};

} // namespace redlock::detail
