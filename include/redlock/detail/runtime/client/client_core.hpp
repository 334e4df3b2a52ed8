#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/client/client_runtime.hpp>
#include <redlock/detail/runtime/wait/client_waiter.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// What stands behind a Client and every lock and guard made from it. Each process that uses it
/// gets a runtime of its own.
template <class = void> class ClientCore : public Backend {
public:
    /// Connects, or throws.
    ClientCore(Plan plan, const ClientOptions& options, ServerStandIn* stand_in = nullptr)
        : plan_{std::move(plan)}, settings_{shared_copy(options.on_event),
                                            shared_copy(options.on_connection),
                                            options.max_connections > 2, stand_in} {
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
    [[nodiscard]] ServerStandIn* stand_in() const noexcept { return settings_.stand_in; }

    ClientRuntime<>& here() { return runtime_.get(plan_, settings_); }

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

    void acquire(BlockingOperation& operation, AcquireCall& call,
                 const std::stop_token& stop) override {
        ClientWaiter<> waiter{here(), operation, call};
        acquire_blocking(operation, call, waiter, stop);
    }

    /// As `acquire_blocking`.
    REDLOCK_COROUTINE Task<> acquire(Operation& operation, AcquireCall& call) override {
        ClientWaiter<> waiter{here(), operation, call};
        const bool seems_free = may_be_free(call, waiter.observe(operation.now()));
        // It has its place in line now. The rest is for the I/O thread, which also frees its
        // memory.
        co_await operation.sleep_until(operation.now());
        std::unique_ptr<FirstAttempt> first;
        if (seems_free && !operation.stopped() && waiter.may_send(Urgency::normal)) {
            first = std::make_unique<FirstAttempt>(first_attempt(call, operation.now()));
            co_await operation.send({&first->exchange, 1});
            if (hold_if_granted(call, waiter, *first, operation.now())) {
                co_return;
            }
        }
        const Task<> rest = acquire_generally(operation, call, waiter, first.get());
        first.reset();
        co_await rest;
    }

    [[nodiscard]] ClientServices* client() override { return &here(); }

private:
    void probe() {
        Exchange probe{{.words = {"PING"}, .vote_rule = VoteRule::survey},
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
    PerProcess<ClientRuntime<>> runtime_;
};

} // namespace redlock::detail
