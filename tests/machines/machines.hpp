#pragma once

#include <redlock/detail/protocol/retry.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <initializer_list>
#include <stdexcept>
#include <string>

/// What the tests of the state machines share. They play the driver: they read each step, fill in
/// the results, and say what time it is.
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

/// Answers the request of `step`, and resumes the machine.
template <class Machine>
Step answer(Machine& machine, const Step& step, Result result, Time now = start) {
    sent_in(step).result = std::move(result);
    return machine.resume(now);
}

} // namespace machines
