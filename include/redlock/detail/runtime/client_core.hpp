#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/route/key_scan.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/client_acquire_call.hpp>
#include <redlock/detail/runtime/client_runtime.hpp>
#include <redlock/detail/runtime/holder_watch.hpp>

#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <utility>

namespace redlock::detail {

/// What stands behind a Client and every lock and guard made from it. Each process that uses it
/// gets a runtime of its own.
class ClientCore : public Backend {
public:
    /// Connects, or throws.
    ClientCore(Plan plan, const ClientOptions& options)
        : plan_{std::move(plan)}, settings_{shared_copy(options.on_event),
                                            shared_copy(options.on_connection),
                                            options.max_connections > 2} {
        topology = plan_.quorum ? Topology::quorum : Topology::master;
        require_argument(options.waiting != Waiting::queue || !plan_.quorum, no_queue_on_a_quorum);
        waiting = options.waiting;
        on_event = settings_.on_event;
        if (!options.lazy) {
            probe();
        }
    }

    /// `backend` must be a Client's.
    static ClientCore& of(Backend& backend) noexcept { return static_cast<ClientCore&>(backend); }

    [[nodiscard]] const Plan& plan() const noexcept { return plan_; }
    ClientRuntime& here() { return runtime_.get(plan_, settings_); }

    [[nodiscard]] std::string describe(const std::string& key) override {
        const Node home = here().router->home(key);
        return home ? home->name : plan_.name;
    }

    void send(std::span<Exchange> exchanges, const Operation* operation) override {
        here().sender.send(exchanges, operation);
        for (Exchange& exchange : exchanges) {
            if (Fault& fault = exchange.result.fault; fault.untried) {
                fault.text = describe(std::string{exchange.request.key()}) + ": " + fault.text;
            }
        }
    }

    [[nodiscard]] std::unique_ptr<AcquireCall> make_acquire(const Caller& caller,
                                                            const std::shared_ptr<Lock>& lock,
                                                            RetryBudget& budget,
                                                            AcquireExtras extras) override {
        return std::make_unique<ClientAcquireCall>(here(), caller, lock, budget, extras);
    }

    [[nodiscard]] ClientState* client_state() override { return &here().state; }

    [[nodiscard]] bool is_cluster() override {
        const Inventory::Layout layout = here().router->inventory().layout;
        return layout == Inventory::Layout::cluster ||
               layout == Inventory::Layout::unmapped_cluster;
    }

    void keep(const std::shared_ptr<Lease>& lease) override { here().renewer.keep(lease); }
    void drop(Lease& lease) noexcept override { here().renewer.drop(lease); }
    void track(Lease& lease) noexcept override { here().renewer.track(lease); }

    [[nodiscard]] std::unique_ptr<ActiveWatch>
    watch(const std::shared_ptr<Lock>& lock, std::unique_ptr<HolderCallback> callback) override {
        return std::make_unique<HolderWatch>(lock, here(), std::move(callback));
    }

    [[nodiscard]] OnDissent restorer(const std::shared_ptr<Lease>& lease) override {
        return here().renewer.restorer(lease);
    }

    void clean_up(const std::shared_ptr<const LockConfig>& config, Request&& release) override {
        here().clean_up(config, std::move(release));
    }

    void release_in_background(const std::shared_ptr<Lease>& lease, Request&& release,
                               std::optional<Time> valid_until) override {
        here().release_in_background(lease, std::move(release), valid_until);
    }

    void note_release(const LockConfig& config, bool taken) override {
        ClientRuntime& runtime = here();
        runtime.state.counters.losses += taken ? 1 : 0;
        runtime.lines.note_release(config);
    }

    bool pass_on(const Lease& lease, Time until) noexcept override {
        return here().handover.pass_on(*lease.config, lease.token, until);
    }

    void end_run(const Lease& lease) noexcept override {
        here().handover.end_run(*lease.config, lease.token);
    }

    void report_passed_on(Lease& lease) override {
        here().report(lease, ReleaseMachine::State::released, {});
    }

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(const std::string& key,
                                                          Waker& waker) override {
        return here().subscriber.subscribe(key, waker);
    }

    /// Adds the keys that match `pattern` and may be locks, and returns why some may be missing.
    [[nodiscard]] virtual Fault find_keys(std::string_view pattern, Span io_timeout,
                                          const std::stop_token& stop,
                                          std::set<std::string>& keys) {
        return KeyScan{pattern, io_timeout, stop}.run(*here().router, keys);
    }

private:
    void probe() {
        Exchange probe{{.words = {"PING"}, .tally = Tally::survey},
                       after(Clock::now(), plan_.connect_timeout)};
        send({&probe, 1}, nullptr);
        Fault fault = probe.result.fault;
        // A server that has answered "not yet" is waited for. One that is not there is not.
        while ((fault.cause == Cause::unready || fault.cause == Cause::full ||
                fault.cause == Cause::proxy) &&
               Clock::now() + Millis{100} < probe.deadline) {
            sleep_for(Millis{50});
            send({&probe, 1}, nullptr);
            if (const Fault& next = probe.result.fault;
                next.cause != Cause::timed_out && !next.untried) {
                fault = next;
            }
        }
        if (fault.cause == Cause::duplicate) {
            throw std::invalid_argument{"redlock: " + fault.text};
        }
        // A server that forbids or lacks the probe has still answered it.
        if (fault && fault.cause != Cause::forbidden && fault.cause != Cause::unknown_command) {
            throw Error{fault.code(), "redlock: " + fault.text};
        }
        // If scripts are disabled, the connection takes note, and no lock is then taken there.
        probe.request = script_probe();
        send({&probe, 1}, nullptr);
        if (probe.result.fault.cause == Cause::credentials) {
            throw Error{Errc::denied, "redlock: " + probe.result.fault.text};
        }
    }

    const Plan plan_;
    const ClientSettings settings_;
    PerProcess<ClientRuntime> runtime_;
};

} // namespace redlock::detail
