#pragma once

#include <redlock/detail/net/endpoint.hpp>
#include <redlock/detail/net/pipeline.hpp>
#include <redlock/detail/net/server_errors.hpp>
#include <redlock/detail/net/url/syntax.hpp>
#include <redlock/detail/os/share.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace redlock::detail {

/// One call of `ClientOptions::credentials`.
template <class = void> class CredentialsCall final : public BlockingCall {
public:
    explicit CredentialsCall(const Endpoint<>& endpoint)
        : ask_{endpoint.config.ask_credentials}, asking_{endpoint.asking} {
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
/// words. One that is in no row is no refusal: hosted servers have many ways to say that the
/// service which checks their tokens is down or is throttling.
inline Fault login_refusal(std::string_view error, std::string_view password,
                           std::string_view advice) {
    Fault fault = read_error(error).fault;
    if (!password.empty() && contains(error, password.substr(0, 8))) {
        const std::string_view start = server_errors::row_of(error).start;
        fault.text =
            "the login was refused" + (start.empty() ? "" : ": " + read_error(start).fault.text);
    }
    if (fault.cause == Cause::other) {
        fault.cause = Cause::unready;
    } else if (!fault.transient()) {
        fault = {Cause::credentials, fault.text + " (" + std::string{advice} + ')'};
    }
    return fault;
}

/// Names what a file or a shell has probably left in `text`, which is the login's `part`. It is
/// sent all the same, since a password may be any bytes.
inline std::string stray_characters(std::string_view text, const std::string& part) {
    const auto at_an_end = [text](std::string_view these) {
        return url::trim(text, these) != text;
    };
    const char* const what = at_an_end("\r\n")                  ? "has a line end in it"
                             : at_an_end(" \t")                 ? "starts or ends with a space"
                             : url::unquoted(text) != text      ? "is in quotes"
                             : text.starts_with("\xef\xbb\xbf") ? "starts with a byte order mark"
                             : text.starts_with("${") || text.starts_with("$(")
                                 ? "is a variable that was not expanded"
                                 : nullptr;
    return what != nullptr ? "the " + part + ' ' + what + "; " : "";
}

template <class = void>
void greet_with_login(Pipeline& pipeline, const Credentials& login, std::string_view advice) {
    if (login.user.empty() && login.password.empty()) {
        return;
    }
    const Command command = login.user.empty() ? Command{"AUTH", login.password}
                                               : Command{"AUTH", login.user, login.password};
    pipeline.greet(command, [&pipeline, login, advice](Reply&& reply, const Fault&) {
        if (reply.type == Reply::Type::error) {
            const std::string strays = stray_characters(login.user, "user name") +
                                       stray_characters(login.password, "password");
            pipeline.fail(login_refusal(reply.text, login.password, strays + std::string{advice}));
        }
    });
}

/// The login of one connection. The user's callback is asked only once the server has been reached.
template <class = void> class Login {
public:
    /// Greets `pipeline` with the login, or fails it; or else returns the call to wait for.
    const BlockingCall* advance(Pipeline& pipeline, const Endpoint<>& endpoint) {
        const ConnectionConfig& config = endpoint.config;
        if (!config.ask_credentials) {
            greet_with_login(pipeline, config.login, config.login_advice);
            return nullptr;
        }
        if (Fault fault = call_ ? Fault{} : start(endpoint)) {
            pipeline.fail(std::move(fault));
            return nullptr;
        }
        if (!call_->done()) {
            return call_.get();
        }
        if (const std::shared_ptr<CredentialsCall<>> call = std::move(call_); call->result()) {
            greet_with_login(pipeline, *call->result(), config.login_advice);
        } else {
            pipeline.fail({Cause::unready, "ClientOptions::credentials threw"});
        }
        return nullptr;
    }

private:
    /// A callback that never returns would otherwise cost a thread for each try at connecting.
    static constexpr int max_calls = 64;

    Fault start(const Endpoint<>& endpoint) try {
        if (*endpoint.asking >= max_calls) {
            return {Cause::unready,
                    "too many calls of ClientOptions::credentials have yet to return"};
        }
        endpoint.config.helpers->start(call_ = share<CredentialsCall<>>(endpoint));
        return {};
    } catch (const Error& refusal) {
        return {Cause::unready, refusal.what()};
    }

    std::shared_ptr<CredentialsCall<>> call_;
};

} // namespace redlock::detail
