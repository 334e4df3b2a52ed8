#pragma once

#include <redlock/detail/net/lane.hpp>
#include <redlock/detail/net/request.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Asks several servers at once. A subclass says when enough of them have answered.
class Canvass : public std::enable_shared_from_this<Canvass> {
public:
    Canvass(Lane& lane, std::vector<Node> nodes) : lane_{lane} {
        for (Node& node : nodes) {
            ballots_.push_back({std::move(node)});
        }
    }
    Canvass(const Canvass&) = delete;
    Canvass& operator=(const Canvass&) = delete;
    virtual ~Canvass() = default;

    /// Scripts go as text: a slow server's NOSCRIPT would come after the asker has left.
    void start(const Request& request, Time deadline) {
        for (Ballot& ballot : ballots_) {
            ballot.connection = lane_.to(ballot.node, request.replicas);
            ballot.connection.lock()->ask(request, {.deadline = deadline, .full_text = true},
                                          [self = shared_from_this(), &ballot](Result&& result) {
                                              self->hear(ballot, std::move(result));
                                          });
        }
    }

protected:
    struct Ballot {
        Node node;
        std::weak_ptr<Connection> connection{};
        std::optional<Result> result{};
        std::string identity{};
    };

    /// Called after each answer but the last. It may close, now or for later.
    virtual void consider() = 0;
    /// Called once, with the answers that there are.
    virtual void conclude() = 0;

    void close() {
        if (!std::exchange(closed_, true)) {
            conclude();
        }
    }

    /// Closes once every server still out has been silent for `patience`. One that was silent
    /// before this canvass, such as a frozen one, is not waited for again.
    void close_within(Span patience) {
        Time when{};
        for (const Ballot& ballot : ballots_) {
            if (!ballot.result) {
                when = std::max(when, lane_.silent_since(ballot.node) + patience);
            }
        }
        close_at(when);
    }

    void close_at(Time when) {
        if (when <= Clock::now()) {
            close();
            return;
        }
        lane_.at(when, [canvass = weak_from_this()] {
            if (const auto self = canvass.lock()) {
                self->close();
            }
        });
    }

    /// Every server's complaint in one: passing if any of them may pass.
    [[nodiscard]] Fault complaints() const {
        Fault all;
        for (const Ballot& ballot : ballots_) {
            const Fault fault = ballot.result
                                    ? ballot.result->fault
                                    : Fault{Cause::none, ballot.node->name + ": no reply yet"};
            if (!fault.text.empty()) {
                all.text += (all.text.empty() ? "" : "; ") + fault.text;
                all.cause = all.passing() || !fault ? all.cause : fault.cause;
            }
        }
        all.cause = all ? all.cause : Cause::silence;
        return all;
    }

    [[nodiscard]] Lane& lane() const noexcept { return lane_; }
    [[nodiscard]] std::vector<Ballot>& ballots() noexcept { return ballots_; }

private:
    void hear(Ballot& ballot, Result&& result) {
        if (closed_) {
            return;
        }
        ballot.result = std::move(result);
        ballot.identity = ballot.connection.lock()->identity();
        if (++heard_ == ballots_.size()) {
            close();
        } else {
            consider();
        }
    }

    Lane& lane_;
    std::vector<Ballot> ballots_;
    std::size_t heard_ = 0;
    bool closed_ = false;
};

} // namespace redlock::detail
