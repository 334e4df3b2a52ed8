#pragma once

#include <redlock/client_options.hpp>
#include <redlock/detail/route/plan.hpp>
#include <redlock/detail/runtime/client_services.hpp>
#include <redlock/detail/runtime/driver/sender.hpp>
#include <redlock/detail/runtime/hold/background_release.hpp>
#include <redlock/detail/runtime/hold/process_exit.hpp>
#include <redlock/detail/runtime/hold/renewer.hpp>
#include <redlock/detail/runtime/wait/subscriber.hpp>
#include <redlock/detail/runtime/wait/wait_lines.hpp>
#include <redlock/detail/runtime/watch/holder_watch.hpp>
#include <redlock/stats.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock::detail {

/// What `testing::Fake` does for a Client in place of a server, apart from answering requests.
class ServerStandIn {
public:
    virtual void note_hold(const std::shared_ptr<Lease>& lease) = 0;
    virtual void note_end(Lease& lease) noexcept = 0;
    [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(Waker& waker) = 0;
    /// As `KeyScan::run`.
    [[nodiscard]] virtual Fault find_keys(std::string_view pattern,
                                          std::set<std::string>& keys) = 0;

protected:
    ~ServerStandIn() = default;
};

/// What a Client's runtime needs of its options. Either callback may be null.
struct ClientSettings {
    std::shared_ptr<const std::function<void(const Event&)>> on_event;
    std::shared_ptr<const std::function<void(const ConnectionEvent&)>> on_connection;
    /// Routine requests get a connection of their own.
    bool routine_connection;
    ServerStandIn* stand_in; ///< Null for a real server.
};

/// A Client's connections and threads in one process, from their start to their end.
template <class = void>
class ClientRuntime final : public ClientServices, private ConnectionObserver {
public:
    ClientRuntime(const Plan& plan, const ClientSettings& settings)
        : router{plan.make_router(helpers_)}, sender{*router, driver, *this, releases},
          settings_{settings} {
        router->report_to(*this);
        driver.routine_connection = settings.routine_connection;
        driver.votes = plan.quorum;
        if (settings_.on_connection) {
            callbacks->start();
        }
    }
    ClientRuntime(const ClientRuntime&) = delete;
    ClientRuntime& operator=(const ClientRuntime&) = delete;

    ~ClientRuntime() { end_threads(); }

    /// Starts the threads, or throws. After a shutdown each starts only when it has work.
    void start() {
        if (!started_) {
            callbacks->start();
            driver.start();
            started_ = true;
        }
    }

    void keep(const std::shared_ptr<Lease>& lease) override {
        if (settings_.stand_in != nullptr) {
            settings_.stand_in->note_hold(lease);
        }
        renewer.keep(lease);
    }

    void drop(Lease& lease) noexcept override {
        renewer.drop(lease);
        if (settings_.stand_in != nullptr) {
            settings_.stand_in->note_end(lease);
        }
    }

    void track(Lease& lease) noexcept override { renewer.track(lease); }

    void release_in_background(const std::shared_ptr<Lease>& lease, Request release,
                               std::optional<Time> valid_until) override {
        valid_until ? background.release(lease, std::move(release), *valid_until)
                    : background.clean_up(lease->config, std::move(release), Clock::now(), lease);
    }

    void note_release(const LockConfig& config) override { lines.note_release(config); }

    bool pass_on(Lease& lease, Time until, bool report) noexcept override {
        const bool passed_on = handover.pass_on(*lease.config, lease.token, until);
        if (passed_on && report) {
            report_release(lease, ReleaseOutcome::released, {});
        }
        return passed_on;
    }

    void end_run(const Lease& lease) noexcept override {
        handover.end_run(*lease.config, lease.token);
    }

    [[nodiscard]] std::unique_ptr<ActiveWatch>
    watch(const std::shared_ptr<LockState>& lock,
          std::unique_ptr<HolderCallback> callback) override {
        if (shutdown.stop_requested()) {
            throw lock->error(Errc::cancelled, lock->local_cause(shut_down_text));
        }
        start();
        return std::make_unique<HolderWatch<>>(
            *lock, watches,
            std::make_shared<WatchEvents<>>(*callbacks, *lock, std::move(callback)));
    }

    [[nodiscard]] bool is_cluster() override {
        const Inventory::Layout layout = router->inventory().layout;
        return layout == Inventory::Layout::cluster ||
               layout == Inventory::Layout::unmapped_cluster;
    }

