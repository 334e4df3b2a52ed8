#include "torture/worker.hpp"

#include "support/wait.hpp"
#include "torture/sets.hpp"

#include <redlock/redlock.hpp>

#include <future>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

namespace torture {

namespace {

using namespace std::chrono_literals;
using redlock::Guard;

constexpr std::chrono::milliseconds io_timeout{300};
constexpr int permits = 2;

/// What the threads of one worker's process have in common, once the first has connected.
struct Common {
    std::mutex mutex;
    std::optional<redlock::Client> client;
    std::optional<redlock::RecursiveMutex<>> recursive;
};

/// One thread of a worker.
class Worker {
public:
    Worker(const Stage& stage, Common& common, int number, std::int64_t first_hold,
           std::uint64_t seed)
        : stage_{stage}, scenario_{stage.scenario}, common_{common}, number_{number},
          last_hold_{first_hold}, random_{seed}, sets_{stage.resource},
          options_{.ttl = ttl,
                   .waiting = scenario_.waiting,
                   .replicas = stage.replicated() && number % 3 == 0 ? 1 : 0,
                   .io_timeout = io_timeout,
                   .local_handover = scenario_.local_handover} {}

    void run() {
        for (Board::Order order{}; (order = stage_.board->order) != Board::Order::leave;) {
            stage_.board->last_seen.at(static_cast<std::size_t>(number_)) = now();
            try {
                if (order == Board::Order::work) {
                    connect();
                    client_ ? take_turn(*client_) : take_turn(context_.get());
                }
            } catch (const redlock::Error&) {
                std::this_thread::sleep_for(5ms); // Faults make calls fail. None may lie or hang.
            }
            std::this_thread::sleep_for(1us * draw(order == Board::Order::work ? 600 : 10'000));
        }
    }

private:
    struct Held {
        Guard& guard;
        int key;
        int mode = exclusive;
        std::int64_t number = 0;
    };

    long draw(long below) {
        return static_cast<long>(random_() % static_cast<std::uint64_t>(below));
    }

    void connect() {
        if (scenario_.borrowed && (!context_ || context_->err != 0)) {
            context_ = support::connect(stage_.proxies.front().port());
        } else if (!scenario_.borrowed && !client_) {
            support::Words urls;
            for (const support::Proxy& proxy : stage_.proxies) {
                urls.push_back(proxy.url());
            }
            const std::lock_guard lock{common_.mutex};
            if (!common_.client) {
                common_.client = support::client_of(stage_.deployment, {}, urls);
                common_.recursive.emplace(*common_.client, keys[1], options_);
            }
            client_ = common_.client;
        }
    }

    void note(Record record) const {
        record.worker = number_;
        stage_.history.add(record);
    }

    /// Makes a call that may take `wait` and one `io_timeout`, and records how long it did take.
    template <class Call> auto timed(std::chrono::milliseconds wait, Call call) {
        const auto record = [&, from = now()] {
            note(
                {.what = What::call, .from = from, .to = now(), .value = nanos(wait + io_timeout)});
        };
        try {
            auto result = call();
            record();
            return result;
        } catch (const redlock::Error&) {
            record();
            throw;
        }
    }

    static Guard await(redlock::Async<Guard> call) {
        std::promise<Guard> promise;
        std::future<Guard> result = promise.get_future();
        std::move(call).start(
            [promise = std::move(promise)](const std::exception_ptr& error, Guard guard) mutable {
                error ? promise.set_exception(error) : promise.set_value(std::move(guard));
            });
        return result.get();
    }

    template <class Server> void take_turn(const Server& server) {
        // Short waits make waiters give up while they are being served.
        const std::chrono::milliseconds wait{draw(4) == 0 ? draw(4) : 1'000};
        const redlock::ExponentialBackoff retry{.max_delay = 10ms, .max_wait = wait};
        asked_ = now();
        switch (static_cast<Kind>(number_ / 3)) {
        case Kind::mutex: {
            redlock::Mutex mutex{server, keys[0], options_, retry};
            Guard guard = timed(wait, [&] {
                return client_ && draw(4) == 0 ? await(mutex.async_try_acquire_for(wait))
                                               : mutex.try_acquire_for(wait);
            });
            return use({{guard, 0}});
        }
        case Kind::recursive: {
            redlock::RecursiveMutex own{server, keys[1], options_, retry};
            auto& mutex = scenario_.threads() > 1 && draw(2) == 0 ? *common_.recursive : own;
            const auto outer = timed(wait, [&] { return std::unique_lock{mutex, wait}; });
            if (outer) {
                const auto inner = timed(0ms, [&] { return std::unique_lock{mutex}; });
                use({{mutex.guard(), 1}});
            }
            return;
        }
        case Kind::reader_writer: {
            redlock::SharedMutex mutex{server, keys[2], options_, retry};
            const bool reads = draw(3) != 0;
            Guard guard = timed(wait, [&] {
                return reads ? mutex.try_acquire_shared_for(wait) : mutex.try_acquire_for(wait);
            });
            return use({{guard, 2, reads ? shared : exclusive}});
        }
        case Kind::several: {
            auto guards = timed(wait, [&] {
                return redlock::acquire_all(server, {keys[4], keys[3]}, options_, retry);
            });
            return use({{guards[0], 3}, {guards[1], 4}});
        }
        case Kind::semaphore: {
            redlock::Semaphore semaphore{server, keys[5], permits, options_, retry};
            Guard guard = timed(wait, [&] { return semaphore.try_acquire_for(wait); });
            return use({{guard, 5, permits}});
        }
        }
    }

    void use(std::vector<Held> holds) {
        if (!holds.front().guard) {
            return;
        }
        for (Held& hold : holds) {
            hold.number = ++last_hold_;
            observe(hold);
        }
        for (const Held& hold : holds) {
            try {
                hold.mode == permits ? pause(hold) : update(hold);
            } catch (const redlock::Error&) {
                // No fence, so no update; the release is still recorded.
            }
        }
        for (const Held& hold : holds) {
            release(hold);
        }
        stage_.board->holds += std::ssize(holds);
        stage_.board->last_served.at(static_cast<std::size_t>(number_)) = asked_;
    }

    void observe(const Held& hold) const {
        const Moment at = now();
        if (const Moment left = nanos(hold.guard.remaining()); left > 0) {
            note({What::valid, 0, hold.key, hold.mode, hold.number, at, at + left, asked_});
        }
    }

    /// A few holds outlast their ttl, so that they depend on renewal.
    void pause(const Held& hold) {
        if (int self = number_; stage_.board->marked.compare_exchange_strong(self, -1)) {
            std::this_thread::sleep_for(30ms);
        }
        const bool outlasts = draw(5'000) == 0;
        for (int step = 0; step < (outlasts ? 6 : 1); ++step) {
            const long longest = scenario_.flaw == Flaw::none ? 200 : 5'000;
            std::this_thread::sleep_for(outlasts ? ttl / 4 : 1us * draw(longest));
            if (outlasts && scenario_.borrowed) {
                timed(0ms, [&] { return hold.guard.extend(ttl); });
            }
            observe(hold);
        }
    }

    /// Read, pause, write. It never asks `valid()` first: only the fence stands in a late write's
    /// way.
    void update(const Held& hold) {
        const Moment from = now();
        std::uint64_t fence = timed(0ms, [&] { return hold.guard.fence(); });
        note({What::fence, 0, hold.key, hold.mode, hold.number, from, now(),
              static_cast<std::int64_t>(fence)});
        if (hold.mode == shared) {
            return pause(hold);
        }
        fence = scenario_.flaw == Flaw::no_fences ? 0 : fence;
        const std::optional<std::string> set = sets_.read(hold.key, fence);
        pause(hold);
        const bool added = set && sets_.write(hold.key, fence, *set, hold.number);
        note({.what = added ? What::added : What::refused, .key = hold.key, .hold = hold.number});
    }

    void release(const Held& hold) {
        note({.what = What::releasing, .hold = hold.number, .from = now()});
        if (scenario_.flaw == Flaw::blind_release) {
            (void)hold.guard.detach();
            support::command(context_.get(), {"DEL", keys[0]});
        } else {
            timed(0ms, [&] { return hold.guard.release(); });
        }
    }

    const Stage& stage_;
    const Scenario& scenario_;
    Common& common_;
    int number_;
    std::int64_t last_hold_;
    std::mt19937_64 random_;
    Sets sets_;
    redlock::Options options_;
    support::Context context_;
    std::optional<redlock::Client> client_;
    Moment asked_ = 0;
};

} // namespace

int work(const Stage& stage, int number, std::int64_t life, std::uint64_t seed) {
    Common common;
    std::vector<std::jthread> threads;
    for (std::uint32_t index = 0; index < stage.scenario.threads(); ++index) {
        threads.emplace_back([&, index] {
            Worker{stage, common, number, life << 32U | index << 28U, seed + index}.run();
        });
    }
    return 0;
}

} // namespace torture
