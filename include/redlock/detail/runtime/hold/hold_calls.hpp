#pragma once

#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/protocol/fence.hpp>
#include <redlock/detail/protocol/write.hpp>
#include <redlock/detail/runtime/hold/hold.hpp>
#include <redlock/detail/runtime/hold/renewal.hpp>

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// One call that acts under a hold's token while the hold goes on. Until the server has answered
/// it, it counts in `Lease::unsettled`, and a shutdown waits for it.
class HoldCall {
public:
    HoldCall(Hold& hold, Time deadline) noexcept : exchange{.deadline = deadline}, hold_{hold} {
        ++hold.lease->unsettled;
    }

    HoldCall(const HoldCall&) = delete;
    HoldCall& operator=(const HoldCall&) = delete;

    /// A call that is destroyed before its end has not been able to start.
    ~HoldCall() { hold_.lease->unsettled -= ended_ ? 0 : 1; }

    /// Ends its dealings with the server. What is left is to tell the user.
    Operation::Await end(Operation& operation) noexcept {
        hold_.lease->unsettled -= error || exchange.result.unsure ? 0 : 1;
        ended_ = true;
        under_way_.end();
        return operation.enter_user_code();
    }

    /// Whether the hold goes on. If it does and the server could not be asked, it throws.
    bool still_held() const {
        if (hold_.until() == Time{}) {
            if (!hold_.inherited()) {
                hold_.stop_renewing();
                hold_.events->announce_loss();
            }
            return false;
        }
        if (error) {
            std::rethrow_exception(error);
        }
        if (const Fault& fault = exchange.result.fault) {
            fail(fault.code(), fault.text);
        }
        return true;
    }

    [[noreturn]] void fail(Errc code, const std::string& cause) const {
        hold_.events->emit(Event::Kind::error, code, cause);
        throw hold_.lock->error(code, cause);
    }

    Exchange exchange;
    std::exception_ptr error; ///< What cut it short, if anything did.

private:
    Hold& hold_;
    Counted under_way_ = count_call(hold_.client());
    bool ended_ = false;
};

// These take the hold by value, because a callback may destroy its guard.

/// `Guard::extend`. A `RecursiveMutex` passes its `depth`, which is raised before the event, since
/// that callback may unlock.
inline REDLOCK_COROUTINE Task<bool> extend(Operation& operation, std::shared_ptr<Hold> hold,
                                           Millis ttl, std::size_t* depth = nullptr) {
    HoldCall call{*hold, hold->lease->config->io_deadline(operation.now())};
    try {
        if (hold->until() != Time{}) {
            co_await renew(operation, *hold->lease, ttl, call.exchange, Retries::until_deadline);
        }
    } catch (...) {
        call.error = std::current_exception();
    }
    co_await call.end(operation);

    const bool held = call.still_held();
    if (held && depth != nullptr) {
        ++*depth;
    }
    if (held) {
        hold->events->emit(Event::Kind::renewed);
    }
    co_return held;
}

inline void check_has_fence(const Hold& hold) {
    if (hold.lease->config->kind.counted()) {
        throw std::logic_error{"redlock: a Semaphore's permit has no fence"};
    }
}

/// `Guard::fence`.
inline REDLOCK_COROUTINE Task<std::uint64_t> fence(Operation& operation,
                                                   std::shared_ptr<Hold> hold) {
    Lease& lease = *hold->lease;
    HoldCall call{*hold, lease.config->io_deadline(operation.now())};
    std::int64_t drawn = 0;
    try {
        if (hold->fence == 0 && hold->until() != Time{}) {
            drawn = co_await draw_fence(operation, *lease.config, lease.token, call.exchange);
            if (drawn == 0 && !call.exchange.result.fault) {
                lease.lose(Lease::Loss::taken);
            }
        }
    } catch (...) {
        call.error = std::current_exception();
    }
    co_await call.end(operation);

    // Of several calls that drew at once, the first to get here decides.
    std::uint64_t known = hold->inherited() ? 0 : hold->fence.load();
    if (known == 0 && !call.still_held()) {
        throw hold->lock->error(Errc::lost,
                                hold->lock->local_cause("the hold has ended, so it has no fence"));
    }
    if (known == 0) {
        hold->fence.compare_exchange_strong(known, static_cast<std::uint64_t>(drawn));
    }
    co_return hold->fence.load();
}

/// The request of a `Guard::write`. Throws `std::invalid_argument` for commands that the hold
/// cannot run.
inline Request checked_write(const Hold& hold, const Commands& commands) {
    const LockConfig& config = *hold.lease->config;
    check_write(config, commands, hold.client() != nullptr && hold.client()->is_cluster());
    return write_request(config, hold.lease->token, commands);
}

/// Throws unless the write that `call` has sent has had its answer, and none of its commands
/// failed.
inline void check_written(const HoldCall& call, const LockState& lock) {
    constexpr const char* unknown =
        "; the outcome of the write is unknown: its commands may have run";
    const Result& result = call.exchange.result;
    if (call.error) {
        call.fail(Errc::unreachable,
                  lock.local_cause("the write was cut short by a shutdown or a lack of memory") +
                      unknown);
    }
    if (result.fault) {
        call.fail(result.fault.code(),
                  result.fault.text +
                      (result.unsure ? unknown : "; no command of the write has run"));
    }
    if (const auto number = static_cast<std::size_t>(result.reply[1].number); number > 0) {
        const Request& request = call.exchange.request;
        const Fault fault = read_error(result.reply[2].text).fault;
        const std::string_view key = number < request.keys ? request.words[number] : "";
        call.fail(fault.code() == Errc::denied ? Errc::denied : Errc::server,
                  lock.local_cause(describe_command(number - 1, result.reply[3].text, key)) +
                      " failed: " + fault.text +
                      "; those before it have run, and those after it have not");
    }
}

/// `Guard::write`. A write that was made while its hold was valid is sent after the hold's earlier
/// writes and before its release, and only the server's answer decides its result.
inline REDLOCK_COROUTINE Task<bool> write(Operation& operation, std::shared_ptr<Hold> hold,
                                          Request& request) {
    Lease& lease = *hold->lease;
    HoldCall call{*hold, lease.config->io_deadline(operation.now())};
    const Result& result = call.exchange.result;
    call.exchange.request = std::move(request);
    bool sent = false;
    try {
        if (!hold->inherited()) {
            const FifoSemaphore::Permit turn{lease.write_turn, 1, operation};
            if (hold->until() != Time{}) {
                while (!turn.granted() && operation.now() < call.exchange.deadline) {
                    co_await operation.sleep_until(call.exchange.deadline);
                }
                sent = true;
                if (operation.now() < call.exchange.deadline) {
                    co_await send(operation, *lease.config, call.exchange);
                } else {
                    call.exchange.result.fault = {
                        Cause::timed_out,
                        hold->lock->local_cause(
                            "the hold's earlier writes left no time for this one")};
                }
                if (!result.fault && !result.yes) {
                    lease.lose(Lease::Loss::taken);
                }
            }
        }
    } catch (...) {
        call.error = std::current_exception();
    }
    co_await call.end(operation);

    if (sent) {
        check_written(call, *hold->lock);
    }
    co_return result.yes || call.still_held();
}

} // namespace redlock::detail
