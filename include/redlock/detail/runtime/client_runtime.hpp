#pragma once

#include <redlock/client_options.hpp>
#include <redlock/detail/route/plan.hpp>
#include <redlock/detail/runtime/background_release.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/process_exit.hpp>
#include <redlock/detail/runtime/renewer.hpp>
#include <redlock/detail/runtime/sender.hpp>
#include <redlock/detail/runtime/subscriber.hpp>
#include <redlock/detail/runtime/wait_lines.hpp>
#include <redlock/detail/runtime/watches.hpp>
#include <redlock/stats.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// What a Client's runtime needs of its options. Either callback may be null.
struct ClientSettings {
    std::shared_ptr<const std::function<void(const Event&)>> on_event;
    std::shared_ptr<const std::function<void(const ConnectionEvent&)>> on_connection;
    /// Routine requests get a connection of their own.
    bool routine_connection;
};

/// A Client's connections and threads in one process, from their start to their end.
class ClientRuntime final : private ConnectionObserver {
public:
    ClientRuntime(const Plan& plan, const ClientSettings& settings)
        : router{plan.make_router(helpers_)}, sender{*router, driver, *this, state.releases},
          settings_{settings} {
        router->report_to(*this);
        driver.routine_connection = settings.routine_connection;
        // A vote does not wait for a quorum's slow servers, which may have releases yet to read.
        driver.last_replies_within = Millis{plan.quorum ? 500 : 0};
        if (settings_.on_connection) {
            callbacks->start();
        }
    }
    ClientRuntime(const ClientRuntime&) = delete;
    ClientRuntime& operator=(const ClientRuntime&) = delete;

    ~ClientRuntime() { end_threads(nullptr); }

    /// Starts the threads, or throws. After a shutdown each starts only when it has work.
    void start() {
        if (!started_) {
            callbacks->start();
            driver.start();
            started_ = true;
        }
    }

    /// Sends, from then on, the release of what a failed acquire may have left on the server.
    void clean_up(const std::shared_ptr<const LockConfig>& config, Request release,
                  Time from = Clock::now()) {
        if (clean_ups_ < max_clean_ups) {
            driver.spawn(make_clean_up(config, std::move(release), from), from);
        }
    }

    /// Sends a hold's release, and tells the Client's observer how it went. Without `valid_until`,
    /// which is for how long the hold was valid, it repeats a release that has failed.
    void release_in_background(const std::shared_ptr<Lease>& lease, Request release,
                               std::optional<Time> valid_until) {
        const LockConfig& config = *lease->config;
        const Time now = Clock::now();
        if (!valid_until) {
            if (clean_ups_ < max_clean_ups) {
                const auto task = make_clean_up(lease->config, std::move(release), now);
                task->of_hold(lease, state.releases, Time{}, nullptr);
                driver.spawn(task, now);
            }
            return;
        }
        const auto task = std::make_shared<BackgroundRelease>(
            driver, lease->config, std::move(release), *valid_until, now,
            sender.capacity_for(config.key).releases, state.calls);
        task->of_hold(lease, state.releases, now,
                      [this](Lease& released, ReleaseMachine::State outcome, const Fault& fault) {
                          lines.note_release(*released.config);
                          report(released, outcome, fault);
                      });
        if (config.background_release) {
            // Such a release gets as long as it would have had if its caller had waited for it.
            const Time deadline = config.io_deadline(now);
            releases_due_ = std::max(releases_due_.load(), deadline);
            task->count_in(ProcessExit::awaited_releases(deadline));
        }
        driver.spawn(task, now);
    }

    /// Tells the Client's observer how the release of a guard that has gone went.
    void report(Lease& lease, ReleaseMachine::State outcome, const Fault& fault) {
        const bool lost_before = lease.validity.lost();
        Event event = lease.event(Event::Kind::released, {});
        if (outcome == ReleaseMachine::State::taken) {
            ++state.counters.losses;
            lease.lose_in_hindsight();
            event = lease.event(Event::Kind::lost, Errc::lost);
            event.message = lease.cause_of_loss();
        } else if (outcome == ReleaseMachine::State::failed ||
                   outcome == ReleaseMachine::State::unconfirmed) {
            event = lease.event(Event::Kind::error, fault ? fault.code() : Errc::unreachable);
            event.message = fault ? fault.text : unconfirmed_release_text;
        }
        if (settings_.on_event && !lost_before) {
            event.key = lease.config->key;
            callbacks->post_event(
                std::make_shared<Notice<Event>>(settings_.on_event, std::move(event)));
        }
    }

