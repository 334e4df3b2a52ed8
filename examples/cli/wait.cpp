#include "wait.hpp"

#include "connect.hpp"
#include "wait_report.hpp"

#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <stop_token>
#include <string_view>
#include <thread>
#include <utility>

namespace cli {

namespace {

using namespace std::chrono_literals;

/// Whether `error` is the answer of a server that is there, but cannot serve just now.
bool is_not_ready(const redlock::Error& error) {
    const std::string_view message = error.what();
    return std::ranges::any_of(
        std::array{": LOADING ", ": BUSY ", ": MASTERDOWN ", ": CLUSTERDOWN ", ": NOREPLICAS ",
                   " max number of clients"},
        [&](const char* answer) { return message.find(answer) != std::string_view::npos; });
}

/// The wait runs on another thread, so that this one can take signals. This one also looks at the
/// key now and then, because an acquire rides out faults in silence.
class Wait {
public:
    Wait(const Arguments& arguments, const Signals& signals)
        : arguments_{arguments}, signals_{signals}, report_{arguments} {}

    redlock::Guard run() {
        std::packaged_task<redlock::Guard(const std::stop_token&)> task{
            [this](const std::stop_token& stop) { return connect_and_take(stop); }};
        std::future<redlock::Guard> outcome = task.get_future();
        std::jthread waiter{[&task](const std::stop_token& stop) {
            task(stop);
            Signals::wake();
        }};
        for (;;) {
            const int signal = signals_.take(next_look_ - elapsed());
            if (signal == SIGTSTP) {
                Signals::yield_to(signal);
            } else if (Signals::is_fatal(signal)) {
                waiter.request_stop();
                if (connected_) { // Otherwise it will send nothing, and need not be waited for.
                    waiter.join();
                    outcome = {};
                    task = {}; // With it goes a hold that came at the last moment.
                }
                Signals::die_of(signal);
            } else if (outcome.wait_for(0s) == std::future_status::ready) {
                return conclude(outcome.get());
            } else if (elapsed() >= next_look_) {
                if (std::optional<redlock::Guard> end = look()) {
                    return std::move(*end);
                }
            }
        }
    }

private:
    using Millis = std::chrono::milliseconds;

    [[nodiscard]] Millis elapsed() const {
        return std::chrono::duration_cast<Millis>(std::chrono::steady_clock::now() - start_);
    }

    [[nodiscard]] Millis time_left() const {
        return arguments_.wait ? std::max(*arguments_.wait - elapsed(), 0ms) : redlock::forever;
    }

    /// Only a wait with an end is also spent on a server that has yet to start. An endless one
    /// would hide a mistyped address for ever, so it goes on only once a server has answered.
    redlock::Guard connect_and_take(const std::stop_token& stop) {
        for (bool patient = arguments_.wait.has_value(); !client_;) {
            try {
                client_ = connect(arguments_);
            } catch (const redlock::Error& error) {
                patient = patient || is_not_ready(error);
                if (error.code() != redlock::Errc::unreachable || !patient || time_left() == 0ms) {
                    throw;
                }
                if (elapsed() >= 1s) {
                    report_.failing(error.what());
                }
                std::this_thread::sleep_for(std::min(time_left(), 200ms));
            }
        }
        connected_ = true;
        return take(time_left(), stop);
    }

    [[nodiscard]] redlock::Guard take(Millis wait, const std::stop_token& stop = {}) const {
        const std::string& key = arguments_.keys.front();
        if (arguments_.permits > 0) {
            return redlock::Semaphore{*client_, key, arguments_.permits, arguments_.options}
                .try_acquire_for(wait, stop);
        }
        // As a writer, a job holds back later --shared ones even on a quorum, which has no queue.
        redlock::SharedMutex mutex{*client_, key, arguments_.options};
        return arguments_.shared ? mutex.try_acquire_shared_for(wait, stop)
                                 : mutex.try_acquire_for(wait, stop);
    }

    [[nodiscard]] std::optional<redlock::Holder> holder() const {
        return redlock::Mutex{*client_, arguments_.keys.front(), {.io_timeout = 1s}}.holder();
    }

    redlock::Guard conclude(redlock::Guard guard) {
        if (!guard) {
            try {
                report_.gave_up(holder());
            } catch (const redlock::Error&) {
                report_.gave_up(std::nullopt);
            }
        }
        return guard;
    }

    /// Returns what the wait comes to, if this look settles that. Trouble counts only if two looks
    /// in a row meet it. Looks become rare while the lock is merely busy, to spare the server.
    std::optional<redlock::Guard> look() {
        const bool troubled_before = std::exchange(troubled_, false);
        std::optional<redlock::Guard> end;
        try {
            if (connected_) {
                end = examine(holder(), troubled_before);
            }
        } catch (const redlock::Error& error) {
            // An ACL may allow the lock and not the look.
            troubled_ = error.code() != redlock::Errc::denied;
            if (troubled_ && troubled_before) {
                report_.failing(error.what());
            }
        }
        pause_ = !connected_ ? 200ms
                 : troubled_ && !report_.has_told_failure()
                     ? 1s
                     : std::clamp<Millis>(2 * pause_, 1s, 15s);
        next_look_ = elapsed() + pause_;
        return end;
    }

    std::optional<redlock::Guard> examine(const std::optional<redlock::Holder>& holder,
                                          bool troubled_before) {
        if (holder && report_.is_hopeless(*holder)) {
            report_.gave_up(holder);
            return redlock::Guard{};
        }
        if (holder && !may_be_unconfirmed_grant(*holder)) {
            report_.waiting(*holder);
            return std::nullopt;
        }
        // Nobody is in the way, and yet the lock has not come.
        troubled_ = true;
        if (!troubled_before || report_.has_told_failure()) {
            return std::nullopt;
        }
        if (holder) {
            report_missing_replicas(*holder);
        } else if (redlock::Guard guard = take(0ms)) { // A single try throws what it meets.
            return guard;
        }
        return std::nullopt;
    }

    /// While replicas are missing, the key mostly holds a grant of ours that waits for them.
    [[nodiscard]] bool may_be_unconfirmed_grant(const redlock::Holder& holder) const {
        const std::string& owner = arguments_.options.owner;
        return arguments_.options.replicas > 0 && !replicas_checked_ &&
               (owner.empty() ? holder.owner.ends_with(':' + std::to_string(::getpid()))
                              : holder.owner == owner);
    }

    void report_missing_replicas(const redlock::Holder& holder) {
        replicas_checked_ = true;
        for (const auto& finding : client_->check(arguments_.options, arguments_.keys.front())) {
            if (finding.severity == redlock::Finding::Severity::error) {
                report_.failing(finding.server + ": " + finding.problem);
                return;
            }
        }
        report_.waiting(holder);
    }

    const Arguments& arguments_;
    const Signals& signals_;
    const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    WaitReport report_;
    std::optional<redlock::Client> client_; ///< The other thread's, until `connected_` is set.
    std::atomic<bool> connected_{false};
    Millis pause_{200};
    Millis next_look_ = pause_;
    bool troubled_ = false; ///< The latest look failed, or found nobody in the way.
    bool replicas_checked_ = false;
};

} // namespace

redlock::Guard wait_for_lock(const Arguments& arguments, const Signals& signals) {
    return Wait{arguments, signals}.run();
}

} // namespace cli
