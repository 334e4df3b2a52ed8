#pragma once

#include <redlock/detail/base/fork.hpp>
#include <redlock/detail/base/worker.hpp>
#include <redlock/detail/lock/renewer.hpp>
#include <redlock/detail/lock/server.hpp>
#include <redlock/detail/lock/watchdog.hpp>
#include <redlock/detail/topology/deployment.hpp>
#include <redlock/detail/topology/plan.hpp>

#include <memory>
#include <string>
#include <utility>

namespace redlock::detail {

/// What stands behind a Client and every lock and guard made from it. Each process that uses it
/// gets connections and threads of its own.
class Service final : public Topology, public Keeper {
public:
    /// Connects, or throws.
    explicit Service(Plan plan) : plan_{std::move(plan)} {
        const Request probe{.words = {"PING"}, .tally = Tally::survey};
        const Result result = call(probe, after(Clock::now(), plan_.connect_timeout));
        // A server that forbids the probe has still answered it.
        if (result.fault && result.fault.cause != Cause::forbidden) {
            if (result.fault.cause == Cause::duplicate) {
                throw std::invalid_argument{"redlock: " + result.fault.text};
            }
            throw Error{result.fault.code(), "redlock: " + result.fault.text};
        }
    }

    Result call(const Request& request, Time deadline) override {
        return runtime().deployment.call(request, deadline);
    }

    [[nodiscard]] std::unique_ptr<Listener> listen(const std::string& key,
                                                   Signal& signal) override {
        return runtime().deployment.listen(key, signal);
    }

    [[nodiscard]] std::string describe(const std::string& key) override {
        const Node home = runtime().deployment.router()->home(key);
        return home ? home->name : plan_.name;
    }

    [[nodiscard]] bool reconnects() const noexcept override { return true; }
    [[nodiscard]] bool is_quorum() const noexcept override { return plan_.quorum; }

    void keep(const std::shared_ptr<Lease>& lease) override {
        Runtime& here = runtime();
        here.watchdog.started().watch(lease);
        if (lease->lock().options().renew) {
            here.renewer.started().keep(lease);
        }
    }

    void drop(Lease& lease) noexcept override {
        if (Runtime* const here = runtime_.find()) {
            here->watchdog.job()->drop(lease);
            here->renewer.job()->drop(lease);
        }
    }

    void sweep(const Lock& lock, const std::string& token, const std::string& waiter) override {
        runtime().renewer.started().sweep(lock, token, waiter);
    }

private:
    struct Runtime {
        explicit Runtime(const Plan& plan) : deployment{plan.make_router()} {}

        Deployment deployment;
        Worker<Watchdog> watchdog{std::make_shared<Watchdog>()};
        Worker<Renewer> renewer{std::make_shared<Renewer>(deployment.router(), watchdog.job())};
    };

    Runtime& runtime() { return runtime_.get(plan_); }

    const Plan plan_;
    PerProcess<Runtime> runtime_;
};

} // namespace redlock::detail
