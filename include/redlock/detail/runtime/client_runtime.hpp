#pragma once

#include <redlock/client_options.hpp>
#include <redlock/detail/route/plan.hpp>
#include <redlock/detail/runtime/background_release.hpp>
#include <redlock/detail/runtime/client_state.hpp>
#include <redlock/detail/runtime/renewer.hpp>
#include <redlock/detail/runtime/sender.hpp>
#include <redlock/detail/runtime/subscriber.hpp>
#include <redlock/detail/runtime/wait_lines.hpp>
#include <redlock/stats.hpp>

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <utility>

namespace redlock::detail {

/// What a Client's runtime needs of its options. Either callback may be null.
struct ClientSettings {
    std::shared_ptr<const std::function<void(const Event&)>> on_event;
    std::shared_ptr<const std::function<void(const ConnectionEvent&)>> on_connection;
    /// Routine requests get a connection of their own. On a quorum they must not, or a release
    /// could overtake a poll that won the lock.
    bool routine_connection;
};

/// A Client's connections and threads in one process, from their start to their end.
class ClientRuntime final : private ConnectionObserver {
public:
    ClientRuntime(const Plan& plan, const ClientSettings& settings)
        : router{plan.make_router(helpers_)}, sender{*router, driver, *this, plan.quorum},
          settings_{settings}, quorum_{plan.quorum} {
        router->report_to(*this);
        driver.routine_connection = settings.routine_connection;
        if (settings_.on_connection) {
            callbacks->start();
        }
    }
    ClientRuntime(const ClientRuntime&) = delete;
    ClientRuntime& operator=(const ClientRuntime&) = delete;

    ~ClientRuntime() {
        await_last_requests();
        close_connections(nullptr);
        callbacks->stop();
    }

    /// Starts the threads, unless they run or have been shut down; or throws.
    void start() {
        if (!started_) {
            callbacks->start();
            driver.start();
            started_ = true;
        }
    }

    /// With a `lease`, this is the hold's first release, and the Client's observer hears how it
    /// went.
    void release_in_background(const std::shared_ptr<const LockConfig>& config, Request release,
                               std::shared_ptr<Lease> lease, Time valid_until,
                               Time from = Clock::now()) {
        constexpr std::size_t max_clean_ups = 200'000; // Past that, keys are left to expire.
        if (!lease && clean_ups_ >= max_clean_ups) {
            return;
        }
        release.tally = lease ? release.tally : Tally::survey;
        std::atomic<std::size_t>& count = lease ? releases_ : clean_ups_;
        auto ended = [this, lease = std::move(lease)](ReleaseMachine::State outcome,
                                                      const Fault& fault) {
            if (lease) {
                lines.note_release(*lease->config);
                report(*lease, outcome, fault);
            }
        };
        driver.spawn(std::make_shared<BackgroundRelease>(
                         driver, config, std::move(release), valid_until, from,
                         sender.capacity_for(config->key).releases, count, std::move(ended)),
                     from);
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
            std::this_thread::sleep_for(Millis{1});
        }
        state.threads_ended = true;
        renewer.lose_all();
        await_last_requests();
        close_connections(reason);
        callbacks->stop();
        helpers_.join();
    }

private:
    HelperThreads helpers_;
    std::atomic<std::size_t> clean_ups_{0}; ///< Background releases that repeat a failed one.
    std::atomic<std::size_t> releases_{0};  ///< Background releases of guards.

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

    /// A vote does not wait for a quorum's slow servers, which may have releases yet to read.
    void close_connections(std::exception_ptr reason) noexcept {
        const Time replies_by = quorum_ ? Clock::now() + Millis{500} : Time{};
        driver.stop(std::move(reason), replies_by);
        sender.close_idle_connections(replies_by);
    }

    /// A call turns into a background release before it ends, so the releases are read last.
    [[nodiscard]] std::size_t calls_under_way() const noexcept {
        const std::size_t calls = state.counters.waiting + state.hold_calls;
        return calls + releases_;
    }

    /// Waits for calls and clean-ups to end, unless their number has not fallen for half a second.
    void await_last_requests() const noexcept {
        const auto count = [this] {
            const std::size_t calls = calls_under_way(); // A call may turn into a clean-up.
            return calls + clean_ups_;
        };
        std::size_t fewest = count();
        for (Time deadline = Clock::now() + Millis{500}; fewest > 0 && Clock::now() < deadline;) {
            std::this_thread::sleep_for(Millis{1});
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

    const ClientSettings& settings_;
    const bool quorum_;
    std::atomic<bool> started_{false};
};

} // namespace redlock::detail
