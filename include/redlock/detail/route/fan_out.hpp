#pragma once

#include <redlock/detail/net/event_loop.hpp>

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Asks several servers at once. A subclass says when enough of them have answered.
template <class = void> class FanOut : public std::enable_shared_from_this<FanOut<>> {
public:
    FanOut(EventLoop<>& loop, std::vector<Node> nodes) : loop_{loop} {
        for (Node& node : nodes) {
            branches_.push_back({std::move(node)});
        }
    }
    FanOut(const FanOut&) = delete;
    FanOut& operator=(const FanOut&) = delete;
    virtual ~FanOut() = default;

    /// Scripts go as text: a slow server's NOSCRIPT would come after the asker has left.
    void start(const Request& request, Time deadline) {
        for (Branch& branch : branches_) {
            branch.connection = loop_.to(branch.node, request);
            branch.connection.lock()->ask(request, {.deadline = deadline, .full_text = true},
                                          [self = shared_from_this(), &branch](Result&& result) {
                                              self->hear(branch, std::move(result));
                                          });
        }
    }

protected:
    /// One server, and its answer once it has come.
    struct Branch {
        Node node;
        std::weak_ptr<Connection> connection{};
        std::optional<Result> result{};
        std::string identity{};
    };

    /// Gives `request` a life as long as this object's.
    const Request& keep(Request request) { return kept_.emplace_back(std::move(request)); }

    /// Puts one more question to every server, before `start`. Its answers go to
    /// `on_reply(index of the branch, reply)`, each before that server's answer to `start`.
    template <class OnReply> void ask_ahead(const Command& words, Time deadline, OnReply on_reply) {
        const Request& request = keep({.words = words});
        for (std::size_t index = 0; index < branches_.size(); ++index) {
            loop_.to(branches_[index].node, request)
                ->ask(request, {deadline},
                      [self = shared_from_this(), index, on_reply](Result&& result) {
                          on_reply(index, std::move(result.reply));
                      });
        }
    }

    /// Called after each answer but the last. It may close, now or for later.
    virtual void consider() = 0;
    /// Called once, with the answers that there are.
    virtual void conclude() = 0;
    /// Called for each answer that comes after that, for as long as the loop is driven.
    virtual void hear_late(const Branch& /*branch*/, const Result& /*result*/) {}

    void close() {
        if (!std::exchange(closed_, true)) {
            conclude();
        }
    }

    /// Closes once every server still out has been silent for `patience`. One that was silent
    /// before this fan-out, such as a frozen one, is not waited for again.
    void close_within(Duration patience) {
        Time when{};
        for (const Branch& branch : branches_) {
            if (!branch.result) {
                when = std::max(when, loop_.silent_since(branch.node) + patience);
            }
        }
        close_at(when);
    }

    void close_at(Time when) {
        if (when <= Clock::now()) {
            close();
            return;
        }
        loop_.at(when, [fan_out = weak_from_this()] {
            if (const auto self = fan_out.lock()) {
                self->close();
            }
        });
    }

    /// Every server's fault in one: transient if any of them may pass.
    [[nodiscard]] Fault all_faults() const {
        Fault all;
        for (const Branch& branch : branches_) {
            const Fault fault = branch.result
                                    ? branch.result->fault
                                    : Fault{Cause::none, branch.node->name + ": no reply yet"};
            if (!fault.text.empty()) {
                all.text += (all.text.empty() ? "" : "; ") + fault.text;
                all.cause = all.transient() || !fault ? all.cause : fault.cause;
            }
        }
        all.cause = all ? all.cause : Cause::timed_out;
        return all;
    }

    [[nodiscard]] EventLoop<>& loop() const noexcept { return loop_; }
    [[nodiscard]] std::vector<Branch>& branches() noexcept { return branches_; }

private:
    void hear(Branch& branch, Result&& result) {
        if (closed_) {
            hear_late(branch, result);
            return;
        }
        branch.result = std::move(result);
        branch.identity = branch.connection.lock()->identity();
        if (++heard_ == branches_.size()) {
            close();
        } else {
            consider();
        }
    }

    EventLoop<>& loop_;
    std::vector<Branch> branches_;
    std::list<Request> kept_;
    std::size_t heard_ = 0;
    bool closed_ = false;
};

} // namespace redlock::detail
