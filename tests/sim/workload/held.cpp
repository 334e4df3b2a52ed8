#include "sim/workload/held.hpp"

#include "sim/check/holds.hpp"
#include "sim/check/keys.hpp"
#include "sim/workload/additions.hpp"
#include "sim/world/plan.hpp"

namespace sim {

using check::Failure;
using check::Mode;
using redlock::Release;

namespace {

const char* name_of(Release answer) {
    return answer == Release::released ? "released" : answer == Release::lost ? "lost" : "unknown";
}

} // namespace

Held::Held(Program& program, const check::Acquire& call, redlock::Guard guard, bool from_async,
           std::shared_ptr<Lock> lock)
    : context{lock ? lock->spec.context : nullptr}, program_{program}, lock_{std::move(lock)},
      owned_{std::move(guard)}, guard_{owned_},
      hold_{check::begin_hold(call.owner, call.terms.claim, guard_, call.began)}, from_async_{
                                                                                      from_async} {}

Held::Held(Program& program, const check::Acquire& call, std::shared_ptr<Lock> lock)
    : program_{program}, lock_{std::move(lock)}, guard_{lock_->guard()},
      hold_{check::begin_hold(call.owner, call.terms.claim, guard_, call.began)} {}

/// Makes a call of the guard, in its blocking or its asynchronous form.
template <class T, class Blocking, class Make>
void Held::ask(const char* name, Blocking blocking, Make make,
               std::function<void(Time, T)> on_answer) {
    const bool asynchronous = hold_.owner.on_client && sometimes("asynchronous calls of a hold", 2);
    const auto call = std::make_shared<check::Call>(
        program_.app, text(asynchronous ? "async_" : "", name), hold_.token.text, io_timeout());
    call->may_end_client = asynchronous;
    call->exposed_from = hold_.exposed_from(now());
    const Handler<T> handler = [call, &hold = hold_, on_answer](const Failure& failure, T value) {
        call->end(failure, text(value));
        if (!failure) {
            on_answer(call->began, value);
        } else if (failure.code == redlock::Errc::lost) {
            check::on_lost_answer(hold);
        }
    };
    if (!asynchronous) {
        T value{};
        const Failure failure = attempt([&] { value = blocking(); });
        handler(failure, value);
    } else if (const auto pending = start<T>(program_, make, handler); one_in(2)) {
        pending->await();
    }
}

void Held::fence() {
    if (hold_.claim.mode == Mode::permit) {
        return;
    }
    hold_.fence_asked_at =
        std::min(hold_.fence_asked_at, is_fenced(hold_.owner.options) ? hold_.asked_at : now());
    ask<std::uint64_t>(
        "fence", [this] { return guard_.fence(); }, [this] { return guard_.async_fence(); },
        [&hold = hold_](Time began, std::uint64_t fence) { check::on_fence(hold, began, fence); });
}

void Held::extend() {
    const auto ttl =
        std::chrono::ceil<std::chrono::milliseconds>(hold_.owner.options.ttl * between(1, 6) / 4);
    hold_.extended |= ttl > hold_.owner.options.ttl;
    longest_extension = std::max<Duration>(longest_extension, ttl);
    ask<bool>(
        "extend", [&] { return guard_.extend(ttl); }, [&] { return guard_.async_extend(ttl); },
        [&hold = hold_, ttl](Time began, bool held) { check::on_extend(hold, began, ttl, held); });
}

template <class Guard> void Held::write(Guard& guard) {
    if constexpr (CanWrite<Guard>) {
        if (hold_.claim.mode != Mode::exclusive || plan.topology == Topology::quorum) {
            return;
        }
        const std::string value = text(check::writes.size());
        check::Write& record = check::writes.emplace(value, check::Write{hold_}).first->second;
        const Commands commands{{"SET", check::data_key_of(hold_.key.name), value}};
        ask<bool>(
            "write", [&] { return guard.write(commands); },
            [&] { return guard.async_write(commands); },
            [&record](Time /*began*/, bool written) {
                reached<"a write is refused">(!written);
                record.refused = !written;
                if (record.runs != (written ? 1 : 0)) {
                    violation("write: its answer is not what happened", record.hold.token.text);
                }
                if (!written) {
                    check::on_lost_answer(record.hold);
                }
            });
    }
}

void Held::watch_for_loss() {
    if (on_loss_) {
        return;
    }
    const std::stop_token token = guard_.lost_token();
    hold_.watched_from = now();
    // The callback is destroyed by `close`, which waits for it.
    on_loss_.emplace(token, [this] {
        const Callback callback{program_};
        check::on_told(hold_);
        if (!closed_ && hold_.owner.on_client && hold_.given_up_at == never &&
            sometimes("releases in a callback", 2)) {
            reached<"a lost token's callback releases its hold">();
            ++borrowers_;
            release();
            --borrowers_;
            wake_all(this);
        }
        callback.dawdle();
    });
    hold_.must_be_told = hold_.owner.on_client;
}

void Held::release() {
    check::give_up(hold_);
    check::Call call{program_.app, "release", hold_.token.text, io_timeout()};
    Release answer{};
    attempt([&] { answer = guard_.release(); });
    call.end(Failure{nullptr}, name_of(answer));
    check::on_release(hold_, answer);
    hold_.events_closed = true;
}

std::shared_ptr<Pending> Held::async_release() {
    check::give_up(hold_);
    const auto call = std::make_shared<check::Call>(program_.app, "async_release", hold_.token.text,
                                                    io_timeout());
    call->may_end_client = true;
    return start<Release>(
        program_, [this] { return guard_.async_release(); },
        [call, &hold = hold_](const Failure& failure, Release answer) {
            call->end(failure, name_of(answer));
            if (!failure) {
                check::on_release(hold, answer);
            }
        });
}

void Held::release_on_another_thread() {
    ++borrowers_;
    program_.fork([this, self = shared_from_this()] {
        await_any_moment(program_, 4 * network.latency);
        release();
        --borrowers_;
        wake_all(this);
    });
}

void Held::use() {
    using Step = void (*)(Held&);
    static constexpr auto steps = std::to_array<Choice<Step>>({
        {"work", 3, [](Held&) { sleep(some_time()); }},
        {"fences", 2, [](Held& held) { held.fence(); }},
        {"extends", 1, [](Held& held) { held.extend(); }},
        {"writes", 1, [](Held& held) { held.write(held.guard_); }},
        {"lost tokens", 2, [](Held& held) { held.watch_for_loss(); }},
    });
    for (int count = one_of({0, 1, 1, 2, 3, 5}); count > 0; --count) {
        (one_in(4) ? steps.front() : choose<Step>(steps)).action(*this);
    }
}

void Held::close() {
    closed_ = true;
    wait(this, [this] { return borrowers_ == 0; });
    check::give_up(hold_);
    on_loss_.reset();
    check::forget_guard(hold_);
}

void Held::drop() {
    close();
    const bool of_thread = &guard_ != &owned_;
    const bool in_background = hold_.owner.on_client &&
                               (from_async_ || releases_in_background(hold_.owner.options)) &&
                               program_.app.process.no_memory_until < now();
    check::Call call{program_.app,
                     text(of_thread ? "unlock" : "the destructor of a guard",
                          in_background ? " that must not wait" : ""),
                     hold_.token.text, in_background ? 0s : io_timeout()};
    call.may_end_client = true;
    attempt([&] { of_thread ? lock_->unlock(hold_.claim) : void(owned_ = {}); });
    call.end(Failure{nullptr});
    hold_.events_closed = true;
    check::end_hold(hold_);
    lock_.reset();
    context.reset();
}

void Held::detach() {
    close();
    check::Call call{program_.app, "detach", hold_.token.text, io_timeout()};
    call.may_end_client = true;
    std::string token;
    const bool released = hold_.answer.has_value();
    hold_.token.may_stay |= !released;
    const Failure failure = attempt([&] { token = guard_.detach(); });
    call.end(failure);
    if (!token.empty() && !released) {
        detached.push_back(&hold_);
    }
    drop();
}

void Held::downgrade() {
    close();
    reached<"a downgrade">();
    check::Acquire call{
        hold_.owner,
        "downgrade",
        {.keys = {hold_.key.name}, .claim = {Mode::reader}, .latest = io_timeout()}};
    call.cancellable = false;
    call.exposed_from = hold_.exposed_from(now());
    redlock::Guard reader;
    const Time lingers_until = std::exchange(hold_.lingers_until, long_ago);
    const Failure failure = attempt([&] { reader = lock_->downgrade(std::move(owned_)); });
    call.end(failure);
    if (failure) {
        call.settle();
        drop();
        return;
    }
    check::end_hold(hold_);
    const auto next =
        std::make_shared<Held>(program_, call, std::move(reader), false, std::move(lock_));
    call.settle();
    context.reset();
    next->hold_.lingers_until = std::min(next->hold_.lingers_until, lingers_until);
    next->hold_.token.robbed.insert(hold_.token.robbed.begin(), hold_.token.robbed.end());
    next->use();
    next->finish();
}

void Held::finish() {
    const bool of_thread = &guard_ != &owned_;
    if (!of_thread && lock_ && lock_->spec.kind == Kind::shared &&
        hold_.claim.mode == Mode::exclusive && sometimes("downgrades", 2)) {
        downgrade();
        return;
    }
    if (!of_thread && sometimes("detaching", 12)) {
        detach();
        return;
    }
    if (hold_.owner.on_client && sometimes("releases on two threads", 8)) {
        release_on_another_thread();
    }
    if (hold_.owner.on_client && sometimes("async_release", 3)) {
        if (const auto pending = async_release(); !one_in(3)) {
            pending->await();
        }
    } else if (one_in(2)) {
        release();
    }
    drop();
}

} // namespace sim
