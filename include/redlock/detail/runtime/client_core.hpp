#pragma once

#include <redlock/detail/os/fork.hpp>
#include <redlock/detail/route/plan.hpp>
#include <redlock/detail/runtime/backend.hpp>
#include <redlock/detail/runtime/renewer.hpp>
#include <redlock/detail/runtime/subscriber.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace redlock::detail {

/// A release that its caller had to give up on. It is tried for as long as the key can last, and
/// for at most a minute.
class CleanUp final : public LoopDriver::Task {
public:
    CleanUp(std::shared_ptr<const LockConfig> config, Request release, std::atomic<int>& count)
        : config_{std::move(config)}, count_{count},
          machine_{*config_, std::move(release),
                   Clock::now() + std::min(config_->ttl + Millis{2'000}, Millis{60'000})} {
        ++count_;
    }
    ~CleanUp() override { --count_; }

private:
    Step resume(Time now) override { return machine_.resume(now); }

    std::shared_ptr<const LockConfig> config_;
    std::atomic<int>& count_;
    RequestMachine machine_;
};

/// What stands behind a Client and every lock and guard made from it. Each process that uses it
/// gets connections and threads of its own.
class ClientCore final : public Backend {
public:
    /// Connects, or throws.
    explicit ClientCore(Plan plan) : plan_{std::move(plan)} {
        Exchange probe{{.words = {"PING"}, .tally = Tally::survey},
                       after(Clock::now(), plan_.connect_timeout)};
        send({&probe, 1});
        const Fault& fault = probe.result.fault;
        if (fault.cause == Cause::duplicate) {
            throw std::invalid_argument{"redlock: " + fault.text};
        }
        // A server that forbids the probe has still answered it.
        if (fault && fault.cause != Cause::forbidden) {
            throw Error{fault.code(), "redlock: " + fault.text};
        }
    }

    [[nodiscard]] Topology topology() const noexcept override {
        return plan_.quorum ? Topology::quorum : Topology::master;
    }

    [[nodiscard]] std::string describe(const std::string& key) override {
        const Node home = here().router->home(key);
        return home ? home->name : plan_.name;
    }

    void send(std::span<Exchange> exchanges) override {
        Runtime& runtime = here();
        for (Exchange& exchange : exchanges) {
            const std::string_view key = exchange.request.key();
            const PoolChoice choice = runtime.router->pool_for(key);
            std::optional<Result> result = runtime.pool(choice).run(
                choice.only, exchange.deadline, [&](EventLoop& loop, Done done) {
                    runtime.router->send(loop, exchange.request, exchange.deadline,
                                         std::move(done));
                });
            exchange.result =
                result ? std::move(*result)
                       : Result{{Cause::unready,
                                 describe(std::string{key}) + ": no connection came free in time",
                                 true}};
        }
    }

    void prepare() override {
        if (Runtime& runtime = here(); !runtime.started) {
            runtime.callbacks->start();
            runtime.driver.start();
            runtime.started = true;
        }
    }

    void keep(const std::shared_ptr<Lease>& lease) override { here().renewer.keep(lease); }
    void drop(Lease& lease) noexcept override { here().renewer.drop(lease); }

    void clean_up(const std::shared_ptr<const LockConfig>& config, Request&& release) override {
        constexpr int max_clean_ups = 10'000; // Past that, keys are left to expire.
        if (Runtime& runtime = here(); runtime.clean_ups < max_clean_ups) {
            release.tally = Tally::survey;
            runtime.driver.spawn(
                std::make_shared<CleanUp>(config, std::move(release), runtime.clean_ups),
                Clock::now());
        }
    }

    [[nodiscard]] std::unique_ptr<Subscription> subscribe(const std::string& key,
                                                          Waker& waker) override {
        return here().subscriber.subscribe(key, waker);
    }

private:
    /// One process's connections and threads.
    struct Runtime {
        explicit Runtime(const Plan& plan) : router{plan.make_router(helpers)} {}
        Runtime(const Runtime&) = delete;
        Runtime& operator=(const Runtime&) = delete;

        ~Runtime() {
            driver.stop();
            callbacks->stop();
        }

        Pool& pool(const PoolChoice& choice) {
            const std::lock_guard lock{pools_mutex};
            return pools.try_emplace(choice.number, choice.size).first->second;
        }

        Time each_turn(EventLoop& loop, Time now) {
            const Time renewal = renewer.poll(now);
            const Time loss = callbacks->supervise(now);
            return std::min({renewal, loss, subscriber.poll(loop, now)});
        }

        HelperThreads helpers;
        const std::shared_ptr<Router> router;
        std::mutex pools_mutex;
        std::map<std::size_t, Pool> pools;
        std::atomic<int> clean_ups{0};
        std::atomic<bool> started{false};
        const std::shared_ptr<CallbackRunner> callbacks = std::make_shared<CallbackRunner>();
        LoopDriver driver{*router,
                          [this](EventLoop& loop, Time now) { return each_turn(loop, now); }};
        Renewer renewer{driver, *callbacks};
        Subscriber subscriber{driver, *router};
    };

    Runtime& here() { return runtime_.get(plan_); }

    const Plan plan_;
    PerProcess<Runtime> runtime_;
};

} // namespace redlock::detail
