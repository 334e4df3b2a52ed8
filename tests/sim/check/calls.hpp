#pragma once

#include "sim/check/records.hpp"

#include <exception>
#include <memory>

/// What is promised of a call: that it ends in time, once, and with a true answer.
namespace sim::check {

/// How a call ended, if it threw.
struct Failure {
    explicit Failure(const std::exception_ptr& thrown);

    explicit operator bool() const { return !message.empty(); }

    std::optional<redlock::Errc> code; ///< Empty for `std::bad_alloc`.
    std::string message;
};

/// One call of the library, from its start until it returns or its handler is called.
class Call {
public:
    /// `name` says what kind of call it is, and `details` which one.
    Call(App& app, std::string name, const std::string& details, Duration bound,
         Excuse excuse = Excuse::callbacks);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    virtual ~Call();

    /// Checks its time, and that a failure had a cause.
    void end(const Failure& failure, std::string_view result = {});
    /// Nobody will learn how it ends.
    void abandon();
    [[nodiscard]] bool ended() const { return ended_; }

    /// Checks that the call is not yet overdue.
    virtual void check_time() const;

    App& app;
    const std::string name;
    const Time began = now();
    Time exposed_from = began; ///< A fault since then explains its failure.
    /// It may be the last owner of the Client, whose destruction has bounds of its own.
    bool may_end_client = false;
    /// It is an acquire, which a shutdown must end.
    bool cancellable = false;
    /// With no memory, `acquire_all` may give its keys back one by one.
    Duration more_without_memory{};

protected:
    virtual void check_failure(const Failure& failure) const;
    [[nodiscard]] std::string describe() const;

    Stopwatch stopwatch_;

private:
    std::string details_;
    Duration bound_;
    bool ended_ = false;
};

/// A call that asks for one key, or for several.
class Acquire final : public Call {
public:
    struct Terms {
        std::vector<std::string> keys;
        Claim claim;
        Duration wait{};   ///< It gives up no earlier,
        Duration latest{}; ///< and no later.
        bool throws_on_timeout = false;
        bool adopts = false;
    };

    Acquire(Owner& owner, std::string name, Terms terms);

    void note_stop();
    /// It has returned no guard, and has not thrown.
    void end_empty();
    /// It counts as under way until the holds that it gave have been recorded.
    void settle();

    void check_time() const override;

    Owner& owner;
    const Terms terms;

private:
    void check_failure(const Failure& failure) const override;
    [[nodiscard]] bool was_busy() const;

    std::optional<Stopwatch> since_stop_;
};

/// Checks the calls that are under way.
void audit_calls();
/// `shutdown` has returned, after it was under way for the time of `stopwatch`.
void on_shutdown_returned(App& app, const Stopwatch& stopwatch);

} // namespace sim::check
