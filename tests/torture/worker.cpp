#include "torture/worker.hpp"

#include "torture/sets.hpp"

#include <redlock/redlock.hpp>
#ifndef TORTURE_PAST_RELEASE
#include <redlock/tls.hpp>
#endif

#include <hiredis/hiredis.h>

#include <csignal>
#include <cstdio>
#include <future>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

namespace torture {

namespace {

using namespace std::chrono_literals;
using redlock::Guard;

#ifdef TORTURE_PAST_RELEASE
constexpr Release this_release = Release::TORTURE_PAST_RELEASE;
#else
constexpr Release this_release = Release::today;
#endif

// What the first release lacks is used only in templates, under `if constexpr (since_0_2)`.
constexpr bool since_0_2 = this_release != Release::v0_1;

template <class Options> constexpr Release release_of = requires(Options options) {
    options.fenced;
}
? Release::today : requires(Options options) { options.local_handover; }
? Release::v0_2 : Release::v0_1;
static_assert(release_of<redlock::Options> == this_release, "these are another release's headers");

constexpr std::chrono::milliseconds io_timeout{300};
constexpr int permit_limit = 3;

template <class Options = redlock::Options> Options options_of(const Role& role) {
    Options options{.ttl = role.kind == Kind::leader ? leader_ttl : ttl,
                    .waiting = role.waiting == Role::Waiting::poll    ? redlock::Waiting::poll
                               : role.waiting == Role::Waiting::queue ? redlock::Waiting::queue
                                                                      : redlock::Waiting::automatic,
                    .replicas = role.replicas,
                    .io_timeout = io_timeout};
    if constexpr (since_0_2) {
        options.local_handover = role.local_handover;
    }
    return options;
}

redlock::Client client_for(const Role& role) {
    redlock::ClientOptions options;
#ifndef TORTURE_PAST_RELEASE
    if (!role.ca_file.empty()) {
        options.tls = redlock::tls(
            {.ca_file = role.ca_file, .cert_file = role.cert_file, .key_file = role.key_file});
    }
#endif
    return role.urls.size() > 1 ? redlock::Client::quorum(role.urls, options)
                                : redlock::Client{role.urls.front(), options};
}

/// The flaw `crash_and_hang`. The backtraces must name this function.
[[gnu::noinline]] void fail_on_purpose(int worker) {
    if (worker == 0) {
        (void)std::raise(SIGSEGV);
    }
    std::this_thread::sleep_for(worker == 1 ? 1h : 0h);
}

/// What the threads of one worker's process have in common, once the first has connected.
struct Common {
    std::mutex mutex;
    std::optional<redlock::Client> client;
    std::optional<redlock::RecursiveMutex<>> recursive;
    std::string last_token;
};

/// One thread of a worker.
class Worker {
public:
    Worker(const Life& life, Common& common, std::size_t thread)
        : role_{life.role}, history_{life.history}, board_{life.board},
          progress_{board_.workers.at(static_cast<std::size_t>(role_.number))}, common_{common},
          thread_{thread}, last_hold_{life.number << 32U | static_cast<std::int64_t>(thread)
                                                               << 28U},
          random_{life.seed + thread}, sets_{role_.sets_socket}, options_{options_of(role_)} {}

