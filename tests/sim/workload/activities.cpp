// What a worker does: each activity draws its own lock, options and way of calling.

#include "sim/check/holds.hpp"
#include "sim/check/keys.hpp"
#include "sim/check/watches.hpp"
#include "sim/workload/held.hpp"
#include "sim/world/deployment.hpp"

#include <redlock/acquire_all.hpp>

namespace sim {
namespace {

using check::Acquire;
using check::Failure;
using redlock::Guard;
using Form = Patience::Form;
using Holds = std::vector<std::shared_ptr<Held>>;

Acquire::Terms terms_of(const LockSpec& spec, check::Claim claim, const Patience& patience) {
    const bool by_policy = patience.form == Form::by_policy;
    return {.keys = {spec.key},
            .claim = claim,
            .wait = by_policy ? spec.policy.limit : patience.wait,
            .latest = by_policy ? spec.policy.latest(spec.owner.options.io_timeout) : patience.wait,
            .throws_on_timeout = by_policy};
}

/// Calls `stop` at some moment, if `call` is still under way then.
void stop_sometime(Program& program, const std::shared_ptr<Acquire>& call,
                   std::function<void()> stop) {
    program.fork([&program, call, stop = std::move(stop)] {
        await_any_moment(program, call->terms.wait);
        if (!call->ended()) {
            call->note_stop();
            stop();
        }
    });
}

std::stop_token draw_stop_token(Program& program, const std::shared_ptr<Acquire>& call) {
    if (!sometimes("stop requests", 4)) {
        return {};
    }
    const std::stop_source source;
    stop_sometime(program, call, [source] { source.request_stop(); });
    return source.get_token();
}

/// Records how an acquire has ended, and adds the holds that it gave to `holds`.
void conclude(Program& program, Acquire& call, const Failure& failure, std::span<Guard> guards,
              const std::shared_ptr<Lock>& lock, Holds& holds) {
    if (!failure && (guards.empty() || !guards.front())) {
        call.end_empty();
    } else {
        call.end(failure, "the lock");
    }
    for (Guard& guard : failure ? std::span<Guard>{} : guards) {
        if (guard) {
            holds.push_back(std::make_shared<Held>(program, call, std::move(guard),
                                                   call.name.starts_with("async"), lock));
        }
    }
    call.settle();
}

void use_and_finish(const Holds& holds) {
    for (const auto& held : holds) {
        if (holds.size() == 1 || one_in(holds.size())) {
            held->use();
        }
    }
    for (const auto& held : holds) {
        held->finish();
    }
}

/// A new lock object, or sometimes one that the program's threads share. It may be null.
std::shared_ptr<Lock> draw_lock(Program& program, bool needs_client) {
    if (!program.shared_locks.empty() && sometimes("shared lock objects", 3)) {
        if (const auto& lock = any_of(program.shared_locks); lock->spec.kind != Kind::recursive) {
            return lock;
        }
    }
    const std::optional<LockSpec> spec = draw_spec(program, any_of(plan.keys), needs_client);
    return spec ? make_lock(program, *spec) : nullptr;
}

void acquire(Program& program) {
    std::shared_ptr<Lock> lock = draw_lock(program, false);
    if (!lock) {
        return;
    }
    const check::Claim claim = draw_claim(lock->spec);
    Patience patience = draw_patience();
    const auto call = std::make_shared<Acquire>(lock->spec.owner, "acquire",
                                                terms_of(lock->spec, claim, patience));
    patience.stop =
        patience.form == Form::once ? std::stop_token{} : draw_stop_token(program, call);
    Guard guard;
    const Failure failure = attempt([&] { guard = lock->acquire(claim, patience); });
    Holds holds;
    conclude(program, *call, failure, {&guard, 1}, lock->spec.context || one_in(2) ? lock : nullptr,
             holds);
    lock.reset();
    use_and_finish(holds);
}

std::shared_ptr<Pending> start_acquire(Program& program, const std::shared_ptr<Lock>& lock,
                                       Holds& holds) {
    const check::Claim claim = draw_claim(lock->spec);
    Patience patience = draw_patience();
    const auto call = std::make_shared<Acquire>(lock->spec.owner, "async_acquire",
                                                terms_of(lock->spec, claim, patience));
    patience.stop = draw_stop_token(program, call);
    const bool released_at_once = sometimes("handlers that release", 3);
    auto pending = start<Guard>(
        program, [&] { return lock->async_acquire(claim, patience); },
        [&program, &holds, call, released_at_once,
         weak = std::weak_ptr{lock}](const Failure& failure, Guard guard) {
            Holds own;
            conclude(program, *call, failure, {&guard, 1}, released_at_once ? nullptr : weak.lock(),
                     released_at_once ? own : holds);
            for (const auto& held : own) {
                one_in(2) ? held->release() : void();
                held->drop();
            }
        });
    if (pending->cancel) {
        call->cancellable = false; // Its handler waits for a thread that `shutdown` does not know.
        stop_sometime(program, call, [pending] {
            if (const auto cancel = pending->cancel) {
                reached<"an Asio cancellation slot fires">();
                cancel();
            }
        });
    }
    return pending;
}

void acquire_asynchronously(Program& program) {
    if (std::shared_ptr<Lock> lock = draw_lock(program, true)) {
        Holds holds;
        const auto pending = start_acquire(program, lock, holds);
        lock = one_in(2) ? lock : nullptr;
        pending->await();
        use_and_finish(holds);
    }
}

/// Many calls at once, on one key or each on its own.
void burst(Program& program) {
    const bool one_key = one_in(2);
    Holds holds;
    std::vector<std::shared_ptr<Pending>> calls;
    for (int count = one_in(8) ? 60 : between(3, 12); count > 0 && program.client; --count) {
        const std::string key =
            one_key ? plan.keys.front() : text(acting_thread()->name, "-", count);
        calls.push_back(
            start_acquire(program, make_lock(program, *draw_spec(program, key, true)), holds));
    }
    for (const auto& pending : calls) {
        while (one_key && !pending->done) {
            wait(pending.get(), now() + plan.pace);
            for (const auto& held : std::exchange(holds, {})) {
                held->finish();
            }
        }
        pending->await();
    }
    sleep(some_time());
    const bool asynchronously = one_in(2);
    for (const auto& held : holds) {
        asynchronously ? void(held->async_release()) : void();
    }
    for (const auto& held : holds) {
        held->drop();
    }
}

void acquire_several(Program& program) {
    std::optional<LockSpec> spec = draw_spec(program, plan.keys.front(), plan.masters > 1);
    if (!spec) {
        return;
    }
    Acquire::Terms terms = terms_of(*spec, {}, {Form::by_policy});
    std::set<std::string> distinct{any_of(plan.keys), any_of(plan.keys), any_of(plan.keys)};
    for (int count = one_of({0, 1, 5}); count > 0; --count) {
        distinct.insert(text("own", program.app.process.name, "-", count, "-", roll(2)));
        distinct.insert(text("any", count));
    }
    terms.keys.assign(distinct.rbegin(), distinct.rend());
    // A policy of one's own sets no deadline, and is not asked while the call keeps getting keys.
    terms.latest += spec->policy.own ? 2 * std::ssize(distinct) * plan.io_timeout : 0s;
    const bool asynchronous = !spec->context && one_in(2);
    const auto call = std::make_shared<Acquire>(
        spec->owner, asynchronous ? "async_acquire_all" : "acquire_all", terms);
    const std::stop_token stop = draw_stop_token(program, call);
    const redlock::Options options = options_of(program, spec->owner);
    std::optional<redlock::Client> client = spec->context ? std::nullopt : program.client;

    Holds holds;
    const Handler<std::vector<Guard>> handler = [&](const Failure& failure,
                                                    std::vector<Guard> guards) {
        conclude(program, *call, failure, guards, nullptr, holds);
    };
    if (asynchronous) {
        const auto make = [&] {
            return spec->policy.visit(program, [&](const auto& retry) {
                return redlock::async_acquire_all(*client, terms.keys, options, retry, stop);
            });
        };
        const auto pending = start(program, make, handler);
        client.reset();
        pending->await();
    } else {
        std::vector<Guard> guards;
        const Failure failure = attempt([&] {
            guards = spec->policy.visit(program, [&](const auto& retry) {
                return client ? redlock::acquire_all(*client, terms.keys, options, retry, stop)
                              : redlock::acquire_all(spec->context.get(), terms.keys, options,
                                                     retry, stop);
            });
        });
        handler(failure, std::move(guards));
        client.reset();
    }
    use_and_finish(holds);
}

/// The thread that holds a `RecursiveMutex` locks it again. Another lock refuses that.
void lock_again(Program& program, Lock& lock, check::Hold& hold) {
    check::Call call{program.app, "a second try_lock", hold.token.text,
                     lock.spec.owner.options.io_timeout};
    call.exposed_from = hold.exposed_from(now());
    bool locked = false;
    const Failure failure = attempt([&] { locked = lock.lock(hold.claim, {Form::once}); });
    call.end(failure);
    if (failure.code == redlock::Errc::lost) {
        check::on_lost_answer(hold);
    } else if (!failure && locked != (lock.spec.kind == Kind::recursive)) {
        violation("honest: a second try_lock gave the wrong answer", hold.token.text);
    } else if (locked) {
        reached<"a RecursiveMutex is entered again">();
        lock.unlock(hold.claim);
    }
}

void lock_for_the_thread(Program& program) {
    const std::shared_ptr<Lock> lock = !program.shared_locks.empty() && !one_in(3)
                                           ? any_of(program.shared_locks)
                                           : draw_lock(program, false);
    if (!lock || lock->spec.kind == Kind::semaphore) {
        return;
    }
    const check::Claim claim = draw_claim(lock->spec);
    const Patience patience = draw_patience();
    Acquire call{lock->spec.owner, "lock", terms_of(lock->spec, claim, patience)};
    bool locked = false;
    const Failure failure = attempt([&] { locked = lock->lock(claim, patience); });
    locked || failure ? call.end(failure, "true") : call.end_empty();
    const auto held = locked ? std::make_shared<Held>(program, call, lock) : nullptr;
    call.settle();
    if (held) {
        one_in(3) ? lock_again(program, *lock, held->record()) : void();
        // The thread keeps the others out until it unlocks, even after it has released its guard.
        check::Activity& users = program.app.users[lock->spec.key];
        users.begin();
        use_and_finish({held});
        users.end();
    }
}

void adopt(Program& program) {
    if (detached.empty()) {
        return acquire(program);
    }
    check::Hold& earlier = *detached.back();
    if (!one_in(4)) { // Otherwise two may try.
        detached.pop_back();
    }
    std::optional<LockSpec> spec = draw_spec(program, earlier.key.name, false);
    if (!spec) {
        return;
    }
    const check::Claim claim = earlier.claim;
    spec->kind = claim.mode == check::Mode::permit ? Kind::semaphore : Kind::shared;
    spec->limit = claim.limit;
    std::shared_ptr<Lock> lock = make_lock(program, *spec);
    earlier.lingers_until = long_ago;
    earlier.key.disordered_at = std::max(earlier.key.disordered_at, now());
    Acquire call{spec->owner, "adopt", {.keys = {spec->key}, .claim = claim, .adopts = true}};
    Guard guard;
    const Failure failure = attempt([&] { guard = lock->adopt(claim, earlier.token.text); });
    reached<"a hold is adopted">(static_cast<bool>(guard));
    Holds holds;
    conclude(program, call, failure, {&guard, 1}, lock, holds);
    lock.reset();
    use_and_finish(holds);
}

void watch(Program& program) {
    std::shared_ptr<Lock> lock = draw_lock(program, true);
    if (!lock) {
        return;
    }
    const auto watcher =
        std::make_shared<check::Watcher>(program.app, check::key_named(lock->spec.key));
    const auto callback = [&program, watcher](const std::optional<redlock::Holder>& holder) {
        const Callback inside{program};
        watcher->begin_callback(holder);
        inside.dawdle();
        watcher->end_callback();
    };
    const auto active = std::make_shared<redlock::Watch>();
    check::Call call{program.app, "watch", lock->spec.key, 0s};
    const Failure failure = attempt([&] { *active = lock->watch(callback); });
    call.end(failure);
    lock.reset();
    if (failure) {
        return;
    }
    program.fork([&program, watcher, active] {
        for (int looks = between(1, 6); looks > 0; --looks) {
            sleep(some_time() + up_to(500ms));
            watcher->check_up_to_date();
        }
        check::Call end{program.app, "the destructor of a watch", "", 0s};
        end.may_end_client = true;
        attempt([&] { *active = {}; });
        end.end(Failure{nullptr});
        watcher->end();
    });
}

void ask_for_the_holder(Program& program) {
    if (const std::shared_ptr<Lock> lock = draw_lock(program, false)) {
        check::Call call{program.app, "holder", lock->spec.key,
                         lock->spec.owner.options.io_timeout};
        std::optional<redlock::Holder> holder;
        const Failure failure = attempt([&] { holder = lock->holder(); });
        call.end(failure, holder ? holder->token : "nobody");
        if (!failure) {
            check::on_holder(program.app, check::key_named(lock->spec.key), call.began, holder);
        }
    }
}

void take_away(Program& program) {
    const std::shared_ptr<Lock> lock = draw_lock(program, false);
    if (!lock) {
        return;
    }
    check::Key& key = check::key_named(lock->spec.key);
    check::Token* const victim = key.live.empty() || one_in(2) ? nullptr : &any_of(key.live)->token;
    (victim != nullptr ? victim->revoked : key.forced) = true;
    check::Call call{program.app, victim != nullptr ? "revoke" : "force_unlock", key.name,
                     lock->spec.owner.options.io_timeout};
    call.end(
        attempt([&] { victim != nullptr ? lock->revoke(victim->text) : lock->force_unlock(); }));
}

void examine_the_deployment(Program& program) {
    if (const std::optional<redlock::Client> client = program.client; client && one_in(2)) {
        check::Call call{program.app, "list", "", 1min};
        call.end(attempt([&] { (void)client->list("key*"); }));
    } else if (client) {
        check::Call call{program.app, "check", "", 2 * program.connect_timeout + 2s,
                         Excuse::helpers};
        call.end(attempt([&] { (void)client->check({.replicas = plan.replicas}, "key0"); }));
    }
}

void call_empty_guards(Program& program) {
    // Simulated processes would share the static object that runs these calls, and its threads.
    if (&program.app != &check::apps.front()) {
        return;
    }
    for (int count = one_in(8) ? 60 : 1; count > 0; --count) {
        const auto call =
            std::make_shared<check::Call>(program.app, "async_release", "an empty guard", 100ms);
        start<redlock::Release>(
            program, [] { return Guard{}.async_release(); },
            [call](const Failure& failure, redlock::Release /*answer*/) { call->end(failure); });
    }
}

/// Another library's lock: SET NX, and later a compare-and-delete.
void act_as_another_library(Program& /*program*/) {
    const std::string& key = any_of(plan.keys);
    const std::string token = text("foreign-", roll(1'000'000'000));
    const auto on_each_home = [&](const auto& action) {
        for (const ServerId server : deployment->masters) {
            if ((plan.topology == Topology::quorum || server == deployment->home_of(key)) &&
                deployment->servers.running(server)) {
                action(server);
            }
        }
    };
    redis::Servers& servers = deployment->servers;
    on_each_home([&](ServerId server) {
        servers.execute(server, {"SET", key, token, "NX", "PX", text(plan.ttl / 1ms)},
                        plan.database);
    });
    sleep(some_time());
    on_each_home([&](ServerId server) {
        if (servers.execute(server, {"GET", key}, plan.database).text == token) {
            servers.execute(server, {"DEL", key}, plan.database);
        }
    });
}

using Activity = void (*)(Program&);

constexpr auto activities = std::to_array<Choice<Activity>>({
    {"acquire", 12, acquire},
    {"async_acquire", 12, acquire_asynchronously},
    {"lock", 8, lock_for_the_thread},
    {"acquire_all", 4, acquire_several},
    {"bursts", 1, burst},
    {"detaching", 2, adopt},
    {"watch", 2, watch},
    {"holder", 1, ask_for_the_holder},
    {"force_unlock and revoke", 1, take_away},
    {"list and check", 1, examine_the_deployment},
    {"empty guards", 1, call_empty_guards},
    {"another library", 1, act_as_another_library},
});

} // namespace

void perform_an_activity(Program& program) {
    (one_in(4) ? activities.at(roll(2)) : choose<Activity>(activities)).action(program);
}

} // namespace sim
