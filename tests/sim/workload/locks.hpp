#pragma once

#include "sim/check/records.hpp"

#include <redlock/async.hpp>
#include <redlock/holder.hpp>
#include <redlock/watch.hpp>

#include <functional>
#include <memory>

struct redisContext;

namespace sim {

struct Program;

/// How a call waits for the lock.
struct Patience {
    enum class Form { by_policy, once, duration, deadline };

    Form form = Form::once;
    Duration wait{};
    std::stop_token stop{};
};

/// A retry policy of the user's own, which may be slow.
struct OwnPolicy {
    Program* program;
    Duration pause;
    Duration limit;

    [[nodiscard]] Duration delay(int attempt) const;
    [[nodiscard]] bool gives_up(int /*attempt*/, Duration waited) const { return waited >= limit; }
};

/// A retry policy of either type.
struct Policy {
    bool own = false;
    std::chrono::milliseconds longest_pause{};
    std::chrono::milliseconds limit{};

    /// Calls `use` with the policy.
    template <class Use> auto visit(Program& program, Use use) const {
        return own ? use(OwnPolicy{&program, longest_pause, limit})
                   : use(redlock::ExponentialBackoff{.max_delay = longest_pause,
                                                     .max_wait = limit});
    }
    /// The latest that it gives up. One of the user's own is asked only between attempts, each of
    /// which may also draw a fence, or be undone.
    [[nodiscard]] Duration latest(Duration io_timeout) const {
        return limit + (own ? longest_pause + 2 * io_timeout : 0s);
    }
};

enum class Kind { mutex, recursive, shared, semaphore };

/// What a lock object is made from. Its guards keep the context alive.
struct LockSpec {
    check::Owner& owner;
    std::string key;
    Kind kind = Kind::mutex;
    int limit = 0;
    Policy policy{};
    std::shared_ptr<redisContext> context{};
};

/// Any kind of lock, with any retry policy. Only the calls that its kind has may be made.
class Lock {
public:
    explicit Lock(LockSpec its_spec) : spec{std::move(its_spec)} {}
    virtual ~Lock() = default;

    virtual redlock::Guard acquire(check::Claim claim, const Patience& patience) = 0;
    virtual redlock::Async<redlock::Guard> async_acquire(check::Claim claim,
                                                         const Patience& patience) = 0;
    virtual redlock::Guard adopt(check::Claim claim, const std::string& token) = 0;
    virtual redlock::Guard downgrade(redlock::Guard&& writer) = 0;

    virtual bool lock(check::Claim claim, const Patience& patience) = 0;
    virtual void unlock(check::Claim claim) = 0;
    virtual redlock::Guard& guard() = 0;

    virtual std::optional<redlock::Holder> holder() = 0;
    virtual redlock::Watch watch(std::function<void(const std::optional<redlock::Holder>&)>) = 0;
    virtual bool force_unlock() = 0;
    /// False, with nothing done, if these headers have no `revoke`.
    virtual bool revoke(const std::string& token) = 0;

    const LockSpec spec;
};

// These are in settings.cpp.

check::Owner& draw_owner(Program& program, bool on_client);
/// The owner's options, with an observer if it has one.
redlock::Options options_of(Program& program, check::Owner& owner);
Policy draw_policy();
/// Empty if the program has no Client left, or cannot connect a context.
std::optional<LockSpec> draw_spec(Program& program, const std::string& key, bool needs_client);
check::Claim draw_claim(const LockSpec& spec);
Patience draw_patience();
/// Makes the program's Client, and says whether that worked.
bool connect_client(Program& program);

/// The program must have a Client, unless the lock is on a context.
std::shared_ptr<Lock> make_lock(Program& program, const LockSpec& spec);

} // namespace sim
