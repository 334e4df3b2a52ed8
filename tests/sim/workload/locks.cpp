#include "sim/workload/locks.hpp"

#include "sim/report.hpp"
#include "sim/workload/program.hpp"

#include <redlock/recursive_mutex.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>

namespace sim {
namespace {

using check::Claim;
using check::Mode;
using redlock::Guard;
using Form = Patience::Form;

auto deadline_of(const Patience& patience) {
    return std::chrono::system_clock::now() + patience.wait;
}

[[noreturn]] void no_such_call() { violation("simulation: this kind of lock has no such call"); }

template <class Type> class LockOf final : public Lock {
public:
    template <class... Arguments>
    explicit LockOf(const LockSpec& its_spec, Arguments&&... arguments)
        : Lock{its_spec}, lock_{std::forward<Arguments>(arguments)...} {}

    Guard acquire(Claim claim, const Patience& how) override {
        if constexpr (has_readers) {
            if (claim.mode == Mode::reader) {
                return how.form == Form::by_policy ? lock_.acquire_shared(how.stop)
                       : how.form == Form::once    ? lock_.try_acquire_shared()
                       : how.form == Form::duration
                           ? lock_.try_acquire_shared_for(how.wait, how.stop)
                           : lock_.try_acquire_shared_until(deadline_of(how), how.stop);
            }
        }
        if constexpr (has_permits) {
            if (claim.permits > 1) {
                return how.form == Form::by_policy
                           ? lock_.acquire_many(claim.permits, how.stop)
                           : lock_.try_acquire_many_for(claim.permits, how.wait, how.stop);
            }
        }
        if constexpr (has_guards) {
            return how.form == Form::by_policy ? lock_.acquire(how.stop)
                   : how.form == Form::once    ? lock_.try_acquire()
                   : how.form == Form::duration
                       ? lock_.try_acquire_for(how.wait, how.stop)
                       : lock_.try_acquire_until(deadline_of(how), how.stop);
        }
        no_such_call();
    }

    redlock::Async<Guard> async_acquire(Claim claim, const Patience& how) override {
        const bool by_policy = how.form == Form::by_policy;
        if constexpr (has_readers) {
            if (claim.mode == Mode::reader) {
                return by_policy ? lock_.async_acquire_shared(how.stop)
                                 : lock_.async_try_acquire_shared_for(how.wait, how.stop);
            }
        }
        if constexpr (has_permits) {
            if (claim.permits > 1) {
                return by_policy
                           ? lock_.async_acquire_many(claim.permits, how.stop)
                           : lock_.async_try_acquire_many_for(claim.permits, how.wait, how.stop);
            }
        }
        if constexpr (has_guards) {
            return by_policy ? lock_.async_acquire(how.stop)
                             : lock_.async_try_acquire_for(how.wait, how.stop);
        }
        no_such_call();
    }

    Guard adopt(Claim claim, const std::string& token) override {
        if constexpr (has_readers) {
            if (claim.mode == Mode::reader) {
                return lock_.adopt_shared(token);
            }
        }
        if constexpr (has_guards) {
            return lock_.adopt(token);
        }
        no_such_call();
    }

    Guard downgrade(Guard&& writer) override {
        if constexpr (has_readers) {
            return lock_.downgrade(std::move(writer));
        }
        no_such_call();
    }

    bool lock(Claim claim, const Patience& how) override {
        if constexpr (has_readers) {
            if (claim.mode == Mode::reader) {
                return how.form == Form::by_policy  ? (lock_.lock_shared(), true)
                       : how.form == Form::once     ? lock_.try_lock_shared()
                       : how.form == Form::duration ? lock_.try_lock_shared_for(how.wait)
                                                    : lock_.try_lock_shared_until(deadline_of(how));
            }
        }
        if constexpr (!has_permits) {
            return how.form == Form::by_policy  ? (lock_.lock(), true)
                   : how.form == Form::once     ? lock_.try_lock()
                   : how.form == Form::duration ? lock_.try_lock_for(how.wait)
                                                : lock_.try_lock_until(deadline_of(how));
        }
        no_such_call();
    }

    void unlock(Claim claim) override {
        if constexpr (has_readers) {
            claim.mode == Mode::reader ? lock_.unlock_shared() : lock_.unlock();
        } else if constexpr (!has_permits) {
            lock_.unlock();
        }
    }

    Guard& guard() override {
        if constexpr (!has_permits) {
            return lock_.guard();
        }
        no_such_call();
    }

    std::optional<redlock::Holder> holder() override { return lock_.holder(); }

    redlock::Watch
    watch(std::function<void(const std::optional<redlock::Holder>&)> callback) override {
        return lock_.watch(std::move(callback));
    }

    bool force_unlock() override { return lock_.force_unlock(); }

    bool revoke(const std::string& token) override {
        if constexpr (requires { lock_.revoke(token); }) {
            return lock_.revoke(token);
        }
        return false;
    }

private:
    static constexpr bool has_guards = requires(Type type) { type.try_acquire(); };
    static constexpr bool has_readers = requires(Type type) { type.lock_shared(); };
    static constexpr bool has_permits = requires(Type type) { type.limit(); };

    Type lock_;
};

template <class Server, class Retry>
std::shared_ptr<Lock> make_on(const Server& server, const LockSpec& spec,
                              const redlock::Options& options, const Retry& retry) {
    const auto make = [&]<class Type>(std::type_identity<Type>, auto... limit) {
        return std::shared_ptr<Lock>{
            new LockOf<Type>{spec, server, spec.key, limit..., options, retry}};
    };
    switch (spec.kind) {
    case Kind::mutex: return make(std::type_identity<redlock::Mutex<Retry>>{});
    case Kind::recursive: return make(std::type_identity<redlock::RecursiveMutex<Retry>>{});
    case Kind::shared: return make(std::type_identity<redlock::SharedMutex<Retry>>{});
    case Kind::semaphore: break;
    }
    return make(std::type_identity<redlock::Semaphore<Retry>>{}, spec.limit);
}

} // namespace

std::shared_ptr<Lock> make_lock(Program& program, const LockSpec& spec) {
    const redlock::Options options = options_of(program, spec.owner);
    // The constructor may be interrupted, and another thread may then drop the program's Client.
    const std::optional<redlock::Client> client = spec.context ? std::nullopt : program.client;
    return spec.policy.visit(program, [&](const auto& retry) {
        return client ? make_on(*client, spec, options, retry)
                      : make_on(spec.context.get(), spec, options, retry);
    });
}

} // namespace sim
