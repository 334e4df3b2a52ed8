#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/pipeline.hpp>
#include <redlock/detail/net/server_errors.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// One call of `ClientOptions::credentials`.
class CredentialsCall final : public BlockingCall {
public:
    explicit CredentialsCall(const Endpoint& endpoint)
        : ask_{endpoint.access.ask_credentials}, asking_{endpoint.asking} {
        ++*asking_;
    }
    ~CredentialsCall() override { --*asking_; }

    /// Nothing if the callback threw.
    [[nodiscard]] const std::optional<Credentials>& result() const noexcept { return result_; }

private:
    void run() noexcept override {
        try {
            result_ = (*ask_)();
        } catch (...) {
            // What it threw is not repeated, since that may quote a secret.
        }
    }

    AskCredentials ask_;
    std::shared_ptr<std::atomic<int>> asking_;
    std::optional<Credentials> result_;
};

/// Reads the error reply to AUTH. One that quotes the password is cut down to the table's own
/// words.
inline Fault login_refusal(std::string_view error, std::string_view password,
                           std::string_view advice) {
    Fault fault = read_error(error).fault;
    if (!password.empty() && contains(error, password.substr(0, 8))) {
        const std::string_view start = server_errors::row_of(error).start;
        fault.text = "the login was refused" + (start.empty() ? "" : ": " + printable(start));
    }
    if (!fault.transient()) {
        fault = {Cause::credentials, fault.text + " (" + std::string{advice} + ')'};
    }
    return fault;
}

inline void greet_with_login(Pipeline& pipeline, const Credentials& login,
                             std::string_view advice) {
    if (login.user.empty() && login.password.empty()) {
        return;
    }
    const Command command = login.user.empty() ? Command{"AUTH", login.password}
                                               : Command{"AUTH", login.user, login.password};
    pipeline.greet(command,
                   [&pipeline, password = login.password, advice](Reply&& reply, const Fault&) {
                       if (reply.type == Reply::Type::error) {
                           pipeline.fail(login_refusal(reply.text, password, advice));
                       }
                   });
}

/// The login of one connection. The user's callback is asked only once the server has been reached.
class Login {
public:
    /// Greets `pipeline` with the login, or fails it; or else returns the call to wait for.
    const BlockingCall* advance(Pipeline& pipeline, const Endpoint& endpoint) {
        const Access& access = endpoint.access;
        if (!access.ask_credentials) {
            greet_with_login(pipeline, access.login, access.login_advice);
            return nullptr;
        }
        if (Fault fault = call_ ? Fault{} : start(endpoint)) {
            pipeline.fail(std::move(fault));
            return nullptr;
        }
        if (!call_->done()) {
            return call_.get();
        }
        if (const std::shared_ptr<CredentialsCall> call = std::move(call_); call->result()) {
            greet_with_login(pipeline, *call->result(), access.login_advice);
        } else {
            pipeline.fail({Cause::unready, "ClientOptions::credentials threw"});
        }
        return nullptr;
    }

private:
    /// A callback that never returns would otherwise cost a thread for each try at connecting.
    static constexpr int max_calls = 64;

    Fault start(const Endpoint& endpoint) try {
        if (*endpoint.asking >= max_calls) {
            return {Cause::unready,
                    "too many calls of ClientOptions::credentials have yet to return"};
        }
        endpoint.access.helpers->start(call_ = std::make_shared<CredentialsCall>(endpoint));
        return {};
    } catch (const Error& refusal) {
        return {Cause::unready, refusal.what()};
    }

    std::shared_ptr<CredentialsCall> call_;
};

} // namespace redlock::detail