    void run() {
        for (Board::Order order{}; (order = board_.order) != Board::Order::leave;) {
            progress_.turns.at(thread_) = now();
            try {
                if (order == Board::Order::work && connect()) {
                    client_ ? take_turn(*client_) : take_turn(context_.get());
                }
            } catch (const redlock::Error& error) {
                // Faults make calls fail. None may lie or hang.
                if (thread_ == 0) {
                    (void)std::snprintf(progress_.error.data(), progress_.error.size(), "%s",
                                        error.what());
                }
                std::this_thread::sleep_for(5ms + role_.longest_pause);
            }
            std::this_thread::sleep_for(
                1us * draw(order == Board::Order::work && (client_ || context_) ? 600 : 10'000));
        }
    }

private:
    struct Held {
        Guard& guard;
        int key;
        int mode = exclusive;
        int permits = 1;
        std::int64_t number = 0;
    };

    long draw(long below) {
        return static_cast<long>(random_() % static_cast<std::uint64_t>(below));
    }

    void count(Feature feature) { ++board_.features.at(static_cast<std::size_t>(feature)); }

    /// False while another thread is making the Client, which may take seconds.
    bool connect() {
        if (role_.context_port != 0 && (!context_ || context_->err != 0)) {
            context_.reset(::redisConnect("127.0.0.1", role_.context_port), ::redisFree);
        } else if (role_.context_port == 0 && !client_) {
            const std::unique_lock lock{common_.mutex, std::try_to_lock};
            if (lock && !common_.client) {
                common_.client = client_for(role_);
                common_.recursive.emplace(*common_.client, keys[1], options_);
            }
            client_ = lock ? common_.client : std::nullopt;
        }
        return context_ || client_;
    }

    void note(Record record) const {
        record.worker = role_.number;
        history_.add(record);
    }

    /// Makes a call that may take `wait` and one `io_timeout`, and records how long it did take.
    template <class Call> auto timed(std::chrono::milliseconds wait, Call call) {
        const auto record = [&, from = now()] {
            // Most calls are far inside their bound, and would only make the history long.
            if (const Moment to = now(); to - from > nanos(wait + io_timeout)) {
                note({.what = What::call,
                      .from = from,
                      .to = to,
                      .value = nanos(wait + io_timeout)});
            }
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

    /// Makes a timed call of `object` in its blocking form or, a quarter of the time on a Client
    /// that has one, in its asynchronous form. One in eight of those is told to stop while under
    /// way.
    template <class Object, class Blocking, class Asynchronous>
    auto call(std::chrono::milliseconds wait, Object& object, Blocking blocking,
              [[maybe_unused]] Asynchronous asynchronous) {
        using Result = decltype(blocking());
        if constexpr (since_0_2) {
            if (client_ && draw(4) == 0) {
                count(Feature::asynchronous);
                return timed(wait, [&] {
                    std::stop_source stop;
                    std::promise<Result> promise;
                    std::future<Result> result = promise.get_future();
                    asynchronous(object, stop.get_token())
                        .start([promise = std::move(promise)](const std::exception_ptr& error,
                                                              Result value) mutable {
                            error ? promise.set_exception(error)
                                  : promise.set_value(std::move(value));
                        });
                    if (wait > 0ms && draw(8) == 0 &&
                        result.wait_for(1us * draw(2'000)) == std::future_status::timeout) {
                        count(Feature::cancelled);
                        stop.request_stop();
                    }
                    return result.get();
                });
            }
        }
        return timed(wait, blocking);
    }

    template <class Lock> Guard acquire(Lock& lock, std::chrono::milliseconds wait) {
        return call(
            wait, lock, [&] { return lock.try_acquire_for(wait); },
            [&](auto& same, auto stop) { return same.async_try_acquire_for(wait, stop); });
    }

    template <class Server> void take_turn(const Server& server) {
        // Short waits make waiters give up while they are being served.
        const std::chrono::milliseconds wait{draw(4) == 0 ? draw(4) : 1'000};
        const redlock::ExponentialBackoff retry{
            .max_delay = 10ms + std::chrono::ceil<std::chrono::milliseconds>(role_.longest_pause),
            .max_wait = wait};
        asked_ = now();
        switch (role_.kind) {
        case Kind::mutex:
        case Kind::leader: {
            const int key = role_.kind == Kind::mutex ? 0 : 6;
            redlock::Mutex mutex{server, keys.at(static_cast<std::size_t>(key)), options_, retry};
            Guard guard = acquire(mutex, wait);
            return use({{guard, key}});
        }
        case Kind::recursive: {
            redlock::RecursiveMutex own{server, keys[1], options_, retry};
            auto& mutex = role_.threads() > 1 && draw(2) == 0 ? *common_.recursive : own;
            const auto outer = timed(wait, [&] { return std::unique_lock{mutex, wait}; });
            if (outer) {
                const auto inner = timed(0ms, [&] { return std::unique_lock{mutex}; });
                use({{mutex.guard(), 1}});
            }
            return;
        }
        case Kind::reader_writer: {
            redlock::SharedMutex mutex{server, keys[2], options_, retry};
            return draw(3) != 0 ? read(mutex, wait) : write(mutex, wait);
        }
        case Kind::several: {
            const std::vector<std::string> names{keys[4], keys[3]};
            auto guards = call(
                wait, server, [&] { return redlock::acquire_all(server, names, options_, retry); },
                [&](auto& same, auto stop) {
                    return async_acquire_all(client_of(same), names, options_, retry, stop);
                });
            return use({{guards[0], 3}, {guards[1], 4}});
        }
        case Kind::semaphore: {
            redlock::Semaphore semaphore{server, keys[5], permit_limit, options_, retry};
            return take_permits(semaphore, wait);
        }
        }
    }

    /// The Client, as an expression that depends on a template's argument.
    template <class Server> const redlock::Client& client_of(const Server& /*server*/) {
        return *client_;
    }

    template <class Lock> void read(Lock& mutex, std::chrono::milliseconds wait) {
        Guard guard = call(
            wait, mutex, [&] { return mutex.try_acquire_shared_for(wait); },
            [&](auto& same, auto stop) { return same.async_try_acquire_shared_for(wait, stop); });
        use({{guard, 2, shared}});
    }

    template <class Lock> void write(Lock& mutex, std::chrono::milliseconds wait) {
        Guard guard = acquire(mutex, wait);
        if constexpr (since_0_2) {
            if (guard && draw(3) == 0) {
                Held writer{guard, 2};
                begin(writer, now());
                work_under(writer);
                // The reader's hold counts from here, so a writer in between would be an overlap.
                const Moment from = now();
                note({.what = What::releasing, .hold = writer.number, .from = from});
                guard = timed(io_timeout, [&] { return mutex.downgrade(std::move(guard)); });
                count(Feature::downgraded);
                Held reader{guard, 2, shared};
                begin(reader, from);
                work_under(reader);
                return release(reader);
            }
        }
        use({{guard, 2}});
    }

    template <class Lock> void take_permits(Lock& semaphore, std::chrono::milliseconds wait) {
        if constexpr (since_0_2) {
            if (const int permits = 2 + static_cast<int>(draw(6)); permits <= permit_limit) {
                Guard guard = call(
                    wait, semaphore, [&] { return semaphore.try_acquire_many_for(permits, wait); },
                    [&](auto& same, auto stop) {
                        return same.async_try_acquire_many_for(permits, wait, stop);
                    });
                if (guard) {
                    count(Feature::several_permits);
                }
                return use({{guard, 5, permit_limit, permits}});
            }
        }
        Guard guard = acquire(semaphore, wait);
        use({{guard, 5, permit_limit}});
    }

    void use(std::vector<Held> holds) {
        if (!holds.front().guard) {
            return;
        }
        for (Held& hold : holds) {
            begin(hold, now());
        }
        for (const Held& hold : holds) {
            work_under(hold);
        }
        for (const Held& hold : holds) {
            release(hold);
        }
    }

    /// Records that the hold has been valid `since` then.
    void begin(Held& hold, Moment since) {
        hold.number = ++last_hold_;
        board_.holds += observe(hold, since) ? 1 : 0;
        progress_.served = asked_;
        if (this_release != Release::today) {
            count(since_0_2 ? Feature::release_0_2 : Feature::release_0_1);
        }
        if (role_.threads() > 1 && hold.key == 0) {
            const std::lock_guard lock{common_.mutex};
            if (std::exchange(common_.last_token, hold.guard.token()) == hold.guard.token()) {
                count(Feature::handed_over);
            }
        }
        if (role_.flaw == Flaw::crash_and_hang) {
            fail_on_purpose(role_.number);
        }
    }

    bool observe(const Held& hold, Moment since) const {
        const Moment at = now();
        const Moment left = nanos(hold.guard.remaining());
        if (left > 0) {
            note({What::valid, 0, hold.key, hold.mode, hold.number, since, at + left,
                  nanos(options_.ttl), hold.permits, role_.replicas});
        }
        return left > 0;
    }

    void work_under(const Held& hold) {
        try {
            hold.mode == permit_limit ? pause(hold) : update(hold);
        } catch (const redlock::Error&) {
            // No fence, so no update; the release is still recorded.
        }
    }

    /// A leader's holds, and a few others, outlast their ttl, so that they depend on renewal.
    void pause(const Held& hold) {
        if (int self = role_.number; board_.marked.compare_exchange_strong(self, -1)) {
            std::this_thread::sleep_for(30ms);
        }
        const long steps = role_.kind == Kind::leader ? draw(40) : draw(5'000) == 0 ? 6 : 0;
        for (long step = 0; step < steps && board_.order == Board::Order::work; ++step) {
            std::this_thread::sleep_for(ttl / 4);
            if (!client_ || draw(10) == 0) {
                call(
                    0ms, hold.guard, [&] { return hold.guard.extend(options_.ttl); },
                    [&](auto& same, auto /*stop*/) { return same.async_extend(options_.ttl); });
            }
            if (!observe(hold, now())) {
                break;
            }
        }
        std::this_thread::sleep_for(1us * draw(role_.longest_pause.count()));
        observe(hold, now());
    }

    /// Read, pause, write. It never asks `valid()` first: only the fence stands in a late write's
    /// way.
    void update(const Held& hold) {
        const Moment from = now();
        std::uint64_t fence = call(
            0ms, hold.guard, [&] { return hold.guard.fence(); },
            [](auto& same, auto /*stop*/) { return same.async_fence(); });
        note({What::fence, 0, hold.key, hold.mode, hold.number, from, now(),
              static_cast<std::int64_t>(fence)});
        if (hold.mode == shared) {
            return pause(hold);
        }
        fence = role_.flaw == Flaw::no_fences ? 0 : fence;
        const std::optional<std::string> set = sets_.read(hold.key, fence);
        pause(hold);
        const bool added = set && sets_.write(hold.key, fence, *set, hold.number);
        note({.what = added ? What::added : What::refused,
              .key = hold.key,
              .hold = hold.number,
              .from = now()});
    }

    void release(const Held& hold) {
        note({.what = What::releasing, .hold = hold.number, .from = now()});
        if (role_.flaw == Flaw::blind_release) {
            (void)hold.guard.detach();
            ::freeReplyObject(::redisCommand(context_.get(), "DEL %s", keys[0]));
        } else if (draw(8) != 0) { // The others are left to the guard's destructor.
            call(
                0ms, hold.guard, [&] { return hold.guard.release(); },
                [](auto& same, auto /*stop*/) { return same.async_release(); });
        }
    }

    const Role& role_;
    const History& history_;
    Board& board_;
    Board::Progress& progress_;
    Common& common_;
    std::size_t thread_;
    std::int64_t last_hold_;
    std::mt19937_64 random_;
    Sets sets_;
    redlock::Options options_;
    std::shared_ptr<redisContext> context_;
    std::optional<redlock::Client> client_;
    Moment asked_ = 0;
};

} // namespace

template <> void work<this_release>(const Life& life) {
    Common common;
    std::vector<std::jthread> threads;
    for (std::size_t thread = 0; thread < life.role.threads(); ++thread) {
        threads.emplace_back([&, thread] { Worker{life, common, thread}.run(); });
    }
}

} // namespace torture
