#pragma once

#include <redlock/detail/protocol/retry.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <initializer_list>
#include <stdexcept>
#include <string>

/// What the tests of the protocol's coroutines share. They play the driver: they read each step,
/// fill in the results, and say what time it is.
namespace machines {

using namespace redlock::detail;
using namespace std::chrono_literals;

/// When each test begins.
inline constexpr Time start{1h};

inline LockConfig config_for(Topology topology, const redlock::Options& options = {},
                             Kind kind = Kind::exclusive()) {
    return {"k", std::move(kind), options, topology};
}

/// The one exchange of a step that sends.
inline Exchange& sent_in(const Step& step) {
    if (step.kind != Step::Kind::send || step.exchanges.size() != 1) {
        throw std::logic_error{"the step does not send one request"};
    }
    return step.exchanges.front();
}

/// The words of a request, with spaces between them.
inline std::string words_of(const Request& request) {
    std::string text;
    for (std::size_t index = 0; index < request.words.size(); ++index) {
        text.append(index == 0 ? "" : " ").append(request.words[index]);
    }
    return text;
}

inline Result number(std::int64_t value, Time sent = start) {
    return {.reply = {Reply::Type::number, value}, .yes = value > 0, .sent = sent};
}

inline Result numbers(std::initializer_list<std::int64_t> values) {
    Result result{.reply = {Reply::Type::array}};
    for (const std::int64_t value : values) {
        result.reply.items.push_back({Reply::Type::number, value});
    }
    return result;
}

/// The server refused the request, or was never reached.
inline Result refusal(Cause cause) { return {.fault = {cause, "the cause"}}; }

/// The request left, and the connection then failed.
inline Result cut_off() { return {.fault = {Cause::broken, "cut off"}, .unsure = true}; }

/// An operation whose driver is the test.
class Driven final : public Operation {
public:
    explicit Driven(Time now = start) noexcept : Operation{now, false} {}

    void wake() noexcept override {}

    [[nodiscard]] Exchange& sent() const { return sent_in(step()); }

    /// Lets it go on at `now`, whatever it is waiting for.
    const Step& go_on(Time now) {
        resume(now, step().kind == Step::Kind::user_code);
        return step();
    }

    /// Answers the request in flight.
    const Step& answer(Result result, Time now = start) {
        sent().result = std::move(result);
        return go_on(now);
    }
};

} // namespace machines
