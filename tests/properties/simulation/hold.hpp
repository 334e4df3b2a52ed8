#pragma once

#include "properties/simulation/network.hpp"
#include "properties/simulation/record.hpp"

#include <vector>

namespace simulation {

struct HoldRun : Record {
    Retries retries = Retries::until_deadline;
    Time valid_until{};             ///< The hold's, before the run.
    bool gone = false;              ///< The server had no such hold when the machine finished.
    int released = 0;               ///< How many holds its releases had removed by then.
    int forced = 0;                 ///< How often a forced release ran, late ones included.
    std::int64_t earlier_fence = 0; ///< The previous holder's.
    std::int64_t later_fence = 0;   ///< The next holder's.
};

/// Drives one machine that acts on a hold. At any moment the hold may expire, or be taken by a
/// rival, which draws a fence.
class HoldSimulation {
public:
    explicit HoldSimulation(std::uint64_t seed) : dice_{seed}, run_{{seed, any_config(dice_)}} {
        run_.deadline = now_ + dice_.one_of<Span>({0s, 30ms, 2s, 5s});
        run_.stop_at = dice_.chance(10) ? now_ + dice_.up_to(50ms) : never;
        run_.companion_refusal = network_.companion_refusal();
        for (std::int64_t& counter : server_.counters) {
            counter = static_cast<std::int64_t>(dice_.below(100)); // The servers' clocks differ.
        }
        run_.earlier_fence = rivals_fence();
        const Time sent = now_ - dice_.up_to(config().ttl);
        run_.valid_until = valid_until(sent, config().ttl);
        server_.stored.holds[token] = sent + config().ttl;
    }

    static constexpr const char* token = "t";

    [[nodiscard]] const LockConfig& config() const noexcept { return run_.config; }
    [[nodiscard]] const HoldRun& record() const noexcept { return run_; }

    Retries choose_retries() {
        return run_.retries =
                   dice_.one_of({Retries::none, Retries::until_deadline, Retries::patiently});
    }

    template <class Machine> void drive(Machine& machine) {
        for (Step step{Step::Kind::wait};
             !step.finished() && run_.moments.size() < Record::max_moments;) {
            step = machine.resume(now_);
            Moment& moment = run_.moments.emplace_back(Moment{now_, step.kind, step.until});
            if (step.kind == Step::Kind::send) {
                change_the_world();
                network_.carry(step.exchanges.front(), run_.stop_at);
                moment.exchange = step.exchanges.front();
            } else if (step.kind == Step::Kind::wait) {
                now_ = dice_.chance(20) ? now_ + dice_.up_to(step.until - now_) : step.until;
            }
            moment.resumed = now_;
        }
        run_.stored = server_.stored;
        run_.gone = !server_.stored.holds.contains(token);
        run_.released = server_.released;
        run_.later_fence = run_.later_fence > 0 ? run_.later_fence : rivals_fence();
        network_.deliver_late(100);
        run_.forced = server_.forced;
    }

private:
    void change_the_world() {
        network_.deliver_late(30);
        if (run_.later_fence == 0 && dice_.chance(10)) {
            server_.stored.holds.clear();
            run_.later_fence = rivals_fence();
        }
    }

    /// Draws a fence as the library does, with the largest written back to a majority.
    std::int64_t rivals_fence() {
        const Result drawn = server_.draw(0);
        std::int64_t fence = drawn.reply.number;
        for (const Reply& reply : drawn.replies) {
            fence = std::max(fence, reply.number);
        }
        server_.draw(fence);
        return fence;
    }

    Dice dice_;
    HoldRun run_;
    Time now_ = start;
    Server server_{dice_, run_.config, now_};
    Network network_{dice_, run_.config, server_, now_};
};

} // namespace simulation
