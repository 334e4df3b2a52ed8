#pragma once

#include <redlock/detail/route/election.hpp>
#include <redlock/detail/route/fan_out.hpp>
#include <redlock/detail/text.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Reads a host and a port that a sentinel gives as two texts.
inline std::optional<Address> parse_address(const Reply& host, const Reply& port) {
    const auto number = parse_number(port.text, 1, 65535);
    if (!number || host.text.empty()) {
        return std::nullopt;
    }
    return Address{host.text, static_cast<int>(*number)};
}

/// Reads the replies to SENTINEL GET-MASTER-ADDR-BY-NAME and SENTINEL MASTER.
inline std::optional<SentinelView> parse_view(const Reply& address, const Reply& state) {
    const auto master = parse_address(address[0], address[1]);
    if (!master) {
        return std::nullopt;
    }
    const auto number = [&state](std::string_view name, std::int64_t most) {
        return parse_number(state.field(name).text, 0, most).value_or(0);
    };
    return SentinelView{*master, number("config-epoch", std::numeric_limits<std::int64_t>::max()),
                        static_cast<std::size_t>(number("num-other-sentinels", 1'000'000)),
                        static_cast<std::size_t>(number("num-slaves", 1'000'000))};
}

/// A sentinel or a replica, as a sentinel knows it.
struct Instance {
    Address address{};
    std::string id{};
    bool down = false;
};

/// Reads the reply to SENTINEL SENTINELS or SENTINEL REPLICAS; nothing if it was refused.
inline std::optional<std::vector<Instance>> parse_instances(const Reply& reply) {
    if (reply.type != Reply::Type::array) {
        return std::nullopt;
    }
    std::vector<Instance> instances;
    for (const Reply& row : reply.items) {
        if (const auto address = parse_address(row.field("ip"), row.field("port"))) {
            instances.push_back(
                {*address, row.field("runid").text, contains(row.field("flags").text, "s_down")});
        }
    }
    return instances;
}

/// What one sentinel said in a survey. It has no view if it gave no usable answer.
struct SentinelReport {
    Node node{};
    std::optional<SentinelView> view{};
    std::optional<std::vector<Instance>> peers{};
};

/// Asks every sentinel about one master.
template <class = void> class SentinelSurvey final : public FanOut<> {
public:
    enum class Scope {
        master, ///< Its address and epoch.
        group,  ///< Also each sentinel's id, and the sentinels that it knows.
    };

    /// Gets a report for each sentinel, in order, and the faults of those that have no view.
    using Handler = std::function<void(std::vector<SentinelReport>&&, const Fault&)>;

    /// `listed` is the number of sentinels in the URL.
    SentinelSurvey(EventLoop<>& loop, std::vector<Node> sentinels, std::size_t listed, Handler then)
        : FanOut<>{loop, std::move(sentinels)}, listed_{listed}, then_{std::move(then)},
          details_(branches().size()) {}

    void begin(const std::string& name, Scope scope, Time deadline) {
        patience_ = std::min<Duration>((deadline - Clock::now()) / 2, Millis{500});
        // SENTINEL MASTER shows the old address until a failover is complete, so the address has a
        // question of its own. That goes last, so that the address is as new as the epoch.
        ask_each({"SENTINEL", "MASTER", name}, &Details::state, deadline);
        if (scope == Scope::group) {
            ask_each({"SENTINEL", "MYID"}, &Details::id, deadline);
            ask_each({"SENTINEL", "SENTINELS", name}, &Details::peers, deadline);
        }
        start(keep({.words = {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name}}), deadline);
    }

private:
    struct Details {
        Reply state;
        Reply id;
        Reply peers;
    };

    void ask_each(const Command& words, Reply Details::*answer, Time deadline) {
        ask_ahead(words, deadline, [this, answer](std::size_t index, Reply&& reply) {
            details_[index].*answer = std::move(reply);
        });
    }

    std::optional<SentinelView> view_of(std::size_t index) {
        const std::optional<Result>& result = branches()[index].result;
        auto view = result ? parse_view(result->reply, details_[index].state) : std::nullopt;
        if (view && details_[index].id.type == Reply::Type::text) {
            view->id = details_[index].id.text;
        }
        return view;
    }

    /// The sentinel that leads a failover may be among the last to answer, so even a majority
    /// waits a little for the rest. Without a majority, the first answers may be a stray's.
    void consider() override {
        std::vector<SentinelView> views;
        for (std::size_t index = 0; index < details_.size(); ++index) {
            if (auto view = view_of(index)) {
                views.push_back(std::move(*view));
            }
        }
        if (!views.empty()) {
            const Election election{std::move(views), listed_};
            const auto leading = election.winner({}, false);
            const bool decided = leading && election.has_majority(leading->address);
            close_within(decided ? std::min<Duration>(Millis{100}, patience_) : patience_);
        }
    }

    void conclude() override {
        std::vector<SentinelReport> reports;
        for (std::size_t index = 0; index < details_.size(); ++index) {
            Branch& branch = branches()[index];
            reports.push_back(
                {branch.node, view_of(index), parse_instances(details_[index].peers)});
            if (branch.result && !branch.result->fault && !reports.back().view) {
                branch.result->fault = {Cause::other, branch.node->name + ": no such master"};
            }
        }
        then_(std::move(reports), all_faults());
    }

    std::size_t listed_;
    Handler then_;
    std::vector<Details> details_;
    Duration patience_{};
};

} // namespace redlock::detail
