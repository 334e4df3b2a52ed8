#include "wait_report.hpp"

#include "describe.hpp"
#include "environment.hpp"
#include "wording.hpp"

#include <utility>

namespace cli {

void WaitReport::waiting(const redlock::Holder& holder) {
    const std::string why = mistake(holder);
    if (why.empty() ? on_terminal_ && !told_holder_ : !std::exchange(told_mistake_, true)) {
        told_holder_ = true;
        say_of(key_, "waiting: " + describe(holder) + why);
    }
}

void WaitReport::failing(const std::string& cause) {
    if (!told_failure_.exchange(true)) {
        say_of(key_, "still waiting, but requests are failing: " + cause_in(cause, key_));
    }
}

void WaitReport::gave_up(const std::optional<redlock::Holder>& holder) const {
    const std::string why = holder ? mistake(*holder) : "";
    // To a cron job on every host but one, a busy lock is nothing wrong.
    if (on_terminal_ || arguments_.wait != std::chrono::milliseconds::zero() || !why.empty()) {
        say_of(key_, holder ? "busy: " + describe(holder) + why : "busy");
    }
}

// A `run` further down in the job may be in the background, and the job may end without it.
bool WaitReport::is_hopeless(const redlock::Holder& holder) const {
    const std::optional<pid_t> run = enclosing_run(holder);
    return run && is_command_of(*run) && keeps_us_out(holder);
}

/// Whether this job cannot start for as long as the one hold that `holder` names lasts.
bool WaitReport::keeps_us_out(const redlock::Holder& holder) const {
    if (holder.kind == redlock::Holder::Kind::permits) {
        return holder.limit == 1 || std::cmp_not_equal(holder.limit, arguments_.permits);
    }
    return holder.kind != redlock::Holder::Kind::shared || !arguments_.shared;
}

std::string WaitReport::mistake(const redlock::Holder& holder) const {
    const bool permits = holder.kind == redlock::Holder::Kind::permits && arguments_.permits > 0;
    if (permits && std::cmp_not_equal(holder.limit, arguments_.permits)) {
        return "; its holders use --permits " + std::to_string(holder.limit) +
               " and this job uses --permits " + std::to_string(arguments_.permits) +
               ", so it cannot start until all of them have ended";
    }
    if (const std::optional<pid_t> run = enclosing_run(holder);
        run && (keeps_us_out(holder) || (permits && holder.count >= holder.limit))) {
        return "; that is the \"redlock run\" (process " + std::to_string(*run) +
               ") that this one runs inside, so the job is waiting for itself";
    }
    return holder.kind == redlock::Holder::Kind::other ? "; choose another key" : "";
}

} // namespace cli
