#pragma once

#include <redlock/detail/protocol/operation.hpp>

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

namespace redlock::detail {

/// Runs several coroutines side by side within one operation, so that their requests leave
/// together. None of them may enter the user's code.
template <class = void> class Batch {
public:
    explicit Batch(Operation& whole) noexcept : whole_{whole} {}

    /// `start(operation)` returns the `Task<>` of one more member.
    template <class Start> void add(Start start) {
        Member& member = members_.emplace_back(whole_);
        member.task = start(member);
    }

    /// Ends once every member has. It then throws what the first of them has thrown, if any has.
    REDLOCK_COROUTINE Task<> run() {
        for (std::vector<Exchange> exchanges;; exchanges.clear()) {
            exchanges.reserve(members_.size());
            Time until = never;
            bool finished = true;
            for (const Member& member : members_) {
                finished = finished && member.finished();
                until = std::min(until, member.step().until);
                for (Exchange& exchange : member.step().exchanges) {
                    exchanges.push_back(std::move(exchange));
                }
            }
            if (finished) {
                break;
            }
            if (exchanges.empty()) {
                co_await whole_.sleep_until(until);
            } else {
                co_await whole_.send(exchanges);
            }
            auto answered = exchanges.begin();
            for (Member& member : members_) {
                for (Exchange& exchange : member.step().exchanges) {
                    exchange = std::move(*answered++);
                }
                if (!member.finished()) {
                    member.resume(whole_.now(), false);
                }
            }
        }
        for (const Member& member : members_) {
            member.task.get();
        }
    }

private:
    struct Member final : Operation {
        explicit Member(Operation& its_whole) noexcept
            : Operation{its_whole.now(), false}, whole{its_whole} {}
        void wake() noexcept override { whole.wake(); }
        [[nodiscard]] Time stopped_at() const noexcept override { return whole.stopped_at(); }

        Operation& whole;
        Task<> task;
    };

    Operation& whole_;
    std::list<Member> members_;
};

} // namespace redlock::detail
