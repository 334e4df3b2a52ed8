// The life of a program: its Client, its workers, and the ways in which it ends.

#include "sim/workload/program.hpp"

#include "sim/check/holds.hpp"
#include "sim/report.hpp"
#include "sim/workload/held.hpp"
#include "sim/world/deployment.hpp"
#include "sim/world/faults.hpp"

namespace sim {
namespace {

std::deque<Program> programs;

/// The user's code leaves this on one of the library's threads, which then is slow to end.
struct SlowToDestroy {
    ~SlowToDestroy() {
        const InLibrary outside{false};
        trace("a thread_local object takes ", duration, " to destroy");
        reached<"a thread ends with a slow thread_local">();
        Process& process = app->process;
        process.begin(excuse);
        ++process.threads_in_user_code;
        if (excuse == Excuse::callbacks) {
            app->slow_callback_until = std::max(app->slow_callback_until, now() + duration);
        }
        sleep(duration);
        --process.threads_in_user_code;
        process.end(excuse);
    }

    check::App* app = nullptr;
    Excuse excuse = Excuse::callbacks;
    Duration duration{};
};

void work(Program& program) {
    for (int step = 0; step < plan.steps && now() < plan.end; ++step) {
        if (program.app.ending() && one_in(2)) {
            return;
        }
        perform_an_activity(program);
        sleep(one_of<Duration>({0s, 0s, up_to(plan.pace), up_to(plan.end / plan.steps)}));
    }
}

void share_some_locks(Program& program) {
    for (int count = between(0, 2); count > 0; --count) {
        LockSpec spec = *draw_spec(program, any_of(plan.keys), true);
        spec.owner.single_use = false;
        spec.kind = one_in(3) ? Kind::recursive : spec.kind;
        program.shared_locks.push_back(make_lock(program, spec));
    }
}

void shut_down(Program& program) {
    check::App& app = program.app;
    const Duration grace = one_in(2) ? 0s : some_time();
    reached<"a shutdown while calls are under way">(program.unfinished > 0);
    // It waits half a second for a silent server, again for each call that ends meanwhile, and on a
    // quorum once more for its slow servers.
    const Duration for_servers = check::calm(app, now()) && plan.faults == 0 ? 500ms : 1min;
    check::Call call{app, "shutdown", text(grace), grace + for_servers, Excuse::helpers};
    const Stopwatch stopwatch{app.process, Excuse::callbacks};
    app.shutdown_began = now();
    const check::Failure failure = attempt([&] { program.client->shutdown(grace); });
    call.end(failure);
    if (!failure) {
        check::on_shutdown_returned(app, stopwatch);
    }
}

void drop_client(Program& program) {
    program.app.client_dropped = std::min(program.app.client_dropped, now());
    check::Call call{program.app, "the destructor of a Client", "", 1min, Excuse::helpers};
    // The other threads must find it gone, and not half destroyed.
    auto locks = std::exchange(program.shared_locks, {});
    auto client = std::exchange(program.client, std::nullopt);
    call.end(attempt([&] {
        locks.clear();
        client.reset();
    }));
}

void check_stats(Program& program) {
    redlock::Stats stats;
    (void)attempt([&] { stats = program.client->stats(); }); // A lazy Client may need a thread.
    if (stats.held != 0 || stats.waiting != 0) {
        violation("stats: an idle Client counts holds or waiters", stats.held, " and ",
                  stats.waiting);
    }
}

/// Everything of the library has been destroyed. A thread on which that happened may take a moment.
void check_nothing_is_left(check::App& app) {
    Process& process = app.process;
    const Stopwatch stopwatch{process, Excuse::helpers};
    while ((process.library_threads > 0 || !process.descriptors.empty()) &&
           stopwatch.elapsed() < 3s) {
        sleep(20ms);
    }
    if (process.library_threads > 0) {
        violation("guest: a thread outlives everything of the library", process.name);
    }
    if (!process.descriptors.empty()) {
        violation("guest: a descriptor outlives everything of the library", process.name);
    }
}

void run(Program& program) {
    check::App& app = program.app;
    const auto await_workers = [&] { wait(&app.process, [&] { return program.unfinished == 0; }); };
    while (!connect_client(program)) {
        sleep(500ms);
        if (now() > plan.end) {
            return;
        }
    }
    share_some_locks(program);
    for (int workers = between(1, 4); workers > 0; --workers) {
        program.fork([&program] { work(program); });
    }
    if (sometimes("early ends", 2)) {
        sleep(up_to(std::min(plan.end, plan.pace * plan.steps)));
        await_any_moment(program, plan.pace);
        one_in(3) ? drop_client(program) : shut_down(program);
        await_workers();
    } else {
        await_workers();
        check_stats(program);
        program.idle = true;
        wait(&finale, [] { return finale; });
        prove_progress(program);
        one_in(2) ? shut_down(program) : void();
    }
    drop_client(program);
    check_nothing_is_left(app);
}

/// A node that the Cluster has forgotten costs a Client nothing once it has been in use for a
/// while.
void check_forgotten_nodes(Program& program, Lock& lock) {
    const auto is_stale = [](const auto& entry) {
        const std::shared_ptr<Connection>& connection = entry.second.connection;
        return connection && connection->established &&
               deployment->nodes[connection->server].forgotten;
    };
    const auto& descriptors = program.app.process.descriptors;
    for (const Time deadline = now() + 10s;
         std::any_of(descriptors.begin(), descriptors.end(), is_stale); sleep(200ms)) {
        if (now() > deadline && check::calm(program.app, deadline - 9s)) {
            violation("guest: a connection to a forgotten node stays open",
                      program.app.process.name);
        }
        if (now() > deadline) {
            return;
        }
        attempt([&] { (void)lock.holder(); });
    }
}

} // namespace

void Program::fork(std::function<void()> body) {
    ++unfinished;
    spawn(app.process, [this, body = std::move(body)]() mutable {
        std::exchange(body, nullptr)();
        finish_one();
    });
}

Callback::Callback(Program& program, Excuse excuse) : app_{program.app}, excuse_{excuse} {
    app_.process.begin(excuse_);
    ++app_.process.threads_in_user_code;
}

Callback::~Callback() {
    --app_.process.threads_in_user_code;
    app_.process.end(excuse_);
    if (excuse_ == Excuse::callbacks && now() - began_ > 20ms) {
        app_.slow_callback_until = std::max(app_.slow_callback_until, now());
    }
}

void Callback::dawdle() const {
    if (acting_thread()->of_library && sometimes("slow thread_local objects", 10)) {
        thread_local SlowToDestroy object;
        object.app = &app_;
        object.excuse = excuse_;
        object.duration = spread(10ms, 5s);
    }
    if (now() < plan.end &&
        sometimes(excuse_ == Excuse::callbacks ? "slow callbacks" : "slow credentials", 15)) {
        const Duration duration = spread(1ms, 4s);
        trace("a callback takes ", duration);
        if (excuse_ == Excuse::callbacks) {
            app_.slow_callback_until = std::max(app_.slow_callback_until, now() + duration);
        } else {
            app_.process.trouble.delay(now() + duration);
        }
        sleep(duration);
    }
}

void Callback::misbehave() const {
    dawdle();
    if (now() < plan.end && sometimes("callbacks that throw", 10)) {
        trace("a callback throws");
        if (excuse_ == Excuse::helpers) {
            app_.process.trouble.lose(now());
        }
        throw std::runtime_error{"thrown by a callback"};
    }
}

Duration some_time() {
    return sometimes("long holds and waits", 12) ? up_to(std::min(3 * plan.ttl / 2, plan.end))
                                                 : spread(plan.pace / 30, plan.pace);
}

void await_any_moment(const Program& program, Duration patience) {
    if (one_in(2)) {
        network.await_traffic(&program.app.process, patience);
    } else {
        sleep(up_to(patience));
    }
}

void prove_progress(Program& program) {
    // Whatever has been left on a key lasts no longer than this.
    const Duration leftovers = std::max({2 * plan.ttl, longest_extension, 3 * plan.pace}) +
                               deployment->set_back + (deployment->clocks_differ ? 21s : 0s);
    // Each connection of the pool may have gone silent, and costs a call to find that out.
    const Duration bound = leftovers + 5s + 20 * plan.io_timeout;
    for (const std::string& key : plan.keys) {
        check::Owner& owner = draw_owner(program, true);
        owner.single_use = false;
        owner.options.replicas = 0;
        const auto lock =
            make_lock(program, {.owner = owner, .key = key, .policy = {false, 300ms}});
        const Stopwatch stopwatch{program.app.process, Excuse::callbacks};
        for (std::shared_ptr<Held> held; !held; sleep(held ? 0s : 50ms)) {
            if (stopwatch.elapsed() > bound) {
                violation("progress: a lock cannot be had, though the faults have ended", key,
                          " by ", program.app.process.name);
            }
            check::Acquire call{
                owner, "acquire", {.keys = {key}, .claim = {}, .wait = 5s, .latest = 5s}};
            redlock::Guard guard;
            const check::Failure failure = attempt([&] {
                guard = lock->acquire({}, {Patience::Form::duration, 5s});
            });
            guard || failure ? call.end(failure, "the lock") : call.end_empty();
            held = guard ? std::make_shared<Held>(program, call, std::move(guard), false, lock)
                         : nullptr;
            call.settle();
            held ? held->drop() : void();
        }
        check_forgotten_nodes(program, *lock);
    }
}

bool programs_are_idle() {
    return std::all_of(programs.begin(), programs.end(),
                       [](const Program& program) { return program.idle; });
}

void run_programs() {
    while (now() < plan.end || programs.empty()) {
        check::App& app = check::apps.emplace_back(check::App{{text("p", check::apps.size())}});
        Program& program = programs.emplace_back(Program{app});
        running_processes.push_back(&app.process);
        const Thread& main = spawn(app.process, [&program] { run(program); });
        wait(&app.process, [&] { return main.finished || app.process.dead(); });
        program.idle = true;
        std::erase(running_processes, &app.process);
        sleep(plan.end / 4);
    }
}

} // namespace sim