    /// As `Subscriber::subscribe`.
    [[nodiscard]] std::unique_ptr<Subscription> subscribe(const std::string& key, Waker& waker,
                                                          bool listens) {
        return settings_.stand_in != nullptr ? settings_.stand_in->subscribe(waker)
                                             : subscriber.subscribe(key, waker, listens);
    }

    [[nodiscard]] Stats stats() const noexcept override {
        return {.held = counters.held,
                .waiting = counters.waiting,
                .connections = open,
                .holds = counters.holds,
                .gave_up = counters.gave_up,
                .failed = counters.failed,
                .losses = counters.losses,
                .reconnects = reconnects,
                .wait_time = Duration{counters.wait_time},
                .hold_time = Duration{counters.hold_time}};
    }

    void shut_down(Duration grace) override {
        const Time deadline = after(Clock::now(), grace);
        shutdown.request_stop();
        while (counters.held + calls_under_way() > 0 && Clock::now() < deadline) {
            sleep_for(Millis{1});
        }
        renewer.lose_all();
        end_threads();
        helpers_.join();
    }

private:
    HelperThreads helpers_;

public:
    WaitLines<> lines;
    LocalHandover<> handover;
    const std::shared_ptr<Router> router;
    const std::shared_ptr<CallbackRunner<>> callbacks = std::make_shared<CallbackRunner<>>();
    LoopDriver<> driver{*router, *callbacks, *this,
                        [this](EventLoop<>& loop, Time now) { return each_turn(loop, now); }};
    Subscriber<> subscriber{driver, *router};
    Renewer<> renewer{driver, *callbacks, subscriber.tracker(), counters, handover};
    Watches<> watches{driver, subscriber.tracker(), *router};
    Sender<> sender;
    BackgroundReleases<> background{
        *this, driver, sender, [this](Lease& lease, ReleaseOutcome outcome, const Fault& fault) {
            report_release(lease, outcome, fault);
            lines.note_release(*lease.config);
        }};

private:
    /// Tells the Client's observer how the release of a guard that has gone went.
    void report_release(Lease& lease, ReleaseOutcome outcome, const Fault& fault) noexcept try {
        const bool lost_before = lease.validity.lost();
        Event event = lease.event(Event::Kind::released, {});
        if (outcome == ReleaseOutcome::taken) {
            ++counters.losses;
            lease.lose_in_hindsight();
            event = lease.event(Event::Kind::lost, Errc::lost);
            event.message = lease.cause_of_loss();
        } else if (outcome == ReleaseOutcome::failed || outcome == ReleaseOutcome::unconfirmed) {
            event = lease.event(Event::Kind::error, fault ? fault.code() : Errc::unreachable);
            event.message = fault ? fault.text : unconfirmed_release_text;
        }
        if (settings_.on_event && !lost_before) {
            event.key = lease.config->key;
            callbacks->post_event([tell = settings_.on_event, event] { (*tell)(event); });
        }
    } catch (const std::bad_alloc&) {
        // The event is dropped, as it is when its observer is far behind.
    }

    Time each_turn(EventLoop<>& loop, Time now) {
        const Time renewal = renewer.poll(now);
        const Time backlog = callbacks->supervise(now);
        return std::min({renewal, backlog, subscriber.poll(loop, now)});
    }

    /// Lets the last requests end, and then the threads. The last handlers may destroy guards or
    /// start calls, which bring the I/O thread back, so that takes up to a few rounds.
    void end_threads() noexcept {
        for (int round = 0; round == 0 || (round < 3 && driver.running()); ++round) {
            await_last_requests();
            driver.stop();
            sender.close_idle_connections();
            callbacks->stop();
        }
    }

    /// An acquire turns into a background release before it ends, so the releases are read last.
    [[nodiscard]] std::size_t calls_under_way() const noexcept {
        const std::size_t acquires = counters.waiting;
        return acquires + calls;
    }

    /// Waits for calls and clean-ups to end, unless their number has not fallen for half a second.
    void await_last_requests() const noexcept {
        const auto count = [this] {
            const std::size_t under_way = calls_under_way(); // A call may turn into a clean-up.
            return under_way + background.clean_ups;
        };
        std::size_t fewest = count();
        for (Time deadline = Clock::now() + Millis{500};
             fewest > 0 &&
             Clock::now() < std::max(deadline, calls > 0 ? background.due.load() : Time{});) {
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
            const ConnectionEvent event{kind, std::string{server}, std::string{message}};
            callbacks->post_event([tell = settings_.on_connection, event] { (*tell)(event); });
        }
    } catch (const std::bad_alloc&) {
        // The event is dropped, as it is when its observer is far behind.
    }

    const ClientSettings& settings_;
    std::atomic<bool> started_{false};
};

} // namespace redlock::detail