    [[nodiscard]] Stats stats() const noexcept {
        const Counters& counters = state.counters;
        return {.held = counters.held,
                .waiting = counters.waiting,
                .connections = open,
                .holds = counters.holds,
                .gave_up = counters.gave_up,
                .failed = counters.failed,
                .losses = counters.losses,
                .reconnects = reconnects,
                .wait_time = Span{counters.wait_time},
                .hold_time = Span{counters.hold_time}};
    }

    void shut_down(Span grace) {
        const auto reason = std::make_exception_ptr(
            Error{Errc::cancelled, std::string{"redlock: "} + shut_down_text});
        const Time deadline = after(Clock::now(), grace);
        state.shutdown.request_stop();
        while (state.counters.held + calls_under_way() > 0 && Clock::now() < deadline) {
            sleep_for(Millis{1});
        }
        renewer.lose_all();
        end_threads(reason);
        helpers_.join();
    }

private:
    HelperThreads helpers_;
    std::atomic<std::size_t> clean_ups_{0};  ///< Background releases that repeat a failed one.
    std::atomic<Time> releases_due_{Time{}}; ///< Calls are waited for until then at least.

public:
    ClientState state;
    WaitLines lines;
    LocalHandover handover;
    const std::shared_ptr<Router> router;
    const std::shared_ptr<CallbackRunner> callbacks = std::make_shared<CallbackRunner>();
    LoopDriver driver{*router, *callbacks, *this,
                      [this](EventLoop& loop, Time now) { return each_turn(loop, now); }};
    Subscriber subscriber{driver, *router};
    Renewer renewer{driver, *callbacks, subscriber.tracker(), state.counters, handover};
    Watches watches{driver, subscriber.tracker(), *router};
    Sender sender;

private:
    /// Gives `value` to one of the Client's callbacks.
    template <class Value> struct Notice final : Job {
        using Callback = std::shared_ptr<const std::function<void(const Value&)>>;

        Notice(Callback to, Value what) noexcept
            : callback{std::move(to)}, value{std::move(what)} {}

        void call_back() noexcept override {
            try {
                (*callback)(value);
            } catch (...) {
                // An observer's failure must not decide the fate of a lock.
            }
        }

        Callback callback;
        Value value;
    };

    Time each_turn(EventLoop& loop, Time now) {
        const Time renewal = renewer.poll(now);
        const Time backlog = callbacks->supervise(now);
        return std::min({renewal, backlog, subscriber.poll(loop, now)});
    }

    std::shared_ptr<BackgroundRelease>
    make_clean_up(const std::shared_ptr<const LockConfig>& config, Request release, Time from) {
        release.tally = Tally::survey;
        return std::make_shared<BackgroundRelease>(driver, config, std::move(release), Time{}, from,
                                                   sender.capacity_for(config->key).releases,
                                                   clean_ups_);
    }

    /// Lets the last requests end, and then the threads. The last handlers may destroy guards or
    /// start calls, which bring the I/O thread back, so that takes up to a few rounds.
    void end_threads(const std::exception_ptr& reason) noexcept {
        for (int round = 0; round == 0 || (round < 3 && driver.running()); ++round) {
            await_last_requests();
            driver.stop(reason);
            sender.close_idle_connections();
            callbacks->stop();
        }
    }

    /// An acquire turns into a background release before it ends, so the releases are read last.
    [[nodiscard]] std::size_t calls_under_way() const noexcept {
        const std::size_t acquires = state.counters.waiting;
        return acquires + state.calls;
    }

    /// Waits for calls and clean-ups to end, unless their number has not fallen for half a second.
    void await_last_requests() const noexcept {
        const auto count = [this] {
            const std::size_t calls = calls_under_way(); // A call may turn into a clean-up.
            return calls + clean_ups_;
        };
        std::size_t fewest = count();
        for (Time deadline = Clock::now() + Millis{500};
             fewest > 0 &&
             Clock::now() < std::max(deadline, state.calls > 0 ? releases_due_.load() : Time{});) {
            sleep_for(Millis{1});
            if (const std::size_t left = count(); left < fewest) {
                fewest = left;
                deadline = Clock::now() + Millis{500};
            }
        }
    }

    void on_connection(ConnectionEvent::Kind kind, std::string_view server,
                       std::string_view message) noexcept override try {
        if (settings_.on_connection) {
            callbacks->post_event(std::make_shared<Notice<ConnectionEvent>>(
                settings_.on_connection,
                ConnectionEvent{kind, std::string{server}, std::string{message}}));
        }
    } catch (const std::bad_alloc&) {
        // The event is dropped, as it is when its observer is far behind.
    }

    static constexpr std::size_t max_clean_ups = 200'000; ///< Past that, keys are left to expire.

    const ClientSettings& settings_;
    std::atomic<bool> started_{false};
};

} // namespace redlock::detail
