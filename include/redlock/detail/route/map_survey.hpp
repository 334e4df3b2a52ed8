#pragma once

#include <redlock/detail/route/fan_out.hpp>
#include <redlock/detail/route/slot_map.hpp>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Asks a few servers for their Cluster's slot map, and takes the first that any gives.
template <class = void> class MapSurvey final : public FanOut<> {
public:
    /// From the least telling to the most.
    enum class Answer {
        nothing,
        hung_up,  ///< The connection was closed at the question, as twemproxy does.
        refused,  ///< Cluster support is off, the command is hidden, or an ACL forbids it.
        sentinel, ///< It was refused by a server that says that it is a sentinel.
        hidden,   ///< It was refused by a server that says that it is a Cluster's node.
        map,
    };

    struct Outcome {
        Answer answer = Answer::nothing;
        Node informant{};
        std::vector<SlotRange> ranges{};
        Fault faults{};
    };

    using Handler = std::function<void(const Outcome&)>;

    MapSurvey(EventLoop<>& loop, std::vector<Node> nodes, Handler then)
        : FanOut<>{loop, std::move(nodes)}, then_{std::move(then)}, greetings_(branches().size()) {}

    static Request question() { return {.words = {"CLUSTER", "SLOTS"}}; }

    /// With `ask_mode`, it also asks HELLO, which no ACL can forbid, what kind of server each is.
    void begin(bool ask_mode, Time deadline) {
        if (ask_mode) {
            ask_ahead({"HELLO"}, deadline, [this](std::size_t index, Reply&& reply) {
                greetings_[index] = std::move(reply);
            });
        }
        start(keep(question()), deadline);
    }

private:
    Outcome outcome_of(std::size_t index) {
        const Branch& branch = branches()[index];
        if (!branch.result) {
            return {};
        }
        const Fault& fault = branch.result->fault;
        if (!fault) {
            auto ranges = parse_slots(branch.result->reply, branch.node->address);
            return {ranges.empty() ? Answer::nothing : Answer::map, branch.node, std::move(ranges)};
        }
        if (branch.result->reply.type == Reply::Type::error && !fault.transient() &&
            fault.cause != Cause::credentials) {
            const std::string& mode = greetings_[index].field("mode").text;
            return {mode == "cluster"    ? Answer::hidden
                    : mode == "sentinel" ? Answer::sentinel
                                         : Answer::refused,
                    branch.node};
        }
        const bool hung_up = fault.cause == Cause::broken && branch.result->unsure;
        return {hung_up ? Answer::hung_up : Answer::nothing, branch.node};
    }

    Outcome best() {
        Outcome best;
        for (std::size_t index = 0; index < branches().size(); ++index) {
            if (Outcome outcome = outcome_of(index); outcome.answer > best.answer) {
                best = std::move(outcome);
            }
        }
        return best;
    }

    void consider() override {
        if (best().answer >= Answer::hidden) {
            close();
        }
    }

    void conclude() override {
        Outcome outcome = best();
        outcome.faults = all_faults();
        then_(outcome);
    }

    Handler then_;
    std::vector<Reply> greetings_;
};

} // namespace redlock::detail
