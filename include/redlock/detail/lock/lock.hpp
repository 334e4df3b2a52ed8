#pragma once

#include <redlock/detail/base/jitter.hpp>
#include <redlock/detail/base/text.hpp>
#include <redlock/detail/lock/server.hpp>
#include <redlock/detail/lock/terms.hpp>
#include <redlock/error.hpp>
#include <redlock/options.hpp>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace redlock::detail {

/// Turns a script that a companion key got in the way of into its one-key form, the plain recipe.
/// That happens while a slot migrates, and under an ACL that allows only the lock's own key.
inline bool fall_back(Request& request, const Fault& fault) noexcept {
    const bool helps = request.keys == 2 && request.companion_optional &&
                       (fault.cause == Cause::split || fault.cause == Cause::forbidden ||
                        fault.cause == Cause::wrong_type);
    if (helps) {
        drop_companion(request);
    }
    return helps;
}

/// One named lock on one server: its checked settings, and the ways to send its requests. It is
/// shared by the public object and its holds, whichever lives longer.
class Lock {
public:
    Lock(Server server, std::string key, Kind kind, Options options)
        : server_{std::move(server)}, options_{checked(std::move(options))},
          terms_{std::make_shared<const Terms>(checked_key(std::move(key)), std::move(kind),
                                               queued())},
          ttl_text_{std::to_string(options_.ttl.count())} {
        if (terms_->kind.counted() && topology().is_quorum()) {
            throw std::invalid_argument{"redlock: a Semaphore cannot use a quorum, whose servers "
                                        "could each admit a different set of holders"};
        }
    }

    [[nodiscard]] const Server& server() const noexcept { return server_; }
    [[nodiscard]] Topology& topology() const noexcept { return *server_.topology; }
    [[nodiscard]] Keeper* keeper() const noexcept { return server_.keeper; }
    [[nodiscard]] const Options& options() const noexcept { return options_; }
    [[nodiscard]] const Terms& terms() const noexcept { return *terms_; }
    [[nodiscard]] const std::shared_ptr<const Terms>& shared_terms() const noexcept {
        return terms_;
    }
    [[nodiscard]] const std::string& ttl_text() const noexcept { return ttl_text_; }

    /// When a request that starts at `start` is abandoned.
    [[nodiscard]] Time io_deadline(Time start = Clock::now()) const noexcept {
        return after(start, io_timeout_);
    }

    /// One try. `unsure` is kept from a first form that failed part way.
    Result call(Request& request, Time deadline) const {
        Result result = topology().call(request, deadline);
        if (result.fault && fall_back(request, result.fault)) {
            const bool unsure = result.unsure;
            const bool undone = result.undone;
            result = undone ? std::move(result) : topology().call(request, deadline);
            result.unsure = result.unsure || unsure;
        }
        if (result.fault.untried) {
            result.fault.text = topology().describe(terms_->key) + ": " + result.fault.text;
        }
        return result;
    }

    /// Tries until `deadline` while faults are of the passing kind. On an answer, `unsure` says
    /// that an earlier try may have taken effect.
    Result persist(Request request, Time deadline) const {
        bool unsure = false;
        Fault earlier;
        for (int faults = 1;; ++faults) {
            Result result = call(request, deadline);
            keep_cause(result.fault, earlier);
            unsure = result.unsure = result.unsure || unsure;
            if (!worth_retrying(result.fault) || (unsure && !request.repeatable) ||
                (result.fault.cause == Cause::split && !request.companion_optional)) {
                return result;
            }
            const Time next = Clock::now() + pause_after_faults(faults);
            if (next + Millis{1} >= deadline) {
                return result;
            }
            Signal{}.wait_until(next);
        }
    }

    [[nodiscard]] bool worth_retrying(const Fault& fault) const noexcept {
        return fault.passing() && topology().reconnects();
    }

    [[nodiscard]] Error error(Errc code, const std::string& cause) const {
        return {code, "redlock: " + in_quotes(terms_->key) + ": " + cause};
    }

    [[nodiscard]] Error error(const Fault& fault) const { return error(fault.code(), fault.text); }

    /// An error that no server reported, which still names the server.
    [[nodiscard]] Error local_error(Errc code, const std::string& cause) const {
        return error(code, topology().describe(terms_->key) + ": " + cause);
    }

    void emit(Event event) const noexcept {
        try {
            if (options_.on_event) {
                event.key = terms_->key;
                options_.on_event(event);
            }
        } catch (...) {
            // An observer's failure must not decide the fate of a lock.
        }
    }

    /// Right after a handover the key is certainly taken, so a waiter can skip the first SET.
    void note_handover() noexcept { handed_over_.store(Clock::now(), std::memory_order_relaxed); }
    [[nodiscard]] bool just_handed_over(Time now) const noexcept {
        return now - handed_over_.load(std::memory_order_relaxed) < Millis{250};
    }

private:
    static Options checked(Options options) {
        checked_ttl(to_span(options.ttl));
        const auto require = [](bool holds, const char* message) {
            if (!holds) {
                throw std::invalid_argument{std::string{"redlock: "} + message};
            }
        };
        require(options.io_timeout > Millis::zero(), "io_timeout must be at least 1 ms");
        require(options.max_hold > Millis::zero(), "max_hold must be at least 1 ms");
        require(options.replicas >= 0, "replicas must not be negative");
        require(options.owner.size() <= 1024, "the owner is longer than 1,024 bytes");
        return options;
    }

    [[nodiscard]] bool queued() const {
        if (options_.waiting == Waiting::queue && topology().is_quorum()) {
            throw std::invalid_argument{
                "redlock: Waiting::queue cannot use a quorum, whose servers "
                "could each put the waiters in a different order"};
        }
        return options_.waiting == Waiting::automatic
                   ? topology().reconnects() && !topology().is_quorum()
                   : options_.waiting == Waiting::queue;
    }

    Server server_;
    Options options_;
    std::shared_ptr<const Terms> terms_;
    std::string ttl_text_;
    Span io_timeout_ = to_span(options_.io_timeout);
    std::atomic<Time> handed_over_{Time{}};
};

} // namespace redlock::detail
