#pragma once

#include "sim/workload/async.hpp"

#include <stop_token>

namespace sim {

/// A hold, and all that the workload does with it.
class Held : public std::enable_shared_from_this<Held> {
public:
    /// Takes a guard that `call` has returned. `lock` is null if that object has gone.
    Held(Program& program, const check::Acquire& call, redlock::Guard guard, bool from_async,
         std::shared_ptr<Lock> lock);
    /// Stands for the guard of the calling thread, which has just locked `lock`.
    Held(Program& program, const check::Acquire& call, std::shared_ptr<Lock> lock);

    /// Does some random work with the hold. Its asynchronous calls may still be under way after.
    void use();
    /// Ends the hold in some random way, after which the guard is gone.
    void finish();
    /// Only destroys the guard, or unlocks.
    void drop();

    void release();
    std::shared_ptr<Pending> async_release();

    check::Hold& record() { return hold_; }
    /// Keeps a context alive for as long as the guard.
    std::shared_ptr<void> context;

private:
    template <class T, class Blocking, class Make>
    void ask(const char* name, Blocking blocking, Make make,
             std::function<void(Time, T)> on_answer);
    template <class Guard> void write(Guard& guard);

    void fence();
    void extend();
    void watch_for_loss();
    void release_on_another_thread();
    void detach();
    void downgrade();
    /// Waits until no other thread is inside a call of the guard, and keeps them out from then on.
    void close();
    [[nodiscard]] Duration io_timeout() const { return hold_.owner.options.io_timeout; }

    Program& program_;
    std::shared_ptr<Lock> lock_;
    redlock::Guard owned_;
    redlock::Guard& guard_;
    check::Hold& hold_;
    bool from_async_ = false;
    std::optional<std::stop_callback<std::function<void()>>> on_loss_;
    int borrowers_ = 0;
    bool closed_ = false;
};

/// Holds that have been detached, for any program to adopt.
inline std::vector<check::Hold*> detached;

/// The longest that any key has been told to last.
inline Duration longest_extension{};

} // namespace sim
