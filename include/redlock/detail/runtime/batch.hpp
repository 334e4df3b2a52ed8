#pragma once

#include <redlock/detail/runtime/operation.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Steps several operations side by side, so that their requests leave together.
class Batch {
public:
    /// `operation` must live until `clear`.
    void add(Operation& operation) { members_.push_back({&operation}); }

    /// Finished once every member is. Only a batch of one may ask the user's retry policy.
    Step resume(Time now) {
        Step next = Step::finish();
        std::size_t answered = 0;
        std::size_t asked = 0;
        for (Member& member : members_) {
            for (Exchange& exchange : member.step.exchanges) {
                exchange.result = std::move(exchanges_[answered++].result);
            }
            if (!member.step.finished()) {
                member.step = member.operation->advance(now);
            }
            if (member.step.finished()) {
                member.operation->unregister();
            } else {
                next = {member.step.kind, std::min(next.until, member.step.until)};
                asked += member.step.exchanges.size();
            }
        }
        exchanges_.clear();
        exchanges_.reserve(asked);
        for (const Member& member : members_) {
            exchanges_.insert(exchanges_.end(), member.step.exchanges.begin(),
                              member.step.exchanges.end());
        }
        return asked > 0 ? Step::send(exchanges_) : next;
    }

    /// Drops the members, whether or not they have finished.
    void clear() noexcept {
        for (; !members_.empty(); members_.pop_back()) {
            if (!members_.back().step.finished()) {
                members_.back().operation->unregister();
            }
        }
    }

private:
    struct Member {
        Operation* operation;
        Step step = Step::wait({});
    };

    std::vector<Member> members_;
    std::vector<Exchange> exchanges_;
};

} // namespace redlock::detail
