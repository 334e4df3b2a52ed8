#pragma once

#include "support/wait.hpp"

#include <redlock/redlock.hpp>

#include <gtest/gtest.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace windows {

using namespace support;
using redlock::Client;
using redlock::Errc;
using redlock::Guard;
using redlock::Mutex;
using redlock::Release;
using Words = std::vector<std::string>;

/// How far past its bound a call may run on a noisy machine, in milliseconds.
inline constexpr long slack = 1'500;

/// A hiredis context to a loopback port.
class Context {
public:
    explicit Context(int port) : context_{::redisConnect("127.0.0.1", port), &::redisFree} {}

    [[nodiscard]] redisContext* get() const { return context_.get(); }

    /// Sends a command, and returns its reply as text; of an array, the last element.
    std::string operator()(const Words& words) const {
        std::vector<const char*> starts;
        for (const std::string& word : words) {
            starts.push_back(word.c_str());
        }
        const std::unique_ptr<void, void (*)(void*)> owner{
            ::redisCommandArgv(get(), static_cast<int>(starts.size()), starts.data(), nullptr),
            &::freeReplyObject};
        const auto* reply = static_cast<const redisReply*>(owner.get());
        if (reply == nullptr) {
            throw std::runtime_error{words.front() + ": " + context_->errstr};
        }
        reply = reply->elements > 0 ? reply->element[reply->elements - 1] : reply;
        if (reply->type == REDIS_REPLY_INTEGER) {
            return std::to_string(reply->integer);
        }
        return reply->str != nullptr ? reply->str : "";
    }

private:
    std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

/// Makes one of the requests that host/host.cpp lists, and returns the lines of its answer.
inline Words host(const std::string& request) {
    const char* const port = std::getenv("REDLOCK_HOST_PORT");
    if (port == nullptr) {
        throw std::runtime_error{"run these tests with tests/windows/run"};
    }
    const Context mailbox{std::stoi(port)};
    mailbox({"RPUSH", "requests", request});
    std::istringstream answer{mailbox({"BLPOP", "answers", "0"})};
    Words lines;
    for (std::string line; std::getline(answer, line);) {
        lines.push_back(line);
    }
    return lines;
}

/// The message of the `Error` that `call` throws, if it has that code.
template <class Call> std::string failure(Errc code, Call call) {
    try {
        (void)call();
    } catch (const redlock::Error& error) {
        EXPECT_EQ(error.code(), code) << error.what();
        return error.what();
    }
    ADD_FAILURE() << "nothing was thrown";
    return {};
}

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
    return testing::AssertionResult{text.find(part) != std::string::npos} << text;
}

/// Whether `guard` stays valid for all of `span`.
inline bool lasts(const Guard& guard, std::chrono::milliseconds span) {
    return !eventually([&] { return !guard.valid(); }, span);
}

inline bool has_waiters(Mutex<>& mutex, std::size_t count) {
    return eventually([&] { return mutex.holder().value_or(redlock::Holder{}).waiters == count; });
}

/// One server of the test's own.
class OneServer : public testing::Test {
protected:
    const std::string url = host("start single").at(0);
    const int port = std::stoi(url.substr(url.rfind(':') + 1));
    const Context redis{port};
};

} // namespace windows
