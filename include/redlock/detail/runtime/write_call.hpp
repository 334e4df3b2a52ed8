#pragma once

#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/protocol/write.hpp>
#include <redlock/detail/runtime/hold_calls.hpp>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// `Guard::write`. A write that was made while its hold was valid is sent after the hold's earlier
/// writes and before its release, and only the server's answer decides its result.
class WriteCall final : public TokenCall {
public:
    /// Throws `std::invalid_argument` for commands that the hold cannot run.
    static Request request_for(const Hold& hold, const Commands& commands) {
        const LockConfig& config = *hold.lease->config;
        check_write(config, commands, !hold.inherited() && hold.lock->backend->is_cluster());
        return write_request(config, hold.lease->token, commands);
    }

    WriteCall(std::shared_ptr<Hold> hold, Request request, Waker& waker)
        : TokenCall{std::move(hold)}, deadline_{hold_->lease->config->io_deadline(Clock::now())} {
        if (!hold_->inherited()) {
            turn_.emplace(hold_->lease->write_turn, 1, waker);
        }
        if (hold_->until() != Time{}) {
            machine_.emplace(*hold_->lease->config, std::move(request), deadline_);
        }
    }

    void unregister() noexcept override {
        turn_.reset();
        TokenCall::unregister();
    }

    bool finish() {
        if (!machine_) {
            return still_held(nullptr);
        }
        if (machine_->state() != RequestMachine::State::done) {
            if (machine_->state() == RequestMachine::State::ready) {
                rethrow_if_failed();
                fail_with(Errc::unreachable,
                          hold_->lock->local_cause(
                              "the hold's earlier writes left no time for this one") +
                              not_run);
            }
            fail_with(Errc::unreachable,
                      hold_->lock->local_cause(
                          "the write was cut short by a shutdown or a lack of memory") +
                          unknown);
        }
        const Result& result = machine_->result();
        if (result.fault) {
            fail_with(result.fault.code(), result.fault.text + (result.unsure ? unknown : not_run));
        }
        if (result.reply[1].number > 0) {
            fail_at(static_cast<std::size_t>(result.reply[1].number), result.reply);
        }
        return result.yes || still_held(nullptr);
    }

private:
    static constexpr const char* not_run = "; no command of the write has run";
    static constexpr const char* unknown =
        "; the outcome of the write is unknown: its commands may have run";

    Step resume(Time now) override {
        if (!machine_ || (machine_->state() == RequestMachine::State::ready && now >= deadline_)) {
            return Step::finish();
        }
        if (!turn_->granted()) {
            return Step::wait(deadline_);
        }
        const Step step = machine_->resume(now);
        const Result& result = machine_->result();
        if (step.finished() && !result.fault && !result.yes) {
            hold_->lease->lose(Lease::Loss::taken);
        }
        return note(step, result.unsure);
    }

    /// The command of that number, counted from one, has failed.
    [[noreturn]] void fail_at(std::size_t number, const Reply& reply) const {
        const Fault fault = read_error(reply[2].text).fault;
        const Request& request = machine_->request();
        const std::string_view key = number < request.keys ? request.words[number] : "";
        fail_with(fault.code() == Errc::denied ? Errc::denied : Errc::server,
                  hold_->lock->local_cause(describe_command(number - 1, reply[3].text, key)) +
                      " failed: " + fault.text +
                      "; those before it have run, and those after it have not");
    }

    [[noreturn]] void fail_with(Errc code, const std::string& cause) const {
        hold_->events->emit(Event::Kind::error, code, cause);
        throw hold_->lock->error(code, cause);
    }

    Time deadline_;
    std::optional<FifoSemaphore::Permit> turn_;
    std::optional<RequestMachine> machine_; ///< Empty if the hold had ended before the call.
};

} // namespace redlock::detail
