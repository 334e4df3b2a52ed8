#pragma once

#include <redlock/detail/topology/canvass.hpp>
#include <redlock/detail/topology/majority.hpp>
#include <redlock/detail/topology/router.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// One request put to every server of a quorum.
class Vote final : public Canvass {
public:
    Vote(Lane& lane, const std::vector<Node>& nodes, const Request& request, Time deadline,
         Done done)
        : Canvass{lane, nodes}, request_{request}, deadline_{deadline}, done_{std::move(done)} {}

    void begin() {
        // A contest keeps some of its time for taking a partial grant back.
        const Span reserve = request_.tally == Tally::contest ? budget() / 8 : Span::zero();
        start(request_, deadline_ - reserve);
    }

private:
    [[nodiscard]] Span budget() const noexcept {
        return std::min<Span>(deadline_ - started_, Millis{2'000});
    }

    /// An earlier ballot that came from the same server, whatever its address.
    const Ballot* twin_of(const Ballot& ballot) {
        for (const Ballot* other = ballots().data(); other != &ballot; ++other) {
            if (!ballot.identity.empty() && other->identity == ballot.identity) {
                return other;
            }
        }
        return nullptr;
    }

    Votes count() {
        Votes votes{ballots().size()};
        for (const Ballot& ballot : ballots()) {
            if (ballot.result && (ballot.result->fault || twin_of(ballot) != nullptr)) {
                ++votes.failed;
            } else if (ballot.result) {
                ++(ballot.result->yes ? votes.yes : votes.no);
            }
        }
        return votes;
    }

    /// When the newest connection that is still being made was begun; zero if there is none.
    Time last_dial() {
        Time last{};
        for (const Ballot& ballot : ballots()) {
            if (const auto connection = ballot.result ? nullptr : ballot.connection.lock()) {
                last = connection->wire().ready() ? last
                                                  : std::max(last, connection->wire().made_at());
            }
        }
        return last;
    }

    void consider() override {
        const Verdict verdict = judge(count(), request_.tally);
        if (verdict == Verdict::leaning) {
            close_within(budget() / 8);
        } else if (verdict == Verdict::yes) {
            // Leaving would drop a request whose connection is still being made, which takes a few
            // round trips, and a hold on a bare majority survives no failure.
            const Span handshake = Millis{50} + 4 * (Clock::now() - started_);
            close_at(last_dial() + std::min(handshake, budget() / 8));
        } else if (verdict != Verdict::open) {
            close();
        }
    }

    void conclude() override {
        const Votes votes = count();
        const Verdict verdict = judge(votes, request_.tally);
        const bool survey = request_.tally == Tally::survey;
        outcome_ = {.yes = verdict == Verdict::yes || (survey && votes.yes > 0),
                    .sent = never,
                    .majority = majority_of(votes.total)};
        for (Ballot& ballot : ballots()) {
            if (const Ballot* const twin = twin_of(ballot)) {
                ballot.result->fault = {Cause::duplicate, ballot.node->name +
                                                              " is the same server as " +
                                                              twin->node->name};
                if (request_.key.empty()) { // The Client's first probe.
                    outcome_.fault = ballot.result->fault;
                }
            }
            if (ballot.result && !ballot.result->fault && (survey || ballot.result->yes)) {
                outcome_.sent = std::min(outcome_.sent, ballot.result->sent);
                outcome_.replies.push_back(ballot.result->reply);
            }
        }
        if (!outcome_.fault && (verdict == Verdict::failed || verdict == Verdict::open)) {
            fail(votes);
        }
        if (!outcome_.yes && request_.undo != nullptr) {
            take_back();
        }
        finish();
    }

    void fail(Votes votes) {
        // Waiting cannot help if the lasting refusals alone deny a majority.
        std::size_t refusals = 0;
        Cause refusal = Cause::none;
        for (const Ballot& ballot : ballots()) {
            if (ballot.result && ballot.result->fault && !ballot.result->fault.passing()) {
                ++refusals;
                refusal = ballot.result->fault.cause;
            }
        }
        const bool hopeless = refusals > votes.total - outcome_.majority;
        outcome_.fault = {hopeless ? refusal : Cause::unready,
                          "no majority of " + std::to_string(votes.total) + " servers (" +
                              complaints().text + ')'};
        outcome_.yes = false;
        outcome_.unsure = true;
    }

    /// Undoes the request wherever it may have worked, behind it on the same connections. Only the
    /// servers that have shown that they answer are waited for.
    void take_back() {
        outcome_.undone = true;
        const Delivery how{.deadline = deadline_, .full_text = true};
        for (const Ballot& ballot : ballots()) {
            if (!ballot.result) {
                ballot.connection.lock()->ask(*request_.undo, how,
                                              [self = shared_from_this()](Result&&) {});
            } else if (ballot.result->yes || ballot.result->fault.cause == Cause::not_replicated) {
                ++unfinished_;
                lane()
                    .to(ballot.node, request_.replicas)
                    ->ask(*request_.undo, how,
                          [this, self = shared_from_this()](Result&&) { finish(); });
            }
        }
    }

    void finish() {
        if (--unfinished_ == 0) {
            done_(std::move(outcome_));
        }
    }

    const Request& request_;
    Time started_ = Clock::now();
    Time deadline_;
    Done done_;
    Result outcome_;
    int unfinished_ = 1;
};

/// Redlock: independent servers, of which a majority decides.
class Quorum final : public Router {
public:
    Quorum(std::vector<Node> nodes, int lanes) : nodes_{std::move(nodes)}, lanes_{lanes} {}

    void send(Lane& lane, const Request& request, Time deadline, Done done) override {
        std::make_shared<Vote>(lane, nodes_, request, deadline, std::move(done))->begin();
    }

    /// A key always uses the same lane. A vote does not wait for slow servers, and this is what
    /// keeps a release behind its acquire on their connections.
    [[nodiscard]] Shelf shelf(std::string_view key) override {
        return {std::hash<std::string_view>{}(key) % static_cast<std::size_t>(lanes_), 1};
    }

    [[nodiscard]] Node home(std::string_view /*key*/) override { return nullptr; }

private:
    std::vector<Node> nodes_;
    int lanes_;
};

} // namespace redlock::detail
