#include "sim/check/calls.hpp"

#include "sim/check/keys.hpp"
#include "sim/report.hpp"
#include "sim/world/deployment.hpp"

namespace sim::check {
namespace {

using redlock::Errc;

std::vector<Call*> open_calls;

std::string describe_keys(const Acquire::Terms& terms) {
    std::string keys_text;
    for (const std::string& key : terms.keys) {
        keys_text += key + ' ';
    }
    constexpr std::array modes{"exclusive", "reader", "permit"};
    return text(keys_text, modes.at(static_cast<std::size_t>(terms.claim.mode)), ", wait ",
                terms.wait);
}

std::string describe_options(const Owner& owner) {
    const redlock::Options& options = owner.options;
    return text(options.owner, owner.on_client ? "" : " on a context", ", ttl ", options.ttl,
                ", io_timeout ", options.io_timeout, owner.queues ? ", queue" : "",
                options.renew ? "" : ", no renewal", options.replicas > 0 ? ", replicas" : "",
                options.min_hold > 0s ? text(", min_hold ", options.min_hold) : "",
                owner.hands_over() ? ", local_handover" : "");
}

} // namespace

Failure::Failure(const std::exception_ptr& thrown) {
    const Inspection inspection;
    try {
        if (thrown) {
            std::rethrow_exception(thrown);
        }
    } catch (const redlock::Error& error) {
        code = static_cast<Errc>(error.code().value());
        message = error.what();
    } catch (const std::bad_alloc&) {
        message = "bad_alloc";
    } catch (const std::exception& error) {
        violation("honest: a call threw what it must not", error.what());
    }
}

Call::Call(App& its_app, std::string its_name, const std::string& details, Duration bound,
           Excuse excuse)
    : app{its_app}, name{std::move(its_name)},
      stopwatch_{app.process, excuse}, details_{details}, bound_{bound} {
    trace("calls ", describe());
    open_calls.push_back(this);
}

Call::~Call() {
    if (!ended_) {
        violation("handlers: one was destroyed without having been called", describe());
    }
}

std::string Call::describe() const {
    return text(name, " (", details_, ") of ", app.process.name, " from ", began);
}

void Call::end(const Failure& failure, std::string_view result) {
    if (ended_) {
        violation("handlers: one was called twice", describe());
    }
    trace(describe(), failure ? " throws " : " returns ", failure ? failure.message : result);
    add_to_digest(failure ? failure.message : result);
    check_time();
    if (failure.message.find("secret") != std::string::npos) {
        violation("guest: a message has a password", failure.message);
    }
    if (failure) {
        check_failure(failure);
    }
    abandon();
}

void Call::abandon() {
    ended_ = true;
    std::erase(open_calls, this);
}

void Call::check_time() const {
    const Duration bound = may_end_client && app.client_dropped <= now() ? bound_ + 5min : bound_;
    // When an allocation fails, the I/O thread pauses for a millisecond.
    const Duration slack =
        app.process.no_memory_until > began ? 2 * rounding + more_without_memory : rounding;
    // After a shutdown, a handler needs a new thread.
    if (name.starts_with("async") && app.shutdown_began < now() &&
        app.process.no_threads_until > began) {
        return;
    }
    if (stopwatch_.elapsed() > bound + (bound > 0s || stopwatch_.excused() > 0s ? slack : 100us)) {
        violation(text("bounded: ", name, " is late",
                       app.shutdown_began < now() && name != "shutdown" ? ", in a shutdown" : ""),
                  describe(), " has taken ", stopwatch_.elapsed(), " of ", bound);
    }
}

void Call::check_failure(const Failure& failure) const {
    reached<"a call throws unreachable">(failure.code == Errc::unreachable);
    reached<"a call throws denied">(failure.code == Errc::denied);
    reached<"a call throws server">(failure.code == Errc::server);
    reached<"a call throws not_replicated">(failure.code == Errc::not_replicated);
    // A WAIT that has to run out also holds up the requests behind it.
    const bool awaits_replicas =
        deployment->lacks_replicas() &&
        (failure.code == Errc::not_replicated || failure.code == Errc::unreachable);
    const bool explained = !failure.code                     ? app.process.no_memory_until > began
                           : failure.code == Errc::cancelled ? app.shutdown_began <= now()
                           : failure.code == Errc::lost
                               ? true // The hold's record decides.
                               : !calm(app, exposed_from) || awaits_replicas;
    if (!explained) {
        violation("honest: a call threw without a cause", describe(), ": ", failure.message);
    }
}

Acquire::Acquire(Owner& its_owner, std::string its_name, Terms its_terms)
    : Call{its_owner.app, std::move(its_name),
           tracing ? text(describe_keys(its_terms), ", ", describe_options(its_owner))
                   : its_owner.options.owner,
           its_terms.latest + its_owner.options.io_timeout},
      owner{its_owner}, terms{std::move(its_terms)} {
    cancellable = owner.on_client;
    may_end_client = true;
    owner.acquires.begin();
    owner.first_call = std::min(owner.first_call, now());
    owner.claim = terms.claim;
    if (terms.keys.size() > 1) {
        owner.takes_several = true;
        more_without_memory = std::ssize(terms.keys) * owner.options.io_timeout;
    }
    for (const std::string& key : terms.keys) {
        app.users[key].begin();
    }
}

void Acquire::note_stop() {
    if (!ended() && !since_stop_) {
        trace("stops ", describe());
        since_stop_.emplace(app.process, Excuse::callbacks);
    }
}

void Acquire::settle() {
    owner.acquires.end();
    for (const std::string& key : terms.keys) {
        app.users[key].end();
    }
}

bool Acquire::was_busy() const {
    return std::any_of(terms.keys.begin(), terms.keys.end(),
                       [this](const std::string& name_of_key) {
                           const Key& key = key_named(name_of_key);
                           const Activity& users = app.users[name_of_key];
                           return std::max(last_taken(key), last_queued(key)) >= began ||
                                  users.count > 1 || users.ended >= began;
                       });
}

void Acquire::end_empty() {
    end(Failure{nullptr}, "nothing");
    if (since_stop_ || terms.adopts) {
        return;
    }
    if (now() < began + terms.wait) {
        violation("honest: a call gave up early", describe());
    }
    // An old master may have had the key, though it has since been emptied.
    if (!was_busy() && common_trouble.lossy_until < began && common_trouble.lasting == 0) {
        violation("honest: a free lock was called busy", describe());
    }
}

void Acquire::check_failure(const Failure& failure) const {
    reached<"a stop request ends an acquire">(failure.code == Errc::cancelled && since_stop_);
    if (failure.code == Errc::cancelled && since_stop_) {
        return;
    }
    // A slow callback or policy can use up the time for a request, or a whole ttl.
    if (app.slow_callback_until >= began && failure.code != Errc::cancelled) {
        return;
    }
    if (failure.code == Errc::timeout && terms.throws_on_timeout && now() >= began + terms.wait &&
        was_busy()) {
        return;
    }
    Call::check_failure(failure);
}

void Acquire::check_time() const {
    Call::check_time();
    const Duration extra = app.process.no_memory_until > began ? more_without_memory : 0s;
    if (since_stop_ && owner.on_client && app.client_dropped > now() &&
        since_stop_->elapsed() > 500ms + rounding + extra) {
        violation("bounded: a stop request did not end an acquire in half a second", describe());
    }
    // A dead holder's ttl is noticed within 0.6 s, and a lost message within a second.
    const Time idle_from = now() - 1200ms;
    if (terms.keys.size() == 1 && owner.single_use && began < idle_from && !since_stop_ &&
        last_taken(key_named(terms.keys.front())) < idle_from && all_calm(idle_from - 2s) &&
        !deployment->lacks_replicas() && !app.ending()) {
        violation("progress: a waiter does not take a free lock", describe());
    }
}

void audit_calls() {
    for (const Call* const call : open_calls) {
        if (!call->app.process.dead()) {
            call->check_time();
        }
    }
}

void on_shutdown_returned(App& app, const Stopwatch& stopwatch) {
    app.shutdown_ended = now();
    // It waits for only a second for a callback, and for a stalled thread. A call that has only
    // just begun may not have reached the library.
    if (stopwatch.excused() > 400ms) {
        return;
    }
    for (const Call* const call : open_calls) {
        if (&call->app == &app && call->cancellable && call->name.starts_with("async") &&
            call->began + rounding < app.shutdown_began && calm(app, call->began)) {
            violation("handlers: one was not called before shutdown returned", call->name, " from ",
                      call->began);
        }
    }
}

} // namespace sim::check
